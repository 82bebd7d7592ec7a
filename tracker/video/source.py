"""What every source gives: packets, which decode to frames."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from codebook.errors import InputError
from codebook.imaging.picture import Picture
from tracker.video.clips import Encoded
from tracker.video.clock import Clock


class SourceError(InputError):
    """A source failed. `retry` is how many seconds to wait before trying it again."""

    def __init__(self, message: str, retry: float = 1.0) -> None:
        super().__init__(message)
        self.retry = retry


class Frame(NamedTuple):
    time: float | None  # seconds, by the source's own clock
    picture: Callable[[], Picture]  # most frames are never looked at


class Packet(NamedTuple):
    time: float | None  # when it is due, by the source's own clock
    key: bool  # decoding can start here
    size: int
    decode: Callable[[], list[Frame]]
    encoded: Encoded | None = None  # if a clip can hold it


@dataclass(frozen=True)
class Source:
    label: str
    packets: Generator[Packet]  # closing this closes the source
    rate: float  # frames a second, as far as is known
    count: int | None = None
    live: bool = False  # otherwise it is a recording, which can be read at any pace
    segment: float = 0.0  # the longest that a healthy stream may keep silent, and then send all at once

    def frames(self) -> Iterator[tuple[float, Frame]]:
        """Every frame, with a time that starts at 0 and only goes forward."""
        clock, empty = Clock(self.rate), True
        with closing(self.packets):
            for packet in self.packets:
                for frame in packet.decode():
                    empty = False
                    yield clock.tick(frame.time), frame
        if empty:
            raise SourceError(f"{self.label}: holds no picture that can be decoded")
