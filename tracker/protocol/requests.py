"""What the control socket and the web page may ask."""

from typing import Annotated

import msgspec

_Pixels = Annotated[float, msgspec.Meta(ge=-1e5, le=1e5)]
_Box = tuple[_Pixels, _Pixels, _Pixels, _Pixels]
_Number = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class Base(msgspec.Struct, tag_field="command", tag=lambda name: name.lower(), forbid_unknown_fields=True):
    pass


class Status(Base):
    pass


class Events(Base):
    camera: str
    after: _Number = 0
    limit: Annotated[int, msgspec.Meta(ge=1, le=2000)] = 1000


class Snapshot(Base):
    camera: str
    tracks: bool = False  # draw them
    votes: _Number | None = None  # add the voting images of this track; 0 is the oldest
    width: Annotated[int, msgspec.Meta(ge=64, le=8192)] = 1920  # at most
    hold: bool = False  # keep this frame, to teach from


class Follow(Base):
    camera: str
    box: _Box


class Drop(Base):
    camera: str
    track: _Number


class Teach(Base):
    camera: str
    box: _Box
    name: str | None = msgspec.field(name="class")  # None for nothing
    held: str | None = None  # a frame that a snapshot kept; otherwise the latest


class Lessons(Base):
    camera: str
    pictures: bool = False


class Undo(Base):
    camera: str
    lesson: str


OfLessons = Teach | Lessons | Undo
ForCamera = Snapshot | Follow | Drop | OfLessons
Request = Status | Events | ForCamera
