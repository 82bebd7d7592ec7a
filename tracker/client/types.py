"""The bodies of messages. docs/messages.md says what each field means."""

from typing import Any, Literal, NotRequired, TypedDict

Track = TypedDict(
    "Track",
    {
        "id": int,
        "class": str,
        "box": list[float],
        "velocity": list[float],
        "score": float,
        "state": Literal["seen", "hidden"],
        "position": NotRequired[list[float]],
        "speed": NotRequired[float],
    },
)


class Head(TypedDict):
    version: int
    camera: str
    run: str
    sequence: int
    time: float


class Tracks(Head):
    frame: int
    size: list[int]
    tracks: list[Track]
    occupancy: NotRequired[dict[str, int]]


_Classed = TypedDict("_Classed", {"class": str})


class Event(Head, _Classed):
    type: Literal["start", "end", "cross", "enter", "leave", "linger"]
    frame: int
    track: int
    line: NotRequired[str]
    direction: NotRequired[Literal["forward", "backward"]]
    zone: NotRequired[str]
    occupancy: NotRequired[int]
    duration: NotRequired[float]
    path: NotRequired[list[list[float]]]
    position: NotRequired[list[float]]
    speed: NotRequired[float]


class Status(Head):
    state: Literal["connecting", "live", "stalled", "lost", "ended"]
    cause: str | None
    view: Literal["covered", "blinded", "frozen", "turned"] | None
    overloaded: bool
    trouble: str | None
    warning: str | None
    frames: int
    analysed: int
    skipped: int
    tracks: int
    occupancy: dict[str, int]
    age: float
    cpu: float
    restarts: int
    events: NotRequired[int]
    counts: NotRequired[dict[str, Any]]
