"""Model-labelled images from unlabelled footage: what tracks and a fixed camera tell that one frame cannot."""

import math
from functools import partial
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from codebook.boxes import Array
from codebook.errors import InputError
from codebook.labels.dataset import Example, Lazy, clipped
from codebook.model import Model
from tracker.core.settings import Settings
from tracker.core.target import Track
from tracker.core.tracker import Tracker
from tracker.video import drawing
from tracker.video.labelled import Progress
from tracker.video.source import Source

MAX_FRAMES = 120
WIDEST = 1280
TRAVEL = 1.0  # in its own heights: a track that went less far might be a poster or a post
CHANGE = 25  # grey levels from the empty scene


class Kept(NamedTuple):
    jpeg: bytes
    tracks: list[Track]
    scale: float


def _decode(kept: Kept) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(kept.jpeg, np.uint8), cv2.IMREAD_COLOR))


def _small(image: Array) -> Array:
    return cv2.resize(image, (320, 180), interpolation=cv2.INTER_AREA)


def _example(kept: Kept, travelled: set[int], empty: Array) -> Example:
    """Only what matches the empty scene is background. Anything else may be an object that was missed."""
    image = _decode(kept)
    changed = (cv2.absdiff(_small(image), empty).max(2) > CHANGE).astype(np.uint8)
    blobs = cv2.connectedComponentsWithStats(cv2.dilate(changed, np.ones((5, 5), np.uint8)))[2][1:, :4]
    boxes = np.array([track.box for track in kept.tracks]).reshape(-1, 4) * kept.scale
    sure = np.array([track.seen and track.id in travelled for track in kept.tracks], bool)
    return clipped(
        image, boxes[sure], np.vstack([boxes[~sure], blobs * np.tile(np.divide(image.shape[1::-1], (320, 180)), 2)])
    )


def harvest(model: Model, source: Source, frames: int | None, progress: Progress) -> tuple[list[Lazy], int]:
    """Frames spread over the footage, and how many boxes they hold."""
    tracker, gap, due = Tracker([model], Settings()), 0.3, 0.0
    kept: list[Kept] = []
    starts: dict[int, tuple[float, ...]] = {}
    travelled = set()
    for time, frame in progress(islice(source.frames(), frames), "frames", frames or source.count):
        if tracker.due(time):
            tracks = tracker.step(picture := frame.picture(), time)
            for track in tracks:
                if (
                    track.seen
                    and math.dist(starts.setdefault(track.id, track.box)[:2], track.box[:2]) > TRAVEL * track.box[3]
                ):
                    travelled.add(track.id)
            if time >= due:
                image = drawing.render(picture, [], WIDEST)
                kept.append(Kept(drawing.jpeg(image), tracks, image.shape[1] / picture.width))
                kept, gap = (kept[::2], 2 * gap) if len(kept) > MAX_FRAMES else (kept, gap)
                due = time + gap
    boxes = sum(track.seen and track.id in travelled for each in kept for track in each.tracks)
    if not boxes:
        raise InputError(f"{source.label}: no {model.name} was tracked on the move, so there is nothing to learn from")
    empty = np.median([_small(_decode(each)) for each in kept], axis=0).astype(np.uint8)
    return [partial(_example, each, travelled, empty) for each in kept], boxes
