"""A new target's velocity, from where its pixels lay in the frame before. A fast car has only a few frames to spare."""

import numpy as np

from codebook.arrays import Array, Box, Thumbnail, Vector
from codebook.jit import kernel
from tracker.core.frame_difference import FrameDifference
from tracker.core.motion_model import MotionModel
from tracker.core.particles import VELOCITY

REACH = 3.0  # standard deviations of the class's speed
CLEAR = 0.6  # of the mismatch at rest, which the best shift must get under
FEWEST_CELLS, MOST_CELLS = 12, 150  # that are compared
GREATEST_MISMATCH = 40.0  # grey levels that one cell counts for, so that the majority decides


def first_velocity(
    box: Box, difference: FrameDifference, foreground: Array, model: MotionModel, elapsed: float
) -> Vector | None:
    """In pixels a second; None if it is not clearly moving."""
    left, top, width, height = (box / difference.cell).round().astype(int)
    left, top, right, bottom = np.maximum(0, (left, top, left + width, top + height))
    cells = np.argwhere(foreground[top:bottom, left:right]) + np.array([top, left])
    if len(cells) < FEWEST_CELLS or difference.panning:
        return None
    reach = np.minimum(REACH * model.at_birth[:, VELOCITY] * height * elapsed + 1, foreground.shape[::-1]).astype(int)
    cells = cells[np.linspace(0, len(cells) - 1, min(len(cells), MOST_CELLS)).astype(int)]
    costs = mismatches(difference.before, difference.thumbnail, cells, *reach)
    best = np.unravel_index(costs.argmin(), costs.shape)
    if costs[best] >= CLEAR * costs[reach[1], reach[0]]:
        return None
    return np.asarray((best[::-1] - reach) * difference.cell / elapsed)


@kernel
def mismatches(before: Thumbnail, after: Thumbnail, cells: Array, across: int, down: int) -> Array:
    """For each shift up to these, as [down, across], how unlike these cells are to where they would have come from."""
    costs = np.full((2 * down + 1, 2 * across + 1), GREATEST_MISMATCH)
    for dy in range(-down, down + 1):
        for dx in range(-across, across + 1):
            total, count = 0.0, 0
            for n in range(len(cells)):
                row, column = cells[n, 0], cells[n, 1]
                if 0 <= row - dy < before.shape[0] and 0 <= column - dx < before.shape[1]:
                    total += min(abs(after[row, column] - before[row - dy, column - dx]), GREATEST_MISMATCH)
                    count += 1
            if count >= max(FEWEST_CELLS, len(cells) / 2):
                costs[dy + down, dx + across] = total / count
    return costs
