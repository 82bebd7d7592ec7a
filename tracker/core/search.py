"""Where to look for objects that no target follows yet: first where something moved, and slowly everywhere."""

import math

import numpy as np

from codebook.boxes import Array, distinct, overlap
from codebook.geometry import STRIDE
from codebook.jit import kernel
from codebook.model import Model
from codebook.picture import Picture
from codebook.windows import cut
from tracker.core.motion import Motion
from tracker.core.scene import Scene
from tracker.core.settings import Settings
from tracker.core.target import NOBODY

OPENING = 64  # tiles that the first frame may take
BURST = 12  # and any later one
MAX_CANDIDATES = 30  # in one frame
FINEST = 0.8  # a picture's pixels to a window's, at least; more in pictures of over 0.64 megapixels
STIRRING = 0.1  # the share of an object's area that must move for a tile to be fully wanted


def smallness(width: int, height: int) -> float:
    """Under 1 for pictures below about 640x480, in which smaller objects are sought."""
    return min(1, max(0.6, math.sqrt(width * height) / 550))


class Search:
    """Tiles cover the picture at each scale. Each builds up a need to be looked at, and the neediest are."""

    def __init__(self, sought: list[tuple[Model, Scene]], width: int, height: int, settings: Settings) -> None:
        """The models share one descriptor."""
        self._sought, self._settings, self._height = sought, settings, height
        subjects = [model.subject for model, _ in sought]
        size, octaves = np.max([s.size for s in subjects], axis=0), min(s.octaves for s in subjects)
        tall, wide = (max(16, round(1.75 * side / STRIDE)) for side in size[::-1])
        self._cells, sides = (tall, wide), np.array([wide, tall]) * STRIDE
        step = min(s.finest for s in subjects) * max(
            FINEST * smallness(width, height), math.sqrt(width * height) / 1000
        )
        tiles: list[tuple[float, ...]] = []
        while not tiles or 0.7 * size[1] * step < height:
            columns, rows = np.ceil(np.array([width, height]) / ((sides - 0.6 * size) * step)).astype(int)
            w, h = width / columns, height / rows
            tiles += [(x * w, y * h, w, h, step, rows * columns) for y in range(rows) for x in range(columns)]
            step *= 2**octaves
        table = np.array(tiles)
        self._cores, steps = table[:, :4].copy(), table[:, 4:5]
        self._places = np.hstack([table[:, :2] + (table[:, 2:4] - sides * steps) / 2, steps])
        self._enough = STIRRING * size.prod() * steps[:, 0] ** 2
        self._prior = np.minimum(1, (16 / table[:, 5]) ** 0.75)  # the small are many, and cost most to find
        self._least = (4 / table[:, 5]).clip(0.05, 0.7)  # however unlikely the scene has made them
        self._weights, self._reweigh_in = self._prior, 0.0
        self._need = 1 + self._prior
        self._pace = 1 / octaves  # a model that needs more scales gets more tiles
        self._credit = OPENING * self._pace

    def candidates(
        self, picture: Picture, motion: Motion, known: list[Array], elapsed: float, random: np.random.Generator
    ) -> list[Array]:
        """For each model, boxes that deserve a close look and are not among the `known`."""
        s, everyone = self._settings, known[0] if len(known) == 1 else np.vstack(known)
        if not elapsed:
            return [NOBODY] * len(self._sought)
        self._reweigh_in -= elapsed
        if self._reweigh_in <= 0 and len(everyone):
            self._reweigh()
        earned = elapsed * s.tiles_a_second * self._pace * (3 if motion.panning else 1)
        self._credit = min(self._credit + earned, max(self._credit, BURST * self._pace))
        stir = stirred(motion.moved, motion.cell, everyone, self._cores, self._enough)
        if motion.relit:  # everything has changed, which is worth one look at the likeliest tiles and no more
            stir[:], self._need = 0, np.maximum(self._need, self._weights)
        chosen = neediest(self._need, stir, self._weights, elapsed * s.busy_rate, elapsed / s.sweep, int(self._credit))
        if not len(chosen):
            return [NOBODY] * len(self._sought)
        self._credit -= len(chosen)
        places = self._places[chosen]
        places[:, :2] += (12 * random.random(2) - 6) * places[:, 2:]  # so that nobody stays on a seam
        codes = self._sought[0][0].descriptor.describe(cut(picture, places, self._cells).pixels)
        found = (model.maxima(codes, places, s.candidate_score) for model, _ in self._sought)
        return [novel(maxima.boxes, maxima.scores, everyone)[:MAX_CANDIDATES] for maxima in found]

    def _reweigh(self) -> None:
        rows, steps = (self._cores[:, 1] + self._cores[:, 3] / 2) / self._height, self._places[:, 2] / self._height
        likely = [scene.plausibility(rows, 0.92 * model.subject.size[1] * steps) for model, scene in self._sought]
        self._weights, self._reweigh_in = self._prior * np.max(likely, axis=0).clip(self._least), 2.0


@kernel
def novel(boxes: Array, scores: Array, known: Array) -> Array:
    left = scores.copy()
    for n in range(len(boxes)):
        for box in known:
            if overlap(boxes[n], box) > 0.45:
                left[n] = -np.inf
    return boxes[distinct(boxes, left, 0.4)]


@kernel
def stirred(moved: Array, cell: int, known: Array, cores: Array, enough: Array) -> Array:
    """For each tile, from 0 to 1, how much moved in it that no known box explains."""
    unexplained = moved.copy()
    for x, y, w, h in known:
        left, right = int((x - 0.17 * h) / cell), int((x + w + 0.17 * h) / cell) + 1
        top, bottom = int((y - 0.06 * h) / cell), int((y + 1.08 * h) / cell) + 1
        unexplained[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)] = 0
    rows, columns = moved.shape
    sums = np.zeros((rows + 1, columns + 1), np.int32)
    for row in range(rows):
        total, marks, above, line = 0, unexplained[row], sums[row, 1:], sums[row + 1, 1:]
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
def neediest(need: Array, stir: Array, weights: Array, busy: float, idle: float, limit: int) -> Array:
    """Add to each tile's need, and take the greatest of those that have reached 1."""
    for n in range(len(need)):
        need[n] += weights[n] * busy * stir[n] + idle * np.sqrt(weights[n])
    chosen, count = np.empty(limit, np.int64), 0
    while count < limit and need.max() >= 1:
        chosen[count] = best = np.argmax(need)
        need[best] = 0
        count += 1
    return chosen[:count]
