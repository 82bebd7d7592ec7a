"""The empty scene, and what stands out from it."""

import cv2
import numpy as np

from codebook.arrays import Array, Box, Boxes, Thumbnail, Vector
from codebook.jit import kernel
from tracker.core.frame_difference import FrameDifference, moved_share

LEAST_CHANGE = 6.0  # grey levels
NOISE_MULTIPLE = 3.5  # of a cell's usual difference, which is large where leaves move or the sensor is noisy
ADAPTING = 2.0  # seconds in which the background follows a cell that agrees with it
ABSORBING = 25.0  # and one that stands out, with no target on it
SETTLING = 0.5  # seconds in which those who are in the first frame get their targets
LOST = 0.4  # the share of the picture that stands out when a moving camera has left the background behind
MISALIGNMENT = 0.1  # of an edge's contrast
TRUSTED_AFTER = 4.0  # seconds for which a moving camera must have kept it
RESTLESS = 0.12  # the share of the picture that goes on standing out, with no target on it, when that means nothing
FEWEST_CELLS = 3  # in a blob
MAX_BLOBS = 60  # the largest are kept


class Background:
    def __init__(self) -> None:
        self.contrast = np.zeros((1, 1), np.float32)  # each cell's difference, over the least that would stand out
        self.foreground = np.zeros((1, 1), np.uint8)  # 1 for each cell of the thumbnail that stands out
        self._never_seen = np.zeros((1, 1), np.uint8)  # and for each that a target has hidden from the start
        self._levels: Thumbnail = np.empty((0, 0), np.float32)
        self._noise = self._levels
        self._cell, self._age, self._trust = 1, 0.0, 1.0
        self._unrest = 0.0  # the recent share of the picture that stands out, with no target on it

    def observe(self, difference: FrameDifference, known: Boxes, elapsed: float) -> None:
        """Nothing is learned under the `known` boxes, so that somebody who stands still keeps standing out."""
        thumbnail, self._cell = difference.thumbnail, difference.cell
        is_lost = difference.panning and self.foreground.mean() > LOST
        if thumbnail.shape != self._levels.shape or difference.relit or is_lost:
            self._levels, self._noise, self._age = thumbnail.copy(), np.zeros_like(thumbnail), 0.0
            self.contrast, self._never_seen = np.zeros_like(thumbnail), np.zeros(thumbnail.shape, np.uint8)
        elif difference.panning:
            self._follow_camera(difference.shift / self._cell, thumbnail)
        self._age += elapsed
        adapting, absorbing = (min(1.0, elapsed / min(time, 0.5 + 2 * self._age)) for time in (ADAPTING, ABSORBING))
        tracked = paint(thumbnail.shape, known / self._cell, 0.0)
        if self._age < SETTLING:
            self._never_seen |= tracked
        if self._never_seen.any():  # or whoever was there from the start would leave a ghost
            np.copyto(self._levels, thumbnail, where=self._never_seen > tracked)
            self._never_seen &= tracked
        subtract(thumbnail, tracked, adapting, absorbing, self._levels, self._noise, self.contrast)
        self.foreground = (self.contrast > 1).view(np.uint8)
        self._unrest += adapting * (cv2.countNonZero(self.foreground & ~tracked) / tracked.size - self._unrest)
        self._trust = min(1.0, self._age / TRUSTED_AFTER) if difference.panning else 1.0
        self._trust *= min(1.0, max(0.0, 2 * (1 - self._unrest / RESTLESS)))

    def _follow_camera(self, shift: Vector, thumbnail: Thumbnail) -> None:
        """What comes into view is taken as it is. Edges never line up exactly, so they count as noisy."""
        matrix, size = np.column_stack([np.eye(2), shift]), thumbnail.shape[::-1]
        self._levels = cv2.warpAffine(self._levels, matrix, size, thumbnail.copy(), borderMode=cv2.BORDER_TRANSPARENT)
        edges = cv2.morphologyEx(self._levels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        self._noise = np.maximum(cv2.warpAffine(self._noise, matrix, size), MISALIGNMENT * edges)

    def share(self, box: Box) -> float:
        """How much of a box stands out. That counts for less while much else does, as when the camera moves."""
        return self._trust * moved_share(self.foreground, box / self._cell)

    def blobs(self, known: Boxes) -> Boxes:
        """Round each patch of foreground that none of the `known` boxes explains."""
        unexplained = self.foreground & ~paint(self.foreground.shape, known / self._cell, 0.12)
        if cv2.countNonZero(unexplained) < FEWEST_CELLS:
            return np.empty((0, 4))
        joined = cv2.morphologyEx(unexplained, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        stats = cv2.connectedComponentsWithStats(joined)[2][1:]
        stats = stats[stats[:, cv2.CC_STAT_AREA] >= FEWEST_CELLS]
        return np.asarray(stats[np.argsort(-stats[:, cv2.CC_STAT_AREA])[:MAX_BLOBS], :4] * float(self._cell))


@kernel
def paint(shape: tuple[int, int], boxes: Boxes, margin: float) -> Array:
    """1 in each cell that a box touches, with a margin in its heights."""
    painted = np.zeros(shape, np.uint8)
    for x, y, w, h in boxes:
        left, right = max(0, int(x - margin * h)), max(0, int(x + w + margin * h) + 1)
        painted[max(0, int(y - margin * h)) : max(0, int(y + h + margin * h) + 1), left:right] = 1
    return painted


@kernel
def subtract(
    thumbnail: Thumbnail,
    tracked: Array,
    adapting: float,
    absorbing: float,
    levels: Array,
    noise: Array,
    contrast: Array,
) -> None:
    """Fill `contrast`. The background moves by the share `absorbing` where that is over 1, and else by `adapting`."""
    now, usual, spread, multiples, known = (
        thumbnail.ravel(),
        levels.ravel(),
        noise.ravel(),
        contrast.ravel(),
        tracked.ravel(),
    )
    exposure = np.float32(np.median((now[::37] + 8) / (usual[::37] + 8)))  # a camera's gain changes every cell at once
    for n in range(len(now)):
        usual[n] *= exposure
        change = now[n] - usual[n]
        limit = np.float32(LEAST_CHANGE) + np.float32(NOISE_MULTIPLE) * spread[n]
        multiples[n] = abs(change) / limit
        rate = np.float32(0 if known[n] else absorbing if multiples[n] > 1 else adapting)
        usual[n] += rate * change
        spread[n] += rate * (min(abs(change), limit) - spread[n])
