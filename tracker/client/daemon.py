"""Where a daemon is, and asking things of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import msgpack
import zmq

from tracker.protocol.bodies import Event, Lesson, Status
from tracker.protocol.curve import secure
from tracker.protocol.messages import DEFAULT_ENDPOINT, LEARNING_PATIENCE


class Refused(Exception):
    """The daemon answered a request with an error."""


@dataclass(frozen=True)
class Daemon:
    endpoint: str = DEFAULT_ENDPOINT
    control: str | None = None  # the endpoint of its control socket, which requests and the filling of gaps need
    key: str | Path | None = None  # this client's .key_secret file
    server_key: str | Path | None = None  # the daemon's .key file
    timeout: float = 6.0  # seconds to wait for an answer

    def connect(self, kind: int, endpoint: str) -> zmq.Socket[bytes]:
        if bool(self.key) != bool(self.server_key):
            raise ValueError("a secured connection needs both the client's secret key and the server's public key")
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
        socket.linger, socket.ipv6 = 0, "[" in endpoint
        # A daemon that lost power never closes its connection, so silence has to break it.
        socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 5, 2
        try:
            if self.key and self.server_key:
                secure(socket, Path(self.key), Path(self.server_key))
            socket.connect(endpoint)
        except (zmq.ZMQError, ValueError) as error:
            socket.close()
            wrong = f"{endpoint}: is not an endpoint such as {DEFAULT_ENDPOINT}"
            raise ValueError(wrong if isinstance(error, zmq.ZMQError) else error) from None
        return socket

    def ask(self, command: str, **fields: object) -> dict[str, Any]:
        """Raises TimeoutError if no answer comes, and Refused if it is an error."""
        if not self.control:
            raise ValueError("requests need the endpoint of the daemon's control socket")
        with self.connect(zmq.REQ, self.control) as socket:
            socket.send(msgpack.packb({"command": command} | fields))
            if not socket.poll(round(1000 * self.timeout)):
                raise TimeoutError(f"{self.control}: no answer in {self.timeout:g} s")
            answer: dict[str, Any] = msgpack.unpackb(socket.recv())
        if "error" in answer:
            raise Refused(answer["error"])
        return answer

    def status(self) -> dict[str, Status]:
        return cast(dict[str, Status], self.ask("status")["cameras"])

    def snapshot(self, camera: str, tracks: bool = False) -> bytes:
        """The latest analysed picture, as a JPEG."""
        return bytes(self.ask("snapshot", camera=camera, tracks=tracks)["jpeg"])

    def follow(self, camera: str, box: Sequence[float]) -> int:
        """Track what is in this box until it is dropped or lost. Returns its id."""
        return int(self.ask("follow", camera=camera, box=[float(side) for side in box])["track"])

    def drop(self, camera: str, track: int) -> None:
        self.ask("drop", camera=camera, track=track)

    def teach(self, camera: str, box: Sequence[float], name: str | None, held: str | None = None) -> str:
        """Say which class is in this box, or with None that nothing is. Returns the lesson's id, once it is in use."""
        fields = {"camera": camera, "box": [float(side) for side in box], "class": name, "held": held}
        return str(self._patient().ask("teach", **fields)["lesson"])

    def lessons(self, camera: str) -> list[Lesson]:
        return cast(list[Lesson], self._patient().ask("lessons", camera=camera)["lessons"])

    def undo(self, camera: str, lesson: str) -> None:
        self._patient().ask("undo", camera=camera, lesson=lesson)

    def _patient(self) -> Daemon:
        return replace(self, timeout=self.timeout + LEARNING_PATIENCE)

    def events(self, camera: str, after: int = 0) -> Iterator[Event]:
        """The logged events with a later sequence number."""
        while page := self.ask("events", camera=camera, after=after, limit=2000)["events"]:
            yield from page
            after = page[-1]["sequence"]
