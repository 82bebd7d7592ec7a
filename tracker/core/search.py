"""Where to look for new objects: at what stands out, where something moved, and slowly everywhere."""

import math
from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Boxes, Indices, Placements, Scores
from codebook.detection.model import Model
from codebook.imaging.boxes import iou, nms
from codebook.imaging.patches import STRIDE
from codebook.imaging.picture import Picture
from codebook.jit import kernel
from tracker.core import blob_search
from tracker.core.background import Background, paint
from tracker.core.blob_search import BlobSearch
from tracker.core.frame_difference import FrameDifference
from tracker.core.scale_prior import ScalePrior
from tracker.core.settings import Settings
from tracker.core.target import NO_BOXES

OPENING = 64  # tiles that the first frame may take
BURST = 12  # and any later one
BLOBS_A_FRAME = 3  # that are looked at, at most
LENIENCY = 0.38  # how much of the least score a candidate may lack on a blob, whose size is only a guess
MAX_CANDIDATES = 30  # in one frame
ENOUGH_MOTION = 0.1  # the share of an object's area that must move for a tile to be fully wanted


def smallness(width: int, height: int) -> float:
    """Under 1 for pictures below about 640x480, in which smaller objects are sought."""
    return min(1, max(0.6, math.sqrt(width * height) / 550))


class Sought(NamedTuple):
    model: Model
    prior: ScalePrior
    least_score: float  # of a candidate


class Search:
    """Tiles cover the picture at each scale. Each builds up a need to be looked at, and the neediest are."""

    def __init__(
        self,
        sought: list[Sought],
        width: int,
        height: int,
        difference: FrameDifference,
        settings: Settings,
    ) -> None:
        """The models share one descriptor."""
        self._sought, self._settings, self._height = sought, settings, height
        object_classes = [model.object_class for model, *_ in sought]
        size, octaves = np.max([s.size for s in object_classes], axis=0), min(s.octaves for s in object_classes)
        tall, wide = (max(16, round(1.75 * side / STRIDE)) for side in size[::-1])
        self._cells, sides = (tall, wide), np.array([wide, tall]) * STRIDE
        step = min(s.finest for s in object_classes) * max(smallness(width, height), math.sqrt(width * height) / 1000)
        tiles: list[tuple[float, ...]] = []
        while not tiles or 0.7 * size[1] * step < height:
            columns, rows = np.ceil(np.array([width, height]) / ((sides - 0.6 * size) * step)).astype(int)
            w, h = width / columns, height / rows
            tiles += [(x * w, y * h, w, h, step, rows * columns) for y in range(rows) for x in range(columns)]
            step *= 2**octaves
        table = np.array(tiles)
        self._cores, steps = table[:, :4].copy(), table[:, 4:5]
        self._placements = np.hstack([table[:, :2] + (table[:, 2:4] - sides * steps) / 2, steps])
        self._enough = ENOUGH_MOTION * size.prod() * steps[:, 0] ** 2
        self._prior = np.minimum(1, (6 / table[:, 5]) ** 0.7)  # the small are many, and cost most to find
        self._least = (4 / table[:, 5]).clip(0.05, 0.7)  # however unlikely the scene has made them
        self._weights, self._reweigh_in = self._prior, 0.0
        self._need = 1 + self._prior
        self._pace = 1 / octaves  # a model that needs more scales gets more tiles
        self._credit = OPENING * self._pace
        self._blob_search, self._blob_credit = BlobSearch(object_classes, difference), 0.0

    def candidates(
        self,
        picture: Picture,
        difference: FrameDifference,
        background: Background,
        known: Boxes,
        elapsed: float,
        random: np.random.Generator,
    ) -> list[Boxes]:
        """For each model, boxes that deserve a close look and are not among the `known`."""
        describe, looks = self._sought[0].model.descriptor.describe, []
        for placements, cells, leniency in (
            (self._on_blobs(background, known, elapsed, random), blob_search.CELLS, LENIENCY),
            (self._on_tiles(difference, known, elapsed, random), self._cells, 0.0),
        ):
            if len(placements):
                looks.append((describe(picture, placements, cells), leniency))
        if not looks:
            return [NO_BOXES] * len(self._sought)
        found = []
        for model, _, least_score in self._sought:
            maxima = [model.maxima(windows, least_score * (1 - leniency)) for windows, leniency in looks]
            boxes, scores = np.vstack([each.boxes for each in maxima]), np.hstack([each.scores for each in maxima])
            found.append(novel(boxes, scores, known)[:MAX_CANDIDATES])
        return found

    def _on_blobs(
        self, background: Background, known: Boxes, elapsed: float, random: np.random.Generator
    ) -> Placements:
        self._blob_credit = min(self._blob_credit + elapsed * self._settings.blobs_a_second, BURST)
        limit = min(int(self._blob_credit), BLOBS_A_FRAME)
        placements = self._blob_search.placements(background.blobs(known), background.contrast, elapsed, limit, random)
        self._blob_credit -= len(placements)
        return placements

    def _on_tiles(
        self, difference: FrameDifference, known: Boxes, elapsed: float, random: np.random.Generator
    ) -> Placements:
        s = self._settings
        self._reweigh_in -= elapsed
        if self._reweigh_in <= 0 and len(known):
            self._reweigh()
        earned = elapsed * s.tiles_a_second * self._pace
        self._credit = min(self._credit + earned, max(self._credit, BURST * self._pace))
        unexplained = difference.moved & ~paint(difference.moved.shape, known / difference.cell, 0.1)
        motion = motion_in_tiles(unexplained, difference.cell, self._cores, self._enough)
        if difference.relit:  # everything has changed, which is worth one look at the likeliest tiles and no more
            motion[:], self._need = 0, np.maximum(self._need, self._weights)
        chosen = neediest(
            self._need, motion, self._weights, elapsed * s.busy_rate, elapsed / s.sweep, int(self._credit)
        )
        self._credit -= len(chosen)
        placements = self._placements[chosen]
        placements[:, :2] += (12 * random.random(2) - 6) * placements[:, 2:]  # so that nobody stays on a seam
        return placements

    def _reweigh(self) -> None:
        rows, steps = (self._cores[:, 1] + self._cores[:, 3] / 2) / self._height, self._placements[:, 2] / self._height
        likely = [
            prior.plausibility(rows, 0.92 * model.object_class.size[1] * steps) for model, prior, _ in self._sought
        ]
        self._weights, self._reweigh_in = self._prior * np.max(likely, axis=0).clip(self._least), 2.0


@kernel
def novel(boxes: Boxes, scores: Scores, known: Boxes) -> Boxes:
    """The best box of each object that is not yet known."""
    left = scores.copy()
    for n in range(len(boxes)):
        for box in known:
            if iou(boxes[n], box) > 0.45:
                left[n] = -np.inf
    return boxes[nms(boxes, left, 0.4)]


@kernel
def motion_in_tiles(moved: Array, cell: int, cores: Boxes, enough: Array) -> Array:
    """For each tile, from 0 to 1, how much moved in it."""
    rows, columns = moved.shape
    sums = np.zeros((rows + 1, columns + 1), np.int32)
    for row in range(rows):
        total, marks, above, line = 0, moved[row], sums[row, 1:], sums[row + 1, 1:]
        for column in range(columns):
            total += marks[column]
            line[column] = above[column] + total
    result = np.empty(len(cores))
    for n, (x, y, w, h) in enumerate(cores):
        left, right = min(int(x / cell), columns), min(int((x + w) / cell) + 1, columns)
        top, bottom = min(int(y / cell), rows), min(int((y + h) / cell) + 1, rows)
        count = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        result[n] = min(1.0, max(count - 1, 0) * cell**2 / enough[n]) ** 2
    return result


@kernel
def neediest(need: Array, motion: Array, weights: Array, busy: float, idle: float, limit: int) -> Indices:
    """Add to each tile's need, and take the greatest of those that have reached 1."""
    for n in range(len(need)):
        need[n] += weights[n] * busy * motion[n] + idle * np.sqrt(weights[n])
    chosen, count = np.empty(limit, np.int64), 0
    while count < limit and need.max() >= 1:
        chosen[count] = best = np.argmax(need)
        need[best] = 0
        count += 1
    return chosen[:count]
