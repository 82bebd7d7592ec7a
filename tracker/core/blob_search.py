"""Looking at whatever stands out from the background, at its own size, until a target explains it."""

import numpy as np

from codebook.arrays import Array, Boxes, Indices, Placements
from codebook.detection.object_class import ObjectClass
from codebook.imaging.patches import STRIDE
from codebook.jit import kernel
from tracker.core.frame_difference import FrameDifference

CELLS = 13, 13  # of a window
# A blob may be a whole object, a part of one, or several. Each look is at one of these multiples of its size.
ZOOMS = np.array([0.55, 0.75, 0.85, 0.85, 1.15, 1.6])
FIRST_WAIT, LONGEST_WAIT = 0.1, 3.0  # seconds between looks at one blob
PATIENCE = 4.0  # looks, after which the wait starts to grow, as for a tree in the wind
FORGETTING = 10.0  # seconds over which a cell's count of looks fades
LARGE_FIRST = 0.3  # how far a larger blob goes ahead of its turn
# Leaves and a shaking camera make many faint blobs, which must not keep a car waiting.
STRIKING = 3.0  # the contrast with the background from which a cell that moves is striking
STRIKING_FIRST = 0.5  # how far a blob with more such cells goes ahead
FRESH_SHARE, FRESH_CELLS = 0.1, 8  # with more of them than both, it is something new, however often its place was seen
SMALLEST_STEP = 0.33  # a picture's pixels to a window's


class BlobSearch:
    def __init__(self, classes: list[ObjectClass], difference: FrameDifference) -> None:
        self._size = np.mean([each.size for each in classes], axis=0)
        self._difference = difference
        self._looks, self._since = np.zeros((2, *difference.moved.shape), np.float32)  # by cell
        self._since += LONGEST_WAIT

    def placements(
        self, blobs: Boxes, contrast: Array, elapsed: float, limit: int, random: np.random.Generator
    ) -> Placements:
        """Windows of `CELLS` on the blobs that have waited longest for their turn. `contrast` is the background's."""
        self._since += elapsed
        self._looks *= 1 - min(1.0, elapsed / FORGETTING)
        if not len(blobs):
            return np.empty((0, 3))
        striking = (contrast > STRIKING) & self._difference.moved
        blobs = blobs[take_turns(blobs / self._difference.cell, striking, self._looks, self._since, limit)]
        zooms = ZOOMS[random.integers(len(ZOOMS), size=len(blobs))]
        steps = ((blobs[:, 2:] / self._size).max(1) * zooms).clip(SMALLEST_STEP)
        # A window on several objects is put on a random part of them.
        spare = (1 - zooms).clip(0)[:, None] * random.uniform(-0.6, 0.6, (len(blobs), 2))
        middles = blobs[:, :2] + blobs[:, 2:] * (0.5 + spare)
        return np.column_stack([middles - np.outer(steps, CELLS[::-1]) * STRIDE / 2, steps])


@kernel
def take_turns(blobs: Boxes, striking: Array, looks: Array, since: Array, limit: int) -> Indices:
    """The blobs that are due, most overdue first. Their cells count one more look."""
    overdue, counts = np.empty(len(blobs)), np.empty(len(blobs))
    for n, (x, y, w, h) in enumerate(blobs):
        cells = slice(int(y), int(y + h)), slice(int(x), int(x + w))
        struck = striking[cells].sum()
        counts[n] = 0.0 if struck > max(FRESH_SHARE * w * h, FRESH_CELLS) else looks[cells].mean()
        wait = min(LONGEST_WAIT, FIRST_WAIT * max(1.0, counts[n] / PATIENCE) ** 3)
        overdue[n] = np.minimum(since[cells], 2 * wait).mean() / wait + LARGE_FIRST * np.log(w * h) - 0.1 * counts[n]
        overdue[n] += STRIKING_FIRST * np.log(1 + struck)
        if since[cells].mean() < 0.95 * wait:
            overdue[n] = -np.inf
    chosen = np.argsort(-overdue)[: min(limit, np.isfinite(overdue).sum())]
    for n in chosen:
        x, y, w, h = blobs[n]
        cells = slice(int(y), int(y + h)), slice(int(x), int(x + w))
        looks[cells], since[cells] = counts[n] + 1, 0
    return chosen
