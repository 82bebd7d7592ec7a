"""Model-labelled images from unlabelled footage: what tracks and a fixed camera tell that one frame cannot.

A model that is taught its own boxes only grows surer of its own errors. So a box must also fit the outline of what
moved, and nothing that the model suspects is taught as background, since a parked car looks as still as a poster.
"""

import math
from functools import partial
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from codebook.arrays import Array, Boxes, Scores
from codebook.detection.detector import detect
from codebook.detection.model import Model
from codebook.errors import InputError
from codebook.imaging.boxes import nms, pairwise_iou
from codebook.imaging.picture import Picture
from codebook.labels.dataset import Example, Lazy, clipped
from codebook.training.trainer import Progress
from tracker.core.settings import Settings
from tracker.core.target import Track
from tracker.core.tracker import Tracker
from tracker.learning.kept_frames import Spread, decode
from tracker.video import drawing
from tracker.video.source import Source

MAX_FRAMES = 120
LEAST_GAP = 0.3  # seconds between them
FEWEST = 30  # boxes
MAX_STILL = 500  # places where something that stands still is suspected
WIDEST = 1280
TRAVEL = 1.0  # in its own heights: a track that went less far might be a poster or a post
CHANGE = 25  # grey levels from the empty scene
SMALL = 320, 180  # the size at which frames are compared
FITS = 0.4  # the overlap at which a track, a detection and an outline are one object
SUSPECT = 0.1  # a detection's score


class Kept(NamedTuple):
    jpeg: bytes
    tracks: list[Track]
    scale: float


def _example(jpeg: bytes, boxes: Boxes, ignored: Boxes) -> Example:
    return clipped(decode(jpeg), boxes, ignored)


def watch(model: Model, source: Source, frames: int | None, progress: Progress) -> tuple[list[Kept], set[int]]:
    """Frames spread over the footage, and the ids of the tracks that travelled."""
    tracker, kept = Tracker([model], Settings()), Spread[Kept](MAX_FRAMES, LEAST_GAP)
    starts: dict[int, tuple[float, ...]] = {}
    travelled = set()
    for time, frame in progress(islice(source.frames(), frames), "frames", frames or source.count):
        if tracker.due(time):
            tracks = tracker.step(picture := frame.picture(), time)
            for track in (track for track in tracks if track.seen):
                if math.dist(starts.setdefault(track.id, track.box)[:2], track.box[:2]) > TRAVEL * track.box[3]:
                    travelled.add(track.id)
            if kept.is_due(time):
                image = drawing.render(picture, [], WIDEST)
                kept.add(Kept(drawing.jpeg(image), tracks, image.shape[1] / picture.width), time)
    return kept.items, travelled


def outlines(smalls: Array, n: int) -> Boxes:
    """Boxes round what differs from the empty scene, in fractions. Frames near in time give that, as light changes."""
    first = max(0, min(n - 12, len(smalls) - 25))
    empty = np.median(smalls[first : first + 25 : 2], axis=0).astype(np.uint8)
    changed: Array = (cv2.absdiff(smalls[n], empty).max(2) > CHANGE).astype(np.uint8)
    for operation, side in ((cv2.MORPH_CLOSE, 3), (cv2.MORPH_OPEN, 2)):
        changed = cv2.morphologyEx(changed, operation, np.ones((side, side), np.uint8))
    return np.asarray(cv2.connectedComponentsWithStats(changed)[2][1:, :4] / np.tile(SMALL, 2))


def borne_out(tracked: Boxes, found: Boxes, scores: Scores, moved: Boxes) -> Boxes:
    """For each tracked box that a detection and an outline both fit, the mean of those two."""
    if not len(found) or not len(moved):
        return tracked[:0]
    merits = np.where(pairwise_iou(tracked, found) > FITS, scores, 0)
    boxes = found[np.unique(merits.argmax(1)[merits.any(1)])]
    fits = pairwise_iou(boxes, moved)
    return np.asarray((boxes + moved[fits.argmax(1)])[fits.max(1) > FITS] / 2)


def pseudo_label(model: Model, source: Source, frames: int | None, progress: Progress) -> tuple[list[Lazy], int]:
    """Frames spread over the footage, and how many boxes they hold."""
    kept, travelled = watch(model, source, frames, progress)
    smalls = np.array([cv2.resize(decode(each.jpeg), SMALL, interpolation=cv2.INTER_AREA) for each in kept])
    labels, still = [], np.empty((0, 4))
    for n, each in progress(enumerate(kept if travelled else []), "labelling", len(kept)):
        image = decode(each.jpeg)
        found, scores = detect(model, Picture.from_bgr(image))
        moved, suspects = outlines(smalls, n) * np.tile(image.shape[1::-1], 2), found[scores > SUSPECT]
        tracked = np.reshape([t.box for t in each.tracks if t.seen and t.id in travelled], (-1, 4)) * each.scale
        labels.append((each.jpeg, borne_out(tracked, found, scores, moved), np.vstack([moved, suspects])))
        still = np.vstack([still, suspects[pairwise_iou(suspects, moved).max(1, initial=0) < 0.1]])
        still = still[nms(still, -np.arange(len(still), dtype=float), 0.5)[:MAX_STILL]]
    count = sum(len(boxes) for _, boxes, _ in labels)
    if count < FEWEST:
        raise InputError(
            f"{source.label}: {count} clear views of a moving {model.name} are too few to learn from; "
            f"it takes {FEWEST}, from a fixed camera"
        )
    return [partial(_example, jpeg, boxes, np.vstack([ignored, still])) for jpeg, boxes, ignored in labels], count
