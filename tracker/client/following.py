"""Following one daemon or a fleet, with every gap filled from the log or else reported."""

import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import zmq

from tracker.client.daemon import Daemon, Refused
from tracker.protocol import bodies
from tracker.protocol.messages import Message


@dataclass(frozen=True)
class Received[B]:
    daemon: Daemon
    topic: str
    body: B


class Tracks(Received[bodies.Tracks]):
    pass


class Event(Received[bodies.Event]):
    pass


class Status(Received[bodies.Status]):
    pass


@dataclass(frozen=True)
class Gap:
    """Messages that were missed and could not be recovered."""

    daemon: Daemon
    topic: str
    first: int
    last: int


Item = Tracks | Event | Status | Gap


class _Stream:
    """One daemon's messages, put in order."""

    def __init__(self, daemon: Daemon, topics: list[str], after: Mapping[str, int]) -> None:
        self._daemon, self._topics = daemon, topics
        self._tracks: dict[str, tuple[str, int]] = {}  # each camera's run and latest sequence number
        self._events = dict(after)  # each camera's latest that was delivered

    def _wanted(self, topic: str) -> bool:
        return f"{topic} ".startswith(tuple(self._topics))

    def take(self, message: Message) -> Iterator[Item]:
        body: Any = message.body
        camera, daemon = body["camera"], self._daemon
        if message.kind == "tracks":
            run, last = self._tracks.get(camera, ("", 0))
            if run == body["run"] and body["sequence"] > last + 1:
                yield Gap(daemon, message.topic, last + 1, body["sequence"] - 1)
            self._tracks[camera] = body["run"], body["sequence"]
            yield Tracks(daemon, message.topic, body)
        elif message.kind == "events":
            yield from self._catch_up(camera, body["sequence"] - 1)
            self._events[camera] = body["sequence"]
            yield Event(daemon, message.topic, body)
        elif message.kind == "status":
            if "events" in body and self._wanted(f"events/{camera}"):
                yield from self._catch_up(camera, body["events"])
            if self._wanted(message.topic):
                yield Status(daemon, message.topic, body)

    def _catch_up(self, camera: str, latest: int) -> Iterator[Item]:
        """Deliver whatever is missing up to `latest`. Later events are still on their way, and are left to arrive."""
        done, topic = self._events.get(camera, latest), f"events/{camera}"
        done = 0 if done > latest else done  # the daemon's log was started afresh
        with suppress(TimeoutError, Refused):
            for body in self._daemon.events(camera, done) if done < latest and self._daemon.control else ():
                if body["sequence"] > latest:
                    break
                if body["sequence"] > done + 1:
                    yield Gap(self._daemon, topic, done + 1, body["sequence"] - 1)
                done = body["sequence"]
                yield Event(self._daemon, topic, body)
        if done < latest:
            yield Gap(self._daemon, topic, done + 1, latest)
        self._events[camera] = latest


def follow(
    *daemons: Daemon | str,
    topics: Iterable[str] = ("",),
    after: Mapping[Daemon, Mapping[str, int]] | None = None,
    timeout: float | None = None,
) -> Generator[Item]:
    """Messages as they arrive, across any restart of a daemon.

    A topic is a kind (`tracks`) or a kind and a camera (`tracks/yard`). `after` gives each camera's last event from an
    earlier visit, so that those since are delivered first. Silence for `timeout` seconds raises TimeoutError.
    """
    named = [topics] if isinstance(topics, str) else topics
    filters = [f"{topic} " if topic.partition("/")[2] else topic for topic in named]  # the space keeps door2 from door
    poller, streams = zmq.Poller(), {}
    with ExitStack() as stack:
        for given in daemons or [Daemon()]:
            daemon = Daemon(given) if isinstance(given, str) else given
            socket = stack.enter_context(daemon.connect(zmq.SUB, daemon.endpoint))
            for topic in {
                *filters,
                *(topic.replace("events", "status", 1) for topic in filters if topic[:6] == "events"),
            }:
                socket.subscribe(topic)  # a status tells of missed events even when no new one comes
            poller.register(socket, zmq.POLLIN)
            streams[socket] = _Stream(daemon, filters, (after or {}).get(daemon, {}))
        deadline = time.monotonic() + (timeout or 0)
        while timeout is None or time.monotonic() < deadline:
            for socket, _ in poller.poll(
                None if timeout is None else max(0, int(1000 * (deadline - time.monotonic())) + 1)
            ):
                for item in streams[socket].take(Message.unpack(socket.recv())):
                    yield item
                    deadline = time.monotonic() + (timeout or 0)
        raise TimeoutError(f"no message for {timeout:g} s")
