"""Where a window's patches lie in the picture."""

import numpy as np

from codebook.arrays import Boxes, Flags, Placement, Placements, Points
from codebook.detection.object_class import ObjectClass
from codebook.imaging.patches import STRIDE
from codebook.imaging.windows import centred


def patch_middles(shape: tuple[int, ...], placement: Placement) -> Points:
    """As [row, column, x or y]."""
    return np.asarray((np.indices(shape[:2])[::-1].transpose(1, 2, 0) + 0.5) * STRIDE * placement[2] + placement[:2])


def inside(points: Points, boxes: Boxes) -> Flags:
    """Whether each point is in any of the boxes."""
    result = np.zeros(points.shape[:-1], bool)
    for box in boxes:
        result |= ((points >= box[:2]) & (points < box[:2] + box[2:])).all(-1)
    return result


def roughly_centred(
    boxes: Boxes, object_class: ObjectClass, cells: tuple[int, int], random: np.random.Generator
) -> Placements:
    """A window round each box, up to half a cell off its middle."""
    placements = centred(boxes, object_class.usual, cells)
    placements[:, :2] += random.uniform(-0.5, 0.5, (len(boxes), 2)) * STRIDE * placements[:, 2:]
    return placements
