"""Looking at whatever stands out from the background, at its own size, until a target explains it."""

import numpy as np

from codebook.arrays import Array, Boxes, Indices, Placements
from codebook.detection.object_class import ObjectClass
from codebook.imaging.patches import STRIDE
from codebook.jit import kernel
from tracker.core.frame_difference import FrameDifference

CELLS = 13, 13  # of a window
# A blob may be a whole object, a part of one, or several. Looks take turns at these multiples of its size.
ZOOMS = np.array([1.15, 2.1, 1.15, 0.6, 1.5, 0.85])
FIRST_WAIT, LONGEST_WAIT = 0.1, 3.0  # seconds between looks at one blob
PATIENCE = 4.0  # looks, after which the wait starts to grow, as for a tree in the wind
FORGETTING = 10.0  # seconds over which a cell's count of looks fades
LARGE_FIRST = 0.3  # how far a larger blob goes ahead of its turn
SMALLEST_STEP = 0.33  # a picture's pixels to a window's


class BlobSearch:
    def __init__(self, classes: list[ObjectClass], difference: FrameDifference) -> None:
        self._size = np.mean([each.size for each in classes], axis=0)
        self._cell = difference.cell
        self._looks, self._since = np.zeros((2, *difference.moved.shape), np.float32)  # by cell
        self._since += LONGEST_WAIT

    def placements(self, blobs: Boxes, elapsed: float, limit: int, random: np.random.Generator) -> Placements:
        """Windows of `CELLS` on the blobs that have waited longest for their turn."""
        self._since += elapsed
        self._looks *= 1 - min(1.0, elapsed / FORGETTING)
        if not len(blobs):
            return np.empty((0, 3))
        chosen, looks = take_turns(blobs / self._cell, self._looks, self._since, limit)
        blobs = blobs[chosen]
        zooms = ZOOMS[np.round(looks).astype(int) % len(ZOOMS)]
        steps = ((blobs[:, 2:] / self._size).max(1) * zooms).clip(SMALLEST_STEP)
        # A window on several objects is put on a random part of them.
        spare = (1 - zooms).clip(0)[:, None] * random.uniform(-0.6, 0.6, (len(blobs), 2))
        middles = blobs[:, :2] + blobs[:, 2:] * (0.5 + spare)
        return np.column_stack([middles - np.outer(steps, CELLS[::-1]) * STRIDE / 2, steps])


@kernel
def take_turns(blobs: Boxes, looks: Array, since: Array, limit: int) -> tuple[Indices, Array]:
    """The blobs that are due, most overdue first, and how many looks each has had. Their cells count one more."""
    overdue, counts = np.empty(len(blobs)), np.empty(len(blobs))
    for n, (x, y, w, h) in enumerate(blobs):
        cells = slice(int(y), int(y + h)), slice(int(x), int(x + w))
        counts[n] = looks[cells].mean()
        wait = min(LONGEST_WAIT, FIRST_WAIT * max(1.0, counts[n] / PATIENCE) ** 3)
        overdue[n] = np.minimum(since[cells], 2 * wait).mean() / wait + LARGE_FIRST * np.log(w * h) - 0.1 * counts[n]
        if since[cells].mean() < 0.95 * wait:
            overdue[n] = -np.inf
    chosen = np.argsort(-overdue)[: min(limit, np.isfinite(overdue).sum())]
    for n in chosen:
        x, y, w, h = blobs[n]
        cells = slice(int(y), int(y + h)), slice(int(x), int(x + w))
        looks[cells], since[cells] = counts[n] + 1, 0
    return chosen, counts[chosen]
