"""Reading a source on a thread of its own, so that each packet's age is known and none waits in the network."""

import math
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from codebook.errors import InputError
from tracker.config.plan import Plan
from tracker.video.clock import LONGEST_STEP, Clock
from tracker.video.opening import open_source
from tracker.video.source import Packet, Source, SourceError

MAX_PACKETS = 2000  # waiting to be decoded
MAX_BYTES = 64 << 20
DELAY_MEMORY = 10.0  # seconds of a stream, over which its least delay is taken


class Arrival(NamedTuple):
    packet: Packet
    received: float  # by the monotonic clock
    due: float  # when it would have been, had nothing held it up
    position: float  # seconds into the source


class RecordingEnded(Exception):
    """Its text is the cause, if the recording broke off."""


class Timetable:
    """Tells when packets that come in a burst were made. The least delayed of late show the camera's clock."""

    def __init__(self) -> None:
        self._least: deque[tuple[float, float]] = deque()  # stamps and their delays, both rising
        self._last = math.inf

    def due(self, stamp: float | None, now: float) -> float:
        if stamp is None:
            return now
        if not 0 <= stamp - self._last <= LONGEST_STEP:
            self._least.clear()
        self._last = stamp
        while self._least and self._least[-1][1] >= now - stamp:
            self._least.pop()
        self._least.append((stamp, now - stamp))
        while self._least[0][0] < stamp - DELAY_MEMORY:
            self._least.popleft()
        return stamp + self._least[0][1]


class Feed:
    """One connection. A recording is played at its own pace, from its first key frame after `start`."""

    def __init__(self, plan: Plan, start: float = 0.0, wants_clips: Callable[[], bool] = bool) -> None:
        self.rate, self.segment = 25.0, 0.0  # the source's, once it is open
        self._plan, self._start, self._options = plan, start, replace(plan.options, wants_clips=wants_clips)
        self._queue: queue.SimpleQueue[Arrival | Exception] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._bytes_in = self._bytes_out = 0
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def waiting(self) -> int:
        return self._queue.qsize()

    def next(self, timeout: float) -> Arrival | None:
        """None if nothing came in time. Raises InputError if the source failed, or RecordingEnded."""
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
        plan = self._plan
        try:
            while not self._closed.is_set():
                source = open_source(plan.address, self._options, endless=True)
                self.rate, self.segment = source.rate, source.segment
                with closing(source.packets):
                    (self._receive if source.live else self._play)(source)
        except Exception as error:  # handed to the thread that reads
            self._queue.put(error)

    def _is_full(self) -> bool:
        return self.waiting > MAX_PACKETS or self._bytes_in - self._bytes_out > MAX_BYTES

    def _put(self, arrival: Arrival) -> None:
        self._bytes_in += arrival.packet.size
        self._queue.put(arrival)

    def _receive(self, source: Source) -> None:
        timetable = Timetable()
        for packet in source.packets:
            if self._closed.is_set():
                return
            if self._is_full():
                raise InputError(f"{source.label}: sends data faster than it can be taken")
            now = time.monotonic()
            self._put(Arrival(packet, now, timetable.due(packet.time, now), 0.0))
        raise SourceError(f"{source.label}: closed the connection")

    def _play(self, source: Source) -> None:
        """One that breaks off is not tried again, or all that came before the fault would be counted twice."""
        clock, origin, start = Clock(source.rate), None, 0.0 if self._plan.loop else self._start
        try:
            for packet in source.packets:
                position = clock.tick(packet.time)
                if origin is None:
                    if start and not (position > start and packet.key):
                        continue
                    origin = time.monotonic() - position
                while not self._closed.wait(origin + position - time.monotonic()) and self._is_full():
                    origin += 0.1
                if self._closed.is_set():
                    return
                self._put(Arrival(packet, now := time.monotonic(), now, position))
        except InputError as error:
            raise (error if self._plan.loop else RecordingEnded(str(error))) from None
        if not self._plan.loop:
            raise RecordingEnded
