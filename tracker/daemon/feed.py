"""Reading a source on a thread of its own, so that each packet's age is known and none waits in the network."""

import math
import queue
import threading
import time
from contextlib import closing
from typing import NamedTuple

from codebook.errors import InputError
from tracker.daemon.plan import Plan
from tracker.video.clock import Clock
from tracker.video.opening import open_source
from tracker.video.source import Packet, SourceError

STALE = 0.6  # seconds; an older packet is not even decoded, nor is any other before the next key frame
MAX_PACKETS = 2000  # waiting to be decoded
MAX_BYTES = 64 << 20


class Arrival(NamedTuple):
    packet: Packet
    moment: float  # by the monotonic clock; for a packet that was held up, when it should have come


class Timetable:
    """Tells packets that a stall in the network, or of this process, has held up."""

    def __init__(self) -> None:
        self._delay = math.inf  # the least seen, between a packet's own time and its arrival
        self._punctual = self._last = self._last_late = 0.0

    def moment(self, stamp: float, now: float) -> float:
        waited, self._last = now - self._last, now
        self._delay = min(self._delay + 0.01 * min(waited, 1), now - stamp)  # the camera's clock may run slow
        if now - stamp - self._delay <= STALE or waited > STALE >= self._last_late:
            self._punctual = now
        elif now - self._punctual > 1:  # a backlog is read in a moment, so this delay is here to stay
            self._delay = now - stamp
        self._last_late = now - stamp - self._delay
        return now if self._last_late <= STALE else stamp + self._delay


class Feed:
    """One connection. A recording is played at its own pace, as if it were live."""

    def __init__(self, plan: Plan) -> None:
        self.rate = 25.0
        self._plan = plan
        self._queue: queue.SimpleQueue[Arrival | Exception] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._bytes_in = self._bytes_out = 0
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def waiting(self) -> int:
        return self._queue.qsize()

    def next(self, timeout: float) -> Arrival | None:
        """None if nothing came in time. Raises InputError if the source failed, and EOFError at a recording's end."""
        try:
            item = self._queue.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(item, Exception):
            raise item
        self._bytes_out += item.packet.size
        return item

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        try:
            self._play()
            while self._plan.camera.loop and not self._plan.address.live and not self._closed.is_set():
                self._play()
            live, label = self._plan.address.live, self._plan.address.label
            self._queue.put(SourceError(f"{label}: closed the connection") if live else EOFError())
        except Exception as error:  # handed to the thread that reads
            self._queue.put(error)

    def _play(self) -> None:
        address = self._plan.address
        source = open_source(address, self._plan.camera.timeout, endless=True)
        self.rate, clock, start = source.rate, Clock(source.rate), time.monotonic()
        timetable = Timetable()
        with closing(source.packets):
            for packet in source.packets:
                stamp = clock.tick(packet.time)
                if not address.live:
                    self._closed.wait(start + stamp - time.monotonic())
                if self._closed.is_set():
                    return
                self._bytes_in += packet.size
                if self.waiting > MAX_PACKETS or self._bytes_in - self._bytes_out > MAX_BYTES:
                    raise InputError(f"{address.label}: sends data faster than it can be taken")
                now = time.monotonic()
                self._queue.put(Arrival(packet, timetable.moment(stamp, now) if address.kind == "rtsp" else now))
