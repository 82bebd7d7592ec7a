"""A target's own Hough votes: equations 3 and 4 of the tracking paper, for each entry and displacement.

Here an entry is one value of one bit of a patch's code, and a displacement is one of a grid of parts of the box.
"""

from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Box, Boxes, Codes, Flags, Indices, Placement, Placements, Scores, Vector
from codebook.detection.descriptor import Window, Windows
from codebook.imaging.boxes import hides, in_front
from codebook.imaging.patches import SIGNS, STRIDE, unpack_signs
from codebook.jit import kernel

ROWS, COLUMNS = 8, 4
# From a box's middle to each part, across and down, in its width and height. Its corners are mostly background.
PARTS = np.array([(x, y) for y in np.linspace(-0.42, 0.42, ROWS) for x in np.linspace(-0.3, 0.3, COLUMNS)])
OFFSETS = np.linspace(-0.27, 0.27, 19)  # of a voting image's cells from its middle, in the box's longer side
UNSEEN = 0.5  # sightings that each part starts with, in which both values of every bit were as likely
RIVALS = 0.5  # the weight of other objects among the votes for anything else; the surroundings have the rest


class Patches(NamedTuple):
    """The patches at the parts of several boxes."""

    signs: Array  # [box, part, bit], from -1 to 1, since a part lies between four patches
    visible: Array  # [box, part]: 1, or 0 where it is hidden or outside the picture
    surroundings: Array  # [box, bit]: the mean sign over its whole window


class OwnImage(NamedTuple):
    """Equation 3 as a voting image."""

    shares: Array  # [row, column], for a box whose middle is there
    grid: Array  # the x of each column, and the y of each row

    def share_at(self, box: Box) -> float:
        column, row = abs(self.grid - (box[:2] + box[2:] / 2)[:, None]).argmin(1)
        return float(self.shares[row, column])


class PatchModel:
    def __init__(self, bits: int) -> None:
        self._own, self._others = np.zeros((2, len(PARTS), bits), np.float32)  # sums of signs, and their mean
        self._sightings = np.zeros(len(PARTS), np.float32)
        # A part's vote is the mean over its bits of equation 4, which is its base plus its signs times their weights.
        self._weights, self._bases = np.zeros_like(self._own), np.full(len(PARTS), 0.5, np.float32)

    def as_patches(self) -> Patches:
        """How it usually looks, as the patches of one box."""
        signs = self._own / np.maximum(self._sightings, 1e-6)[:, None]
        return Patches(signs[None], np.minimum(self._sightings, 1)[None], signs[:1])

    def shares(self, patches: Patches, wanted: Flags) -> Scores:
        """Equation 3 at each wanted box."""
        return patch_shares(self._weights, self._bases, patches.signs, patches.visible, wanted)

    def image(self, window: Window, box: Box, visible: Array) -> OwnImage:
        """Round a box, by the parts of it that are visible."""
        grid = grid_round(box)
        return OwnImage(own_image(self._weights, self._bases, *window, box[2:], visible, grid), grid)

    def learn(self, patches: Patches, own: int, rivals: Array | None, keep: float) -> None:
        """Count the votes of box `own` for the target. `rivals` holds the mean signs of those that surely are not."""
        others = (
            patches.surroundings[own] if rivals is None else RIVALS * rivals + (1 - RIVALS) * patches.surroundings[own]
        )
        count(self._own, self._sightings, patches.signs[own], patches.visible[own], keep)
        self._others += (others - self._others) / max(1.0, float(self._sightings.max()))
        probabilities(self._own, self._sightings, self._others, self._weights, self._bases)


def patches_in(close_ups: Windows, found_in: Indices, boxes: Boxes, others: Boxes, size: tuple[int, int]) -> Patches:
    """`found_in` says which close-up holds each box, and `others` may hide parts of them."""
    signs, surroundings = sample_signs(*close_ups, found_in, boxes)
    return Patches(signs, visible_parts(boxes, others, size), surroundings)


@kernel
def between_cells(position: float, cells: int) -> tuple[int, int, np.float32]:
    """The two cells whose middles a position lies between, and the second's share. Positions are in cells."""
    position = min(max(position - 0.5, 0.0), cells - 1.0)
    return int(position), min(int(position) + 1, cells - 1), np.float32(position - int(position))


@kernel
def add_signs(code: Codes, weight: np.float32, sums: Array) -> None:
    for book in range(len(code)):
        for bit in range(8):
            sums[8 * book + bit] += weight * SIGNS[code[book], bit]


@kernel
def sample_signs(codes: Codes, placements: Placements, found_in: Indices, boxes: Boxes) -> tuple[Array, Array]:
    _, rows, columns, books = codes.shape
    signs = np.zeros((len(boxes), len(PARTS), 8 * books), np.float32)
    surroundings, one = np.zeros((len(boxes), 8 * books), np.float32), np.float32(1)
    for k, (x, y, w, h) in enumerate(boxes):
        window, (window_left, window_top, step) = codes[found_in[k]], placements[found_in[k]]
        for part in range(len(PARTS)):
            left, right, across = between_cells((x + w * (0.5 + PARTS[part, 0]) - window_left) / step / STRIDE, columns)
            top, bottom, down = between_cells((y + h * (0.5 + PARTS[part, 1]) - window_top) / step / STRIDE, rows)
            add_signs(window[top, left], (one - down) * (one - across), signs[k, part])
            add_signs(window[top, right], (one - down) * across, signs[k, part])
            add_signs(window[bottom, left], down * (one - across), signs[k, part])
            add_signs(window[bottom, right], down * across, signs[k, part])
        for row in range(rows):
            for column in range(columns):
                add_signs(window[row, column], np.float32(1 / (rows * columns)), surroundings[k])
    return signs, surroundings


@kernel
def visible_parts(boxes: Boxes, others: Boxes, size: tuple[int, int]) -> Array:
    visible = np.ones((len(boxes), len(PARTS)), np.float32)
    for k, box in enumerate(boxes):
        xs, ys = box[0] + box[2] * (0.5 + PARTS[:, 0]), box[1] + box[3] * (0.5 + PARTS[:, 1])
        for part in range(len(PARTS)):
            if not (0 <= xs[part] < size[0] and 0 <= ys[part] < size[1]):
                visible[k, part] = 0
        for n in range(len(others)):
            if in_front(others[n], box):
                for part in range(len(PARTS)):
                    if hides(others, n, xs[part], ys[part]):
                        visible[k, part] = 0
    return visible


@kernel
def count(own: Array, sightings: Array, signs: Array, visible: Array, keep: float) -> None:
    """Add the visible parts' signs, once their old counts have faded. What is hidden is not forgotten."""
    for part in range(len(own)):
        if visible[part]:
            sightings[part] = np.float32(keep) * sightings[part] + 1
            for bit in range(own.shape[1]):
                own[part, bit] = np.float32(keep) * own[part, bit] + signs[part, bit]


@kernel
def probabilities(own: Array, sightings: Array, others: Array, weights: Array, bases: Array) -> None:
    """Equation 4 for both values of each bit: how often it voted for the target, over how often for anything."""
    one, bits = np.float32(1), own.shape[1]
    for part in range(len(own)):
        total = np.float32(0)
        scale, sure = (
            one / (sightings[part] + np.float32(UNSEEN)),
            sightings[part] / (sightings[part] + np.float32(UNSEEN)),
        )
        for bit in range(bits):
            mine, theirs = own[part, bit] * scale, others[part, bit] * sure  # mean signs
            if_set, if_clear = (one + mine) / (2 * one + mine + theirs), (one - mine) / (2 * one - mine - theirs)
            weights[part, bit] = (if_set - if_clear) / np.float32(2 * bits)
            total += if_set + if_clear
        bases[part] = total / (2 * bits)


@kernel
def dot(weights: Array, signs: Array) -> np.float32:
    total = np.float32(0)
    for bit in range(len(weights)):
        total += weights[bit] * signs[bit]
    return total


@kernel
def patch_shares(weights: Array, bases: Array, signs: Array, visible: Array, wanted: Flags) -> Scores:
    """One half for a box that is not wanted, or of which nothing is seen."""
    shares = np.full(len(signs), 0.5)
    for k in range(len(signs)):
        if wanted[k] and visible[k].any():
            total = 0.0
            for part in range(len(weights)):
                total += visible[k, part] * (bases[part] + dot(weights[part], signs[k, part]))
            shares[k] = total / visible[k].sum()
    return shares


@kernel
def grid_round(box: Box) -> Array:
    offsets = OFFSETS * max(box[2], box[3])
    return np.stack((box[0] + box[2] / 2 + offsets, box[1] + box[3] / 2 + offsets))


@kernel
def own_image(
    weights: Array, bases: Array, codes: Codes, placement: Placement, size: Vector, visible: Array, grid: Array
) -> Array:
    (rows, columns, books), cells, cell = codes.shape, grid.shape[1], STRIDE * placement[2]
    signs, votes = np.empty((rows, columns * 8 * books), np.float32), np.empty((rows, columns), np.float32)
    unpack_signs(codes, signs, 0)
    patches = signs.reshape(rows, columns, -1)
    image, lines = np.zeros((cells, cells)), np.empty((rows, cells), np.float32)
    for part in np.flatnonzero(visible):
        xs = (grid[0] + size[0] * PARTS[part, 0] - placement[0]) / cell
        ys = (grid[1] + size[1] * PARTS[part, 1] - placement[1]) / cell
        first_row, last_row = between_cells(ys[0], rows)[0], between_cells(ys[-1], rows)[1]
        for row in range(first_row, last_row + 1):  # each patch casts one vote for this displacement
            for column in range(columns):
                votes[row, column] = bases[part] + dot(weights[part], patches[row, column])
        for j in range(cells):
            left, right, share = between_cells(xs[j], columns)
            for row in range(first_row, last_row + 1):
                lines[row, j] = (1 - share) * votes[row, left] + share * votes[row, right]
        for i in range(cells):
            top, bottom, share = between_cells(ys[i], rows)
            for j in range(cells):
                image[i, j] += (1 - share) * lines[top, j] + share * lines[bottom, j]
    return image / max(visible.sum(), 1)
