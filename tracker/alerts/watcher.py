"""In a camera's process: raising alerts from its events, with a picture of the track and a clip round the moment."""

import math
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from codebook.imaging.boxes import cut_to
from codebook.imaging.picture import Picture
from tracker.alerts.rules import Cooldowns, Rule
from tracker.alerts.store import Alert, AlertStore, Raised, new_id
from tracker.alerts.waiting import Due, Waiting
from tracker.alerts.waiting_file import WaitingFile
from tracker.core.target import Track
from tracker.events.counter import Counter
from tracker.protocol.bodies import Fields
from tracker.video import drawing
from tracker.video.clips import RecentPackets, as_mp4
from tracker.video.source import Packet

BEFORE, AFTER = 5.0, 5.0  # seconds of a clip
VIEWS, VIEW_EVERY = 6, 0.5  # recent pictures to choose from, and the seconds between them
PICTURE_WIDTH = 1280  # at most
MAX_UNFINISHED = 8  # clips
VERBS = {"start": "appeared", "enter": "entered", "linger": "is lingering in", "cross": "crossed"}
UNWATCHED = ", and may have stayed while tracking was restarted"


class View(NamedTuple):
    time: float
    picture: Picture
    tracks: list[Track]


def in_words(event: Fields) -> str:
    words = [event.get("kind") or event["class"], VERBS[event["type"]], event.get("line") or event.get("zone")]
    inside = event.get("occupancy", 0) > 1 and f"({event['occupancy']} inside)"
    return " ".join(filter(None, [*words, event.get("direction"), inside]))


def clarity(view: View, track: Track) -> float:
    """A sure and large box shows most, if it lies in the picture."""
    inside = cut_to(np.array([track.box]), view.picture.width, view.picture.height)[0, 2:].prod()
    return float(track.score * inside / math.sqrt(track.box[2] * track.box[3]))


class AlertWatcher:
    def __init__(self, store: AlertStore, file: WaitingFile, now: float) -> None:
        self.rules: dict[str, Rule] = {}
        self.waiting, self._file = Waiting(file, now), file
        self._clip_fault: str | None = None
        self._store, self._writer = store, ThreadPoolExecutor(1)
        self._views: deque[View] = deque(maxlen=VIEWS)
        self._packets, self._rate = RecentPackets(BEFORE + AFTER + 1), 25.0
        self._unfinished: deque[tuple[str, float]] = deque()  # clips: each alert, and when it was raised
        self._cooldowns = Cooldowns()

    @property
    def warning(self) -> str | None:
        return self._clip_fault or self._file.fault

    def hear(self, packet: Packet, rate: float) -> None:
        if packet.encoded and packet.size and any(rule.clip for rule in self.rules.values()):
            self.finish_clips(everything=not self._packets.is_continued_by(packet.encoded))
            self._packets.add(packet.encoded, packet.key, time.monotonic())
            self._rate = rate

    def see(self, picture: Picture, tracks: list[Track]) -> None:
        """The last view is always the latest picture."""
        if any(rule.picture for rule in self.rules.values()):
            if len(self._views) > 1 and self._views[-1].time - self._views[-2].time < VIEW_EVERY:
                self._views.pop()
            self._views.append(View(time.monotonic(), picture, tracks))

    def judge(self, events: list[Fields], counter: Counter, now: float) -> Iterator[Raised]:
        """Call for each analysed frame. `now` is its time, as events give that."""
        for due in self.waiting.due(self.rules, events, counter, now):
            rule = self.rules[due.rule]
            is_full_enough = rule.above is None or due.event["occupancy"] > rule.above
            if is_full_enough and self._cooldowns.admit(due.rule, rule, due.time):
                yield self._raise(rule, due)

    def finish_clips(self, everything: bool = False) -> None:
        """Write those that are due, on another thread."""
        while self._unfinished and (everything or time.monotonic() - self._unfinished[0][1] >= AFTER):
            self._finish_oldest()

    def close(self) -> None:
        self.finish_clips(everything=True)
        self._writer.shutdown()
        self._file.close()

    def _raise(self, rule: Rule, due: Due) -> Raised:
        name, event, moment, was_watched = due
        shown = {key: value for key, value in event.items() if key not in ("version", "sequence", "camera")}
        text = in_words(event) + (UNWATCHED if rule.after and not was_watched else "")
        alert = Alert(id=new_id(moment), rule=name, camera=event["camera"], time=moment, text=text, event=shown)
        if not was_watched:
            return Raised(alert, None)
        if rule.clip:
            self._unfinished.append((alert.id, time.monotonic()))
            if len(self._unfinished) > MAX_UNFINISHED:
                self._finish_oldest()
        return Raised(alert, self._best_picture(event["track"]) if rule.picture and self._views else None)

    def _best_picture(self, number: int) -> bytes:
        sightings = [
            (view, track) for view in self._views for track in view.tracks if track.id == number and track.seen
        ]
        view, track = max(sightings, key=lambda each: clarity(*each)) if sightings else (self._views[-1], None)
        return drawing.jpeg(drawing.render(view.picture, [track] if track else view.tracks, PICTURE_WIDTH))

    def _finish_oldest(self) -> None:
        alert, raised_at = self._unfinished.popleft()
        if packets := self._packets.since(raised_at - BEFORE):
            writing = self._writer.submit(lambda: self._store.write(alert, ".mp4", as_mp4(packets, self._rate)))
            writing.add_done_callback(self._note_outcome)

    def _note_outcome(self, writing: Future[None]) -> None:
        self._clip_fault = f"an alert's clip cannot be saved: {error}" if (error := writing.exception()) else None
