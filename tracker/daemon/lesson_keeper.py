"""A running camera's lessons. They are learned and saved on a thread of their own, so that tracking goes on."""

import secrets
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from codebook.detection.model import Model
from codebook.errors import InputError
from codebook.imaging.picture import Picture
from tracker.config.plan import Plan
from tracker.core.target import Track
from tracker.core.tracker import Tracker
from tracker.daemon.link import Answer, Classes
from tracker.daemon.process_memory import release_freed_memory
from tracker.learning import lessons
from tracker.learning.lessons import Lesson
from tracker.learning.teacher import Taught, mistaken, spelled, teach
from tracker.protocol import requests
from tracker.protocol.bodies import Fields

MAX_HELD = 4  # frames
MAX_WAITING = 4  # requests


class Seen(NamedTuple):
    picture: Picture
    tracks: list[Track]


class Outcome(NamedTuple):
    reply: Fields
    taught: Taught | None = None
    given: tuple[Lesson, Seen] | None = None  # a new lesson, and its frame


class LessonKeeper:
    def __init__(self, plan: Plan, models: list[Model]) -> None:
        self.plan, self._models = plan, models
        self.lessons: list[Lesson] = []
        self.warning: str | None = None
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[tuple[int | None, Future[Outcome]]] = deque()  # each with its question's ticket
        self._held: dict[str, Seen] = {}
        self._thumbnails: dict[str, bytes] = {}
        if plan.lesson_file.exists():
            self._start(None, self._recall)

    @property
    def is_recalling(self) -> bool:
        return bool(self._waiting) and self._waiting[0][0] is None

    def hold(self, seen: Seen) -> str:
        """Keep a frame for lessons that come later. Returns its name."""
        self._held = dict([*self._held.items(), (name := secrets.token_hex(8), seen)][-MAX_HELD:])
        return name

    def take(self, ticket: int, request: requests.OfLessons, latest: Seen | None) -> None:
        """Its answer will come from `finished`, unless this raises InputError."""
        if len(self._waiting) >= MAX_WAITING:
            raise InputError(f"{request.camera} is still busy with earlier lessons")
        if isinstance(request, requests.Lessons):
            return self._start(ticket, partial(self._list, request.pictures))
        if isinstance(request, requests.Undo):
            return self._start(ticket, partial(self._undo, request.lesson))
        if request.held is not None and request.held not in self._held:
            raise InputError(f"{request.camera} no longer holds that picture; pause it again")
        if not (seen := latest if request.held is None else self._held[request.held]):
            raise InputError(f"{request.camera} has no picture at the moment")
        self._start(ticket, partial(self._teach, request, seen))

    def finished(self, tracker: Tracker, time: float) -> Iterator[Answer | Classes]:
        """Call after the frame at `time`. What has been learned is in use before its answer is given."""
        while self._waiting and self._waiting[0][1].done():
            ticket, work = self._waiting.popleft()
            try:
                reply, taught, given = work.result()
            except (InputError, OSError) as error:
                reply, taught, given = Outcome({"error": str(error)})
            if given:  # a false track may have started again with another id while the picture was paused
                lesson, (picture, then) = given
                tracker.end(mistaken([*then, *tracker.tracks(time)], picture, lesson))
            if taught:
                classes = [model.name for model in taught.models]
                tracker.adopt(taught.models, self.plan.finding(classes).tunings)
                tracker.attend_to(taught.places)
                yield Classes(classes)
            if ticket is not None:
                yield Answer(ticket, reply)

    def _start(self, ticket: int | None, work: Callable[[], Outcome]) -> None:
        self._waiting.append((ticket, self._thread.submit(work)))

    def _classes_with(self, given: list[Lesson]) -> list[str]:
        return lessons.classes_of(self._models, given)

    def _learn(self, given: list[Lesson]) -> Taught:
        taught = teach(self._models, given)
        release_freed_memory()
        return taught

    def _recall(self) -> Outcome:
        try:
            self.lessons = lessons.load(self.plan.lesson_file)
            return Outcome({}, self._learn(self.lessons))
        except InputError as error:
            self.warning = f"its lessons are not in use: {error}"
            raise

    def _list(self, pictures: bool) -> Outcome:
        if pictures:
            self._thumbnails = {each.id: self._thumbnails.get(each.id) or each.thumbnail() for each in self.lessons}
        listed = [each.describe() | ({"jpeg": self._thumbnails[each.id]} if pictures else {}) for each in self.lessons]
        return Outcome({"lessons": listed, "classes": self._classes_with(self.lessons)})

    def _teach(self, request: requests.Teach, seen: Seen) -> Outcome:
        if len(self.lessons) >= lessons.MAX_LESSONS:
            raise InputError(f"{request.camera} has {len(self.lessons)} lessons, which is the limit; undo one first")
        lesson = Lesson.of(seen.picture, request.box, spelled(request.name, self._classes_with(self.lessons)))
        taught = self._change_to([*self.lessons, lesson])
        return Outcome({"lesson": lesson.id}, taught, (lesson, seen))

    def _undo(self, unwanted: str) -> Outcome:
        left = [lesson for lesson in self.lessons if lesson.id != unwanted]
        if len(left) == len(self.lessons):
            raise InputError(f"{self.plan.name} has no lesson {unwanted[:20]!r}")
        if lost := self.plan.named_classes.difference(self._classes_with(left)):
            raise InputError(f"the config names the class {min(lost)!r}, so its last lesson must stay")
        return Outcome({}, self._change_to(left))

    def _change_to(self, changed: list[Lesson]) -> Taught:
        """Nothing changes unless they can be both learned and saved."""
        path = self.plan.lesson_file
        if self.warning and not self.lessons and path.exists():  # it may be a newer release's
            raise InputError(f"{self.warning}; move that file away to start afresh")
        taught = self._learn(changed)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lessons.save(path, changed)
        self.lessons, self.warning = changed, None
        return taught
