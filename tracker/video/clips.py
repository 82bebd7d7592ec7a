"""Clips that are copied from a camera's packets, without decoding or encoding them."""

import io
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import av

MAX_BYTES = 64 << 20  # of recent packets


class Encoded(NamedTuple):
    packet: av.Packet[Any]
    template: av.VideoStream  # of its stream's codec; unlike the stream, it outlives the connection


def template_of(stream: av.VideoStream) -> av.VideoStream | None:
    """None if MP4 cannot hold the codec."""
    try:
        return av.open(io.BytesIO(), "w", "mp4").add_stream_from_template(stream, opaque=True)
    except ValueError, av.FFmpegError:
        return None


class RecentPackets:
    """Whole groups of pictures, so that what is kept starts with a key frame."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._bytes = seconds, 0
        self._groups: deque[tuple[float, list[Encoded]]] = deque()  # each with the time at which it began

    def is_continued_by(self, encoded: Encoded) -> bool:
        return not self._groups or self._groups[-1][1][0].template is encoded.template

    def add(self, encoded: Encoded, key: bool, time: float) -> None:
        if not self.is_continued_by(encoded):
            self._groups, self._bytes = deque(), 0
        if key:
            self._groups.append((time, []))
        if self._groups:
            self._groups[-1][1].append(encoded)
            self._bytes += encoded.packet.size
        while self._bytes > MAX_BYTES or (len(self._groups) > 1 and self._groups[1][0] <= time - self._seconds):
            self._bytes -= sum(each.packet.size for each in self._groups.popleft()[1])

    def since(self, time: float) -> list[Encoded]:
        """From the last key frame before a time."""
        first = max((n for n, (began, _) in enumerate(self._groups) if began <= time), default=0)
        return [each for _, group in list(self._groups)[first:] for each in group]


def as_mp4(packets: Sequence[Encoded], rate: float) -> bytes:
    """Packets without a rising time of their own are spaced at `rate`."""
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as container:
        stream, base = container.add_stream_from_template(packets[0].template, opaque=True), packets[0].packet.time_base
        usual_step, position, previous = max(1, round(1 / rate / base)), 0, None
        for packet, _ in packets:
            step = packet.dts - previous if packet.dts is not None and previous is not None else 0
            position, previous = position + (step if 0 < step * base < 10 else usual_step), packet.dts
            shown_after = packet.pts - packet.dts if packet.pts is not None and packet.dts is not None else 0
            copy: av.Packet[Any] = av.Packet(bytes(packet))
            copy.dts, copy.pts, copy.time_base = position, position + max(0, shown_after), base
            copy.stream, copy.is_keyframe = stream, packet.is_keyframe
            container.mux(copy)
    return file.getvalue()
