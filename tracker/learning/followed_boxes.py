"""Model-labelled images from a few boxes, each followed through the video from its own frame."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice

import cv2
import numpy as np

from codebook.arrays import Array, Image
from codebook.detection.model import Model
from codebook.errors import InputError
from codebook.labels.coco_writing import Labelled
from codebook.labels.dataset import Mark
from codebook.training.teaching import Shown, new_model
from tracker.core.settings import ONE_TARGET
from tracker.core.tracker import Tracker
from tracker.learning.kept_frames import Spread, decode
from tracker.learning.lessons import Lesson
from tracker.video import drawing
from tracker.video.source import Frame

MAX_FRAMES = 200
LEAST_GAP = 0.09  # seconds between kept frames
FIRST_VIEWS = 12  # that the class is learned from
LOST_AFTER = 1.0  # seconds unseen. What is found later may be something else.
SMALL = 96, 54  # the size at which frames are compared
SAME_FRAME = 3.0  # the root mean square difference, in levels, within which a frame can be a lesson's

Frames = Iterable[tuple[float, Frame]]
Starts = list[tuple[int, Lesson]]  # each with the number of its frame, from 1


def drawn_in(frames: Frames, number: int, boxes: Sequence[Sequence[float]], name: str) -> Starts:
    for _, frame in islice(frames, number - 1, number):
        return [(number, Lesson.of(frame.picture(), box, name)) for box in boxes]
    raise InputError(f"the video ends before frame {number}")


def _small(image: Image) -> Array:
    return cv2.resize(image, SMALL, interpolation=cv2.INTER_AREA).astype(np.float32)


def found_in(frames: Frames, lessons: Sequence[Lesson]) -> Starts:
    """Those of the lessons that were given on one of these frames."""
    wanted = np.array([_small(decode(lesson.jpeg)) for lesson in lessons])
    least, numbers = np.full(len(lessons), SAME_FRAME**2), np.zeros(len(lessons), int)
    for number, (_, frame) in enumerate(frames, 1):
        differences = np.square(wanted - _small(drawing.to_bgr(frame.picture()))).mean((1, 2, 3))
        numbers[differences < least], least = number, np.minimum(least, differences)
    return [(number, lesson) for number, lesson in zip(numbers.tolist(), lessons, strict=True) if number]


def label(read: Callable[[str], Frames], starts: Starts, name: str) -> list[Labelled]:
    """A box's own votes follow it closely but not far. They teach the class, whose votes then follow it further."""
    views = [
        Shown(partial(decode, each.jpeg), np.divide(mark.box, (each.width, each.height) * 2))
        for each in _follow(Model.load(), read("following"), starts)
        for mark in each.marks
        if not mark.ignored
    ]
    model = new_model(name, views[:: -(-len(views) // FIRST_VIEWS)])
    return _follow(model, read("following further"), starts)


def _follow(model: Model, frames: Frames, starts: Starts) -> list[Labelled]:
    """A box whose object is hidden counts neither way."""
    tracker = Tracker([model], ONE_TARGET)
    kept, last_start = Spread[Labelled](MAX_FRAMES, LEAST_GAP), max(number for number, _ in starts)
    seen_at: dict[int, float] = {}
    for number, (time, frame) in enumerate(frames, 1):
        beginning = [lesson for start, lesson in starts if start == number]
        if not (beginning or tracker.alive()):
            if number > last_start:
                break
            continue
        tracker.step(picture := frame.picture(), time)
        for lesson in beginning:
            tracker.follow(picture, lesson.box_in(picture.width, picture.height), time)
        tracks = tracker.tracks(time)
        seen_at |= {track.id: time for track in tracks if track.seen}
        tracker.end([track.id for track in tracks if time - seen_at[track.id] > LOST_AFTER])
        if kept.is_due(time) and any(track.seen for track in tracks):
            marks = [Mark(track.name, tuple(np.round(track.box, 1).tolist()), not track.seen) for track in tracks]
            kept.add(
                Labelled(number, drawing.jpeg(drawing.to_bgr(picture)), picture.width, picture.height, marks), time
            )
    return kept.items
