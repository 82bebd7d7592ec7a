"""What lessons gain: python -m benchmarks.teaching FOLDER CLIP:CLASS ...

FOLDER holds CLIP.mp4, and CLIP.json with {CLASS: {"frames": {NUMBER: {"sure": BOXES, "doubtful": BOXES}}}}.

A simulated user watches the first third of the clip and corrects the error that lasts longest: a miss by its true box,
or a false track as nothing. They do so five times; when no error is left, they take those that they saw at first.
Errors are then counted in the rest of the clip, by a tracker that starts afresh. Each figure is a mean of three seeds.
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.measuring import row
from codebook.arrays import Box, Boxes
from codebook.detection.model import Model
from codebook.imaging.boxes import cut_to, pairwise_iou
from codebook.imaging.picture import Picture
from tracker.core.settings import Settings
from tracker.core.tracker import Tracker
from tracker.learning.lessons import Lesson
from tracker.learning.teacher import Taught, teach
from tracker.video import address, opening

LESSONS, SEEDS = 5, 3
MATCH = 0.3  # IoU
LASTING = 0.4  # and that at which errors in two frames are one


class Frame(NamedTuple):
    time: float
    picture: Picture
    truth: dict[str, list[list[float]]] | None


class Error(NamedTuple):
    frame: Frame
    box: Box
    is_miss: bool


def read(folder: Path, clip: str, name: str) -> list[Frame]:
    truth = json.loads((folder / f"{clip}.json").read_text())[name].get("frames", {})
    frames = opening.open_source(address.parse(str(folder / f"{clip}.mp4"))).frames()
    return [Frame(when, frame.picture(), truth.get(str(n))) for n, (when, frame) in enumerate(frames, 1)]


def tracked(taught: Taught, frames: list[Frame], seed: int, settings: Settings) -> Iterator[tuple[Frame, Boxes]]:
    tracker = Tracker(taught.models, settings, seed=seed)
    tracker.attend_to(taught.places)
    for frame in frames:
        tracks = tracker.step(frame.picture, frame.time) if tracker.due(frame.time) else tracker.tracks(frame.time)
        boxes = cut_to(np.reshape([track.box for track in tracks], (-1, 4)), frame.picture.width, frame.picture.height)
        yield frame, boxes[boxes[:, 2:].all(1)]


def errors(taught: Taught, frames: list[Frame], seed: int) -> Iterator[Error]:
    for frame, found in tracked(taught, frames, seed, Settings()):
        if frame.truth:
            sure, doubtful = (np.reshape(frame.truth[key], (-1, 4)).astype(float) for key in ("sure", "doubtful"))
            close = pairwise_iou(found, sure) >= MATCH
            pairs = np.transpose(linear_sum_assignment(close, maximize=True))
            right, matched = pairs[close[tuple(pairs.T)]].T
            extra = np.delete(found, right, 0)
            yield from (Error(frame, box, True) for box in np.delete(sure, matched, 0))
            yield from (Error(frame, box, False) for box in extra[~(pairwise_iou(extra, doubtful) >= MATCH).any(1)])


def worst(seen: list[Error]) -> Error:
    """The one that recurs in most frames; of several, the largest."""
    boxes = np.array([error.box for error in seen])
    return seen[np.lexsort((boxes[:, 2:].prod(1), (pairwise_iou(boxes, boxes) > LASTING).sum(1)))[-1]]


def counted(taught: Taught, frames: list[Frame], seed: int) -> tuple[int, int]:
    """Misses and false boxes after the first third."""
    later = [error for error in errors(taught, frames, seed) if error.frame.time >= frames[len(frames) // 3].time]
    return sum(error.is_miss for error in later), sum(not error.is_miss for error in later)


def trial(model: Model, frames: list[Frame], seed: int) -> list[float]:
    """Lessons; misses and false boxes before, and after; CPU seconds to learn them."""
    lessons: list[Lesson] = []
    untaught = taught = teach([model], [])
    seconds = 0.0
    first = frames[: len(frames) // 3]
    spare = list(errors(untaught, first, seed))
    while len(lessons) < LESSONS and (seen := list(errors(taught, first, seed)) or spare):
        frame, box, is_miss = worst(seen)
        spare = [error for error in spare if error.frame is not frame or (error.box != box).any()]
        lessons.append(Lesson.of(frame.picture, box.tolist(), model.name if is_miss else None))
        start = time.process_time()
        taught, seconds = teach([model], lessons), time.process_time() - start
    return [len(lessons), *counted(untaught, frames, seed), *counted(taught, frames, seed), seconds]


def main(folder: Path, cases: list[str]) -> None:
    row("case", "lessons", "misses", "false boxes", "misses after", "false boxes after", "CPU s")
    table = []
    for clip, name in (case.split(":") for case in cases):
        model, frames = Model.load(name), read(folder, clip, name)
        table.append(np.mean([trial(model, frames, seed) for seed in range(SEEDS)], 0))
        row(f"{clip} {name}", *table[-1])
    row("all", *np.sum(table, 0))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
