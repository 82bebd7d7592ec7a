"""The connection between the supervisor and a camera's process, and what they say to each other."""

import socket
import struct
from multiprocessing.connection import Connection
from typing import NamedTuple

from tracker.protocol.bodies import Fields, Report
from tracker.protocol.requests import ForCamera

BEAT = 1.0  # seconds between reports
OUTAGE = 15.0  # seconds without a picture, after which a camera's visits end
STUCK = 2  # seconds for which the supervisor waits on a process that stopped in the middle of a message


class Handover(NamedTuple):
    """What a camera's next process needs to go on with the same visits."""

    counter: bytes  # pickled
    lineage: str  # with which the ids of its visits start
    time: float  # of the latest analysed frame, as the tracker counts
    moment: float  # and by the monotonic clock, which all processes share
    position: float  # seconds into a recording


# From a camera. Its tracks come as bytes, ready to be published.
class Events(NamedTuple):
    bodies: list[Fields]
    handover: Handover  # as things stand after them


class Heartbeat(NamedTuple):
    report: Report
    handover: Handover


class Answer(NamedTuple):
    ticket: int
    body: Fields


class Classes(NamedTuple):
    names: list[str]  # all that it finds, now that its lessons have changed


# To a camera. A `Plan` gives it new places.
class Question(NamedTuple):
    ticket: int
    request: ForCamera


class Stop(NamedTuple):
    visits_go_on: bool


def impatient(descriptor: int) -> Connection:
    """The supervisor's end. A process that is stopped can hold it up only briefly, and it then raises OSError."""
    end = socket.socket(fileno=descriptor)
    for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
        end.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", STUCK, 0))
    return Connection(end.detach())
