"""One camera's work, inside its own process: connect, decode, track, report, and start again when it fails."""

import math
import pickle
import select
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from multiprocessing.connection import Connection

from codebook.detection.model import Model
from codebook.errors import InputError
from codebook.imaging.picture import Picture
from tracker.alerts.store import AlertStore
from tracker.alerts.waiting_file import WaitingFile
from tracker.alerts.watcher import AlertWatcher
from tracker.config.plan import Plan
from tracker.core.settings import Settings
from tracker.daemon.answers import answer
from tracker.daemon.feed import Arrival, Feed, RecordingEnded
from tracker.daemon.lesson_keeper import LessonKeeper
from tracker.daemon.link import BEAT, OUTAGE, Answer, Events, Handover, Heartbeat, Question, Stop
from tracker.daemon.pacing import Pacing
from tracker.daemon.scene_keeper import SceneKeeper
from tracker.daemon.status import new_report
from tracker.events.counter import Counter
from tracker.pipeline import Pipeline
from tracker.protocol.bodies import CameraState, Fields
from tracker.protocol.messages import compose
from tracker.video.clock import Clock
from tracker.video.source import Frame, SourceError

KEY_FRAME_WAIT = 20.0  # seconds for which packets may come without giving a picture
OVERLOAD_BEATS = 5  # over which a tenth of the due frames must be skipped
TURN_PATIENCE = 5.0  # seconds before a turn is reported, where no counting waits on it


class CameraLoop:
    def __init__(self, plan: Plan, models: list[Model], run: str, handover: Handover | None, link: Connection) -> None:
        self._plan, self._run, self._link = plan, run, link
        self._orders = select.poll()
        self._orders.register(link, select.POLLIN)
        self._stop: Stop | None = None
        self._report, self._reported = new_report(), -math.inf
        self._tallies = deque([(0, 0)], OVERLOAD_BEATS)  # of analysed and skipped frames, at each beat
        self._picture: Picture | None = None
        self._scene = SceneKeeper(plan)
        self._alerts = AlertWatcher(AlertStore(plan.alert_folder), WaitingFile(plan.waiting_file), time.time())
        # The latest analysed frame's time as the tracker counts, by the monotonic clock, and within a recording
        start = handover or Handover(b"", run, 0.0, time.monotonic(), 0.0)
        saved, self._lineage, self._time, self._analysed_at, self._position = start
        counter = pickle.loads(saved) if saved else Counter(plan.places, self._lineage)
        settings = Settings(rate=plan.options.rate)
        self._pipeline = Pipeline(models, settings, counter, plan.counts, self._scene.priors, plan.tunings)
        self._lessons = LessonKeeper(plan, models)
        self._switch_to(plan)

    def stop(self) -> None:
        self._stop = Stop(visits_go_on=False)

    def run(self) -> None:
        """Until a recording ends, or it is told to stop."""
        self._idle_while(lambda: self._lessons.is_recalling)  # or what was taught as nothing would be tracked again
        try:
            while not self._stop:
                self._connect()
        except RecordingEnded as cause:
            self._announce(self._pipeline.finish())
            self._enter("ended", str(cause) or None)
        else:
            counter, self._alerts.waiting.is_stopping = self._pipeline.counter, True
            self._announce(counter.end_tracks() if self._stop.visits_go_on else counter.finish())
            self._beat()
        self._scene.save()
        self._alerts.close()

    def _connect(self) -> None:
        try:
            with closing(Feed(self._plan, self._position, self._wants_clips)) as feed:
                self._watch(feed)
        except InputError as error:
            if not (self._plan.address.live or self._plan.loop):
                raise RecordingEnded(str(error)) from None
            self._picture = None
            self._scene.tamper.look_again()
            self._enter("lost", str(error))
            until = time.monotonic() + (error.retry if isinstance(error, SourceError) else 1)
            self._idle_while(lambda: time.monotonic() < until)

    def _idle_while(self, is_waiting: Callable[[], bool]) -> None:
        while is_waiting() and not self._stop:
            self._attend()
            time.sleep(0.1)

    def _wants_clips(self) -> bool:
        return any(rule.clip for rule in self._plan.alerts.values())

    def _watch(self, feed: Feed) -> None:
        clock, offset, pacing = None, 0.0, Pacing(time.monotonic())
        pictured = time.monotonic()
        while not self._stop:
            arrival = feed.next(0.25)
            now, timeout = time.monotonic(), self._plan.options.timeout + feed.segment
            if arrival:
                self._alerts.hear(arrival.packet, feed.rate)
            if arrival and pacing.decodes(now, arrival.received, feed.waiting > 0, arrival.packet.key, feed.segment):
                for frame in arrival.packet.decode():
                    if clock is None:  # the tracker's time runs on through an outage
                        clock, offset = Clock(feed.rate), self._time + now - self._analysed_at
                    pictured, when = now, offset + clock.tick(frame.time)
                    self._report["frames"] += 1
                    if not self._pipeline.tracker.due(when):
                        continue
                    if pacing.analyses(now):
                        self._analyse(frame, when, arrival)
                    else:
                        self._report["skipped"] += 1
            elif arrival:
                self._report["frames"] += 1
                self._report["skipped"] += 1
            if arrival and now - pictured > KEY_FRAME_WAIT + timeout and now - pacing.skipped_at > timeout:
                raise SourceError(f"{self._plan.address.label}: sends no picture that can be decoded")
            if now - max(pictured, pacing.skipped_at) > timeout / 2 and self._report["state"] == "live":
                self._enter("stalled", "no new picture")
            self._attend()

    def _analyse(self, frame: Frame, when: float, arrival: Arrival) -> None:
        report, pipeline = self._report, self._pipeline
        self._picture = picture = frame.picture()
        tracks, events = pipeline.step(picture, when)
        self._time, self._analysed_at, self._position = when, time.monotonic(), arrival.position
        report["analysed"] += 1
        report["tracks"], report["age"] = len(tracks), max(report["age"], self._analysed_at - arrival.received)
        fields = {"frame": report["frames"], "size": picture.source_size, "tracks": [*map(pipeline.describe, tracks)]}
        if self._plan.places.zones:
            fields["occupancy"] = pipeline.counter.occupancy
        made = time.time() - (self._analysed_at - arrival.due)
        self._link.send(compose("tracks", self._plan.name, self._run, report["analysed"], made, **fields).pack())
        self._alerts.see(picture, tracks)
        self._alerts.waiting.watch(made)
        self._announce(events, made)
        self._scene.observe(pipeline, when)
        self._enter("live")

    def _handover(self) -> Handover:
        counter = pickle.dumps(self._pipeline.counter) if self._plan.counts else b""
        return Handover(counter, self._lineage, self._time, self._analysed_at, self._position)

    def _announce(self, events: list[Fields], moment: float | None = None) -> None:
        """The supervisor's log gives each its sequence number."""
        head = "events", self._plan.name, self._run, 0, moment or time.time()
        bodies = [compose(*head, frame=self._report["frames"], **event).body for event in events]
        if bodies:
            self._link.send(Events(bodies, self._handover()))
        for raised in self._alerts.judge(bodies, self._pipeline.counter, head[-1]):
            self._link.send(raised)

    def _enter(self, state: CameraState, cause: str | None = None) -> None:
        if (state, cause) != (self._report["state"], self._report["cause"]):
            self._report["state"], self._report["cause"] = state, cause
            self._beat()

    def _switch_to(self, plan: Plan) -> None:
        self._plan, self._pipeline.counts, counter = plan, plan.counts, self._pipeline.counter
        self._alerts.rules, self._lessons.plan = plan.alerts, plan
        self._announce(counter.rearrange(plan.places) + ([] if plan.counts else counter.finish()))

    def _attend(self) -> None:
        """Called from the loop that does the work, so that silence means a hang."""
        order = self._link.recv() if self._orders.poll(0) else None
        if isinstance(order, Question):
            if (body := answer(order, self._pipeline, self._lessons, self._picture, self._time)) is not None:
                self._link.send(Answer(order.ticket, body))
        elif isinstance(order, Plan):
            self._switch_to(order)
        elif isinstance(order, Stop):
            self._stop = order
        for message in self._lessons.finished(self._pipeline.tracker, self._time):
            self._link.send(message)
        now = time.monotonic()
        if now - self._reported >= BEAT:
            if self._report["state"] != "live" and now - self._analysed_at > OUTAGE:
                self._announce(self._pipeline.finish())
            self._alerts.finish_clips()
            self._beat()

    def _beat(self) -> None:
        report, pose = self._report, self._pipeline.pose
        analysed, skipped = self._tallies[0]
        report["overloaded"] = report["skipped"] - skipped > max(3, (report["analysed"] - analysed) / 9)
        self._tallies.append((report["analysed"], report["skipped"]))
        report["view"], report["paused"] = None, False
        if report["state"] == "live":
            report["paused"] = pose.turned and self._plan.counts
            turned = pose.turned_at is not None and (report["paused"] or self._time - pose.turned_at >= TURN_PATIENCE)
            report["view"] = "turned" if turned else self._scene.tamper.fault
        else:
            report["tracks"] = 0
        report["occupancy"], report["lessons"] = self._pipeline.counter.occupancy, len(self._lessons.lessons)
        report["warning"] = self._lessons.warning or self._scene.warning or self._alerts.warning
        report["cpu"], report["age"] = round(time.process_time(), 3), round(report["age"], 4)
        self._link.send(Heartbeat(report, self._handover()))
        self._reported, report["age"] = time.monotonic(), 0.0
