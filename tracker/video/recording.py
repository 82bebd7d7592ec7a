"""Writing a video file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av

from codebook.arrays import Image
from codebook.errors import InputError
from codebook.files import replacing

SUFFIXES = (".mp4", ".mkv", ".mov")


@contextmanager
def recording(path: Path, rate: float) -> Iterator[Callable[[Image], None]]:
    """Give a function that adds a BGR image to an H.264 file. The first image sets the size."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a video's name must end in one of {', '.join(SUFFIXES)}")
    with replacing(path) as draft, av.open(str(draft), "w") as container:
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), {"preset": "veryfast"})

        def add(image: Image) -> None:
            if not stream.cctx.is_open:
                stream.cctx.height, stream.cctx.width = (side + side % 2 for side in image.shape[:2])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))

        yield add
        container.mux(stream.encode())
