"""Opening any source."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from pathlib import Path

from codebook.boxes import Array
from codebook.picture import Picture
from tracker.video.address import Address
from tracker.video.ffmpeg import open_video
from tracker.video.source import Frame, Packet, Source

TIMEOUT = 4.0
STILLS_RATE = 10.0  # frames a second, for images that have no times of their own


def open_source(address: Address, timeout: float = TIMEOUT, endless: bool = False) -> Source:
    """The demo plays once unless it is `endless`."""
    # OpenCV is imported only where it is needed, to spare a camera its memory.
    if address.kind == "demo":
        from tracker.video.demo import DEMO

        length = None if endless else round(DEMO.seconds * STILLS_RATE)
        times = (n / STILLS_RATE % DEMO.seconds for n in (count() if length is None else range(length)))
        return _stills(address, (partial(DEMO.render, time) for time in times), length)
    if address.kind == "folder":
        from codebook.images import list_images, read_image

        paths = list_images(Path(address.target))
        return _stills(address, (partial(read_image, path) for path in paths), len(paths))
    return open_video(address, timeout)


def _stills(address: Address, images: Iterable[Callable[[], Array]], length: int | None) -> Source:
    def decode(time: float, image: Callable[[], Array]) -> list[Frame]:
        return [Frame(time, lambda: Picture.from_bgr(image()))]

    timed = ((n / STILLS_RATE, image) for n, image in enumerate(images))
    packets = (Packet(time, True, 0, partial(decode, time, image)) for time, image in timed)
    return Source(address.label, packets, STILLS_RATE, length)
