"""One camera's work, inside its own process: connect, decode, track, report, and start again when it fails."""

import math
import os
import time
from collections import deque
from contextlib import closing, suppress

import msgspec

from codebook.errors import InputError
from codebook.picture import Picture
from tracker.client.messages import Message, compose
from tracker.core.scene import Scene
from tracker.core.settings import Settings
from tracker.core.view import View
from tracker.daemon import memory
from tracker.daemon.answers import answer
from tracker.daemon.feed import STALE, Arrival, Feed
from tracker.daemon.link import Link
from tracker.daemon.plan import Plan
from tracker.daemon.requests import ForCamera
from tracker.daemon.status import State, Status
from tracker.events.analysis import Analysis
from tracker.events.counter import Event
from tracker.video.clock import Clock
from tracker.video.source import Frame, SourceError

BEAT = 1.0  # seconds between status messages
SAVE_EVERY = 300.0
FRESH = 0.15  # an older frame is not analysed if a newer one is waiting
KEY_FRAME_WAIT = 20.0  # for which packets may come without giving a picture
OVERLOAD_BEATS = 5  # over which a tenth of the due frames must be skipped


class CameraLoop:
    def __init__(self, plan: Plan, run: str, link: Link) -> None:
        self._plan, self._run, self._link = plan, run, link
        self.stopping = False
        self._status = Status()
        scenes, self._view = self._recall()
        self._settings = Settings(rate=plan.camera.rate)
        self._analysis = Analysis(plan.models, plan.places, plan.camera.counts, self._settings, scenes)
        self._saved = self._analysed_at = time.monotonic()
        self._reported = self._skipped_at = self._viewed = -math.inf
        self._tallies = deque([(0, 0)], OVERLOAD_BEATS)  # of analysed and skipped frames, at each beat
        self._time = 0.0  # of the latest analysed frame, as the tracker counts
        self._picture: Picture | None = None

    def run(self) -> None:
        """Until a recording ends or `stopping` is set."""
        try:
            while not self.stopping:
                self._connect()
        except EOFError:
            self._announce(self._analysis.finish(), time.time())
            self._enter("ended")
        self._announce(self._analysis.finish(), time.time())
        self._save()

    def _connect(self) -> None:
        try:
            with closing(Feed(self._plan)) as feed:
                self._watch(feed)
        except InputError as error:
            self._picture = None
            self._enter("lost", str(error))
            until = time.monotonic() + (error.retry if isinstance(error, SourceError) else 1)
            while time.monotonic() < until and not self.stopping:
                self._attend()
                time.sleep(0.1)

    def _watch(self, feed: Feed) -> None:
        clock, offset, dropping, pictured = None, 0.0, False, time.monotonic()
        while not self.stopping:
            self._attend()
            arrival = feed.next(0.25)
            now, timeout = time.monotonic(), self._plan.camera.timeout
            if arrival and (now - arrival.moment > STALE or (dropping and not arrival.packet.key)):
                dropping, self._skipped_at = True, now
                self._status.frames += 1
                self._status.skipped += 1
            elif arrival:
                dropping = False
                for frame in arrival.packet.decode():
                    if clock is None:  # the tracker's time runs on through an outage
                        clock, offset = Clock(feed.rate), self._time + now - self._analysed_at
                    pictured = now
                    self._take(frame, offset + clock.tick(frame.time), arrival, feed)
            if now - pictured > KEY_FRAME_WAIT + timeout:
                raise SourceError(f"{self._plan.address.label}: sends no picture that can be decoded")
            if now - pictured > timeout / 2 and self._status.state == "live" and now - self._skipped_at > timeout / 2:
                self._enter("stalled", "no new picture")

    def _take(self, frame: Frame, when: float, arrival: Arrival, feed: Feed) -> None:
        status, analysis, now = self._status, self._analysis, time.monotonic()
        status.frames += 1
        if not analysis.tracker.due(when):
            return
        if now - arrival.moment > FRESH and feed.waiting and now - self._analysed_at < STALE:
            status.skipped += 1
            self._skipped_at = now
            return
        self._picture, self._time = (picture := frame.picture()), when
        tracks, events = analysis.step(picture, when)
        self._analysed_at = time.monotonic()
        age = self._analysed_at - arrival.moment
        status.analysed, status.tracks, status.age = status.analysed + 1, len(tracks), max(status.age, age)
        fields = {
            "frame": status.frames,
            "size": [picture.width, picture.height],
            "tracks": [*map(analysis.describe, tracks)],
        }
        if analysis.counter.occupancy:
            fields["occupancy"] = analysis.counter.occupancy
        arrived = time.time() - age
        self._link.send(compose("tracks", self._plan.name, self._run, status.analysed, arrived, **fields).pack())
        self._announce(events, arrived)
        if when - self._viewed >= 1:
            self._viewed = when
            if self._view.observe(analysis.tracker.thumbnail, when):
                for scene in analysis.tracker.scenes.values():
                    scene.heights[:] = 0
        self._enter("live")

    def _announce(self, events: list[Event], moment: float) -> None:
        """The supervisor's log gives each its sequence number."""
        for event in events:
            self._link.send(
                compose("events", self._plan.name, self._run, 0, moment, frame=self._status.frames, **event).pack()
            )

    def _enter(self, state: State, cause: str | None = None) -> None:
        if (state, cause) != (self._status.state, self._status.cause):
            self._status.state, self._status.cause = state, cause
            self._beat()

    def _attend(self) -> None:
        """Called from the loop that does the work, so that silence means a hang."""
        now = time.monotonic()
        if frame := self._link.receive():
            ticket, request = msgspec.msgpack.decode(frame, type=tuple[int, ForCamera])
            try:
                reply = answer(request, self._analysis, self._picture, self._time)
            except InputError as error:
                reply = {"error": str(error)}
            self._link.send(Message("reply", {"ticket": ticket} | reply).pack())
        if now - self._reported >= BEAT:
            if now - self._analysed_at > self._settings.keep:
                self._announce(self._analysis.finish(), time.time())
            if now - self._saved > SAVE_EVERY:
                self._save()
            self._beat()

    def _beat(self) -> None:
        status, now = self._status, time.monotonic()
        live = status.state == "live"
        analysed, skipped = self._tallies[0]
        status.overloaded = status.skipped - skipped > max(3, (status.analysed - analysed) / 9)
        self._tallies.append((status.analysed, status.skipped))
        status.view, status.tracks = self._view.fault if live else None, status.tracks * live
        status.occupancy = self._analysis.counter.occupancy
        status.cpu, status.age = round(time.process_time(), 3), round(status.age, 4)
        self._link.send(Message("status", msgspec.structs.asdict(status)).pack())
        self._reported, status.age = now, 0.0

    def _recall(self) -> tuple[dict[str, Scene], View]:
        path = self._plan.memory
        try:
            if self._plan.address.live and os.path.exists(path):
                return memory.recall(path)
        except (InputError, OSError) as error:
            self._status.warning = f"{error}; the scene is being learned again"
            with suppress(OSError):
                path.replace(path.with_suffix(".unreadable"))  # it may be a newer release's
        return {}, View()

    def _save(self) -> None:
        """A recording starts afresh each time, so that it always gives the same tracks."""
        self._saved = time.monotonic()
        if self._plan.address.live and self._status.analysed:
            try:
                memory.remember(self._plan.memory, self._analysis.tracker.scenes, self._view)
                self._status.warning = None
            except (InputError, OSError) as error:
                self._status.warning = f"what was learned of the scene cannot be saved: {error}"
