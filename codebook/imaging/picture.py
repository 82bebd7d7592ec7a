"""A picture as decoders give it, so that no frame is ever converted, stretched or turned whole."""

from typing import NamedTuple

import cv2
import numpy as np

from codebook.arrays import Image, Plane
from codebook.errors import InputError
from codebook.jit import kernel

MAX_PIXELS = 8192 * 4320  # in a frame of video
MAX_STILL_PIXELS = 120_000_000


class Picture(NamedTuple):
    """Y, and U and V at half its size. Planes are read-only, and their rows may be padded.

    Boxes and windows are in the picture as it should be shown: upright, with square pixels, and `width` by `height`.
    """

    y: Plane
    u: Plane
    v: Plane
    stored_width: int
    stored_height: int
    full_range: bool  # levels run from 0 to 255, as in JPEG, and not from 16 to 235
    turns: int  # clockwise quarter turns that make the planes upright
    width: int
    height: int

    @staticmethod
    def of(
        planes: list[Plane], width: int, height: int, full_range: bool = False, turns: int = 0, pixel_aspect: float = 1
    ) -> Picture:
        """From the planes and their stored size. `pixel_aspect` is a stored pixel's width over its height."""
        y, u, v = planes
        y.flags.writeable = u.flags.writeable = v.flags.writeable = False
        shown = round(width * max(1, pixel_aspect)), round(height / min(1, pixel_aspect))
        return Picture(y, u, v, width, height, full_range, turns, *(shown[::-1] if turns % 2 else shown))

    @staticmethod
    def from_bgr(image: Image) -> Picture:
        """From rows x columns x 3 bytes, as OpenCV reads them."""
        check_image(image)
        height, width = image.shape[:2]
        even = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        planes = cv2.cvtColor(even, cv2.COLOR_BGR2YUV_I420)
        u, v = planes[len(even) :].reshape(2, len(even) // 2, -1)
        return Picture.of([planes[: len(even)], u, v], width, height)

    @property
    def source_size(self) -> tuple[int, int]:
        """Upright, but in the source's own pixels, which may not be square. Published boxes are in these."""
        return (self.stored_height, self.stored_width) if self.turns % 2 else (self.stored_width, self.stored_height)

    def mirrored(self) -> Picture:
        """With the stored planes flipped from left to right."""
        half = (self.stored_width + 1) // 2
        planes = [
            plane[:, :n][:, ::-1].copy() for plane, n in zip(self[:3], (self.stored_width, half, half), strict=True)
        ]
        return Picture.of(planes, self.stored_width, self.stored_height, self.full_range)


def check_image(image: Image, limit: int = MAX_STILL_PIXELS) -> None:
    if not isinstance(image, np.ndarray):
        raise InputError(f"an image must be a NumPy array, not {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise InputError(f"an image must be rows x columns x 3 of uint8, not {image.shape} of {image.dtype}")
    check_size(image.shape[1], image.shape[0], limit)


def check_size(width: int, height: int, limit: int = MAX_PIXELS) -> None:
    if width * height > limit:
        raise InputError(f"a picture of {width}x{height} is over the limit of {limit // 10**6} megapixels")


@kernel
def stored_steps(picture: Picture) -> tuple[float, float]:
    """How many stored columns, and how many stored rows, one shown pixel spans."""
    if picture.turns % 2:
        return picture.stored_width / picture.height, picture.stored_height / picture.width
    return picture.stored_width / picture.width, picture.stored_height / picture.height


@kernel
def unturned(turns: int, width: int, height: int, x: float, y: float) -> tuple[float, float]:
    """Where a point of a shown picture of this size lay before the picture was turned."""
    if turns == 1:
        return y, width - x
    if turns == 2:
        return width - x, height - y
    if turns == 3:
        return height - y, x
    return x, y
