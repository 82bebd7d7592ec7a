"""The wire format: one ZeroMQ frame, holding the topic, a space and a msgpack map."""

from typing import Any, NamedTuple

import msgpack

VERSION = 1
DEFAULT_ENDPOINT = "tcp://127.0.0.1:5555"
DEFAULT_CONTROL = "tcp://127.0.0.1:5556"
LEARNING_PATIENCE = 60.0  # seconds that a camera has for a request about its lessons


class Message(NamedTuple):
    topic: str  # such as tracks/yard
    body: dict[str, Any]

    @property
    def kind(self) -> str:
        return self.topic.partition("/")[0]

    def pack(self) -> bytes:
        return self.topic.encode() + b" " + bytes(msgpack.packb(self.body))

    @staticmethod
    def unpack(frame: bytes) -> Message:
        topic, _, body = frame.partition(b" ")
        return Message(topic.decode(), msgpack.unpackb(body))


def compose(kind: str, camera: str, run: str, sequence: int, time: float, /, **fields: object) -> Message:
    """A message with the fields that every one starts with."""
    head = {"version": VERSION, "camera": camera, "run": run, "sequence": sequence, "time": time}
    return Message(f"{kind}/{camera}", head | fields)
