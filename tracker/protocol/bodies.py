"""The bodies of messages. docs/messages.md says what each field means."""

from typing import Any, Literal, NotRequired, TypedDict

Fields = dict[str, Any]  # a body, or a part of one, while it is being put together
CameraState = Literal["connecting", "live", "stalled", "lost", "ended"]
ViewFault = Literal["covered", "blinded", "dark", "frozen", "turned"]

Track = TypedDict(
    "Track",
    {
        "id": int,
        "class": str,
        "box": list[float],
        "velocity": list[float],
        "score": float,
        "state": Literal["seen", "hidden"],
        "kind": NotRequired[str],
        "position": NotRequired[list[float]],
        "speed": NotRequired[float],
    },
)

Lesson = TypedDict("Lesson", {"id": str, "time": float, "class": str | None, "box": list[float], "size": list[int]})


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
    kind: NotRequired[str]
    line: NotRequired[str]
    direction: NotRequired[Literal["forward", "backward"]]
    zone: NotRequired[str]
    visit: NotRequired[str]
    occupancy: NotRequired[int]
    duration: NotRequired[float]
    path: NotRequired[list[list[float]]]
    position: NotRequired[list[float]]
    speed: NotRequired[float]


class Report(TypedDict):
    """The part of a status that comes from the camera's own process."""

    state: CameraState
    cause: str | None
    view: ViewFault | None
    paused: bool
    overloaded: bool
    warning: str | None
    frames: int
    analysed: int
    skipped: int
    tracks: int
    occupancy: dict[str, int]
    age: float
    cpu: float
    lessons: int


class Status(Head, Report):
    trouble: str | None
    restarts: int
    events: NotRequired[int]
    counts: NotRequired[Fields]
    counts_by_class: NotRequired[dict[str, Fields]]
    undelivered: NotRequired[int]
