"""A picture as decoders give it, so that no frame's colour is ever converted whole."""

from typing import NamedTuple

import numpy as np

from codebook.boxes import Array
from codebook.errors import InputError

MAX_PIXELS = 8192 * 4320


class Picture(NamedTuple):
    """Y, and U and V at half its size. Planes are read-only, and their rows may be padded."""

    y: Array
    u: Array
    v: Array
    width: int
    height: int
    full_range: bool = False  # levels run from 0 to 255, as in JPEG, and not from 16 to 235

    @staticmethod
    def from_bgr(image: Array) -> "Picture":
        """From rows x columns x 3 bytes, as OpenCV reads them."""
        import cv2  # video does without it, and saves its memory

        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise InputError(f"an image must be rows x columns x 3 of uint8, not {image.shape} of {image.dtype}")
        height, width = image.shape[:2]
        check_size(width, height)
        even = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        planes = cv2.cvtColor(even, cv2.COLOR_BGR2YUV_I420)
        planes.flags.writeable = False
        u, v = planes[len(even) :].reshape(2, len(even) // 2, -1)
        return Picture(planes[: len(even)], u, v, width, height)

    def mirrored(self) -> "Picture":
        half = (self.width + 1) // 2
        y, u, v = (plane[:, :n][:, ::-1].copy() for plane, n in ((self.y, self.width), (self.u, half), (self.v, half)))
        y.flags.writeable = u.flags.writeable = v.flags.writeable = False
        return self._replace(y=y, u=u, v=v)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"a picture of {width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
