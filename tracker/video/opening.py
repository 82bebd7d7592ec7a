"""Opening any source."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count, islice
from pathlib import Path

from codebook.arrays import Image
from codebook.errors import InputError
from codebook.imaging.images import list_images, read_image
from codebook.imaging.picture import Picture
from tracker.video.address import Address
from tracker.video.conversion import mounted
from tracker.video.demo import DEMO
from tracker.video.ffmpeg import open_video
from tracker.video.options import SourceOptions
from tracker.video.source import Frame, Packet, Source

log = logging.getLogger(__name__)
STILLS_RATE = 10.0  # frames a second, for images that have no times of their own


def open_source(address: Address, options: SourceOptions | None = None, endless: bool = False) -> Source:
    """The demo plays once unless it is `endless`."""
    options = options or SourceOptions()
    rate = options.fps or STILLS_RATE
    if address.kind == "demo":
        length = None if endless else round(DEMO.seconds * rate)
        times = (n / rate % DEMO.seconds for n in (count() if length is None else range(length)))
        return _stills(address, options, (partial(DEMO.render, time) for time in times), rate, length)
    if address.kind == "folder":
        paths = list_images(Path(address.target))
        return _stills(address, options, (partial(read_image, path) for path in paths), rate, len(paths))
    return open_video(address, options)


def try_recording(address: Address, options: SourceOptions) -> None:
    """Raises InputError if it cannot be played. It takes two frames to show that a file lacks a frame rate."""
    for _, frame in islice(open_source(address, options).frames(), 2):
        frame.picture()


def _stills(
    address: Address, options: SourceOptions, images: Iterable[Callable[[], Image]], rate: float, length: int | None
) -> Source:
    def decode(time: float, image: Callable[[], Image]) -> list[Frame]:
        try:
            picture = mounted(Picture.from_bgr(image()), options)
        except InputError as error:
            log.warning("%s; it is skipped", error)
            return []
        return [Frame(time, lambda: picture)]

    packets = (Packet(n / rate, True, 0, partial(decode, n / rate, image)) for n, image in enumerate(images))
    return Source(address.label, packets, rate, length)
