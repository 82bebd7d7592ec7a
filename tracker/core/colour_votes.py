"""A target's own colours. An entry is a colour, and its displacement is one of six bands of the body."""

from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Boxes, Flags, Scores
from codebook.imaging.boxes import hides, in_front
from codebook.imaging.picture import Picture, stored_steps, unturned
from codebook.jit import kernel

BANDS, ROWS, COLUMNS = 6, 4, 6  # a box's bands from head to feet, and the points sampled in each
BAND_WEIGHTS = np.array([0.6, 1.2, 1.2, 1.0, 1.0, 0.6]) / (5.6 * ROWS * COLUMNS)  # of each point; they add up to 1
BAND_WIDTHS = np.array([0.35, 0.7, 0.7, 0.62, 0.55, 0.55])  # the share of the box's width that is sampled
BESIDE = 0.65  # how far from the box's middle the background is sampled, in its widths
# Where a level falls among the colours' steps, which are closest where clothes mostly are: dark and nearly grey.
LUMA = np.interp(np.arange(256), [20, 36, 54, 76, 102, 134, 172, 220], np.arange(8)).clip(0, 6.999)
CHROMA = np.interp(np.arange(256), [104, 121, 128, 135, 152], np.arange(5)).clip(0, 3.999)
COLOURS = 8 * 5 * 5
ENTRIES = BANDS * COLOURS
PRIOR = 0.0028  # votes that every entry starts with, half for the target, as a share of all votes
BACKGROUND_WEIGHT = 0.4  # of the colours beside the target, among the others' votes
TINY = np.float32(1e-12)  # keeps fading counts clear of the denormal numbers, which are slow

EntryVotes = Array  # [box, entry]


class Colours(NamedTuple):
    votes: EntryVotes
    beside: EntryVotes  # of the background next to each box
    visible: Array  # [box]: the share of it that is in the picture, and that no other box hides


class ColourModel:
    def __init__(self) -> None:
        self._counts = np.zeros((2, ENTRIES), np.float32)  # the votes for the target, then for anything else
        self._probabilities = np.full(ENTRIES, 0.5, np.float32)

    @property
    def own_votes(self) -> EntryVotes:
        """All that it has counted for itself, as the votes of one box."""
        return self._counts[:1]

    def shares(self, votes: EntryVotes, wanted: Flags) -> Scores:
        return colour_shares(self._probabilities, votes, wanted)

    def learn(self, colours: Colours, own: int, rivals: Array, keep: float) -> None:
        """Count the votes of box `own` for the target. `rivals` is the sum of those that surely are not its."""
        count(self._counts, colours.votes[own], rivals, colours.beside[own], keep)
        probabilities(self._counts, self._probabilities)


@kernel
def add_colour(picture: Picture, row: int, column: int, weight: float, votes: Array, start: int) -> None:
    """Share a pixel's vote between the eight nearest colours, so that a slight change of light changes little."""
    luma = np.int64(picture.y[row, column])
    u, v = np.int64(picture.u[row // 2, column // 2]), np.int64(picture.v[row // 2, column // 2])
    if picture.full_range:
        luma, u, v = 16 + luma * 219 // 255, 16 + u * 224 // 255, 16 + v * 224 // 255
    a, b, c = LUMA[luma], CHROMA[u], CHROMA[v]
    entry = start + (int(a) * 5 + int(b)) * 5 + int(c)
    a, b, c = a - int(a), b - int(b), c - int(c)
    for i in range(2):
        for j in range(2):
            part = weight * (a if i else 1 - a) * (b if j else 1 - b)
            votes[np.uint64(entry + 25 * i + 5 * j)] += part * (1 - c)
            votes[np.uint64(entry + 25 * i + 5 * j + 1)] += part * c


@kernel
def colour_votes(picture: Picture, boxes: Boxes, others: Boxes, sampled: bool) -> Colours:
    """Sample each box where none of the `others` hides it. Unless `sampled`, only the visible share is found."""
    votes, beside = np.zeros((len(boxes), ENTRIES), np.float32), np.zeros((len(boxes), ENTRIES), np.float32)
    visible, front = np.zeros(len(boxes)), np.empty(len(others), np.int64)
    columns_a_pixel, rows_a_pixel = stored_steps(picture)
    for k, box in enumerate(boxes):
        nearer, inner, outer = 0, votes[k], beside[k]
        for j in range(len(others)):
            if in_front(others[j], box):
                front[nearer], nearer = j, nearer + 1
        for row in range(BANDS * ROWS):
            band, y = row // ROWS, box[1] + box[3] * (0.02 + 0.93 * (row + 0.5) / (BANDS * ROWS))
            for column in range(-1, COLUMNS + 1):  # the first and the last lie beside the box
                within = 0 <= column < COLUMNS
                staggered = BAND_WIDTHS[band] * ((column + 0.25 + row % 2 / 2) / COLUMNS - 0.5)
                x = box[0] + box[2] * (0.5 + (staggered if within else -BESIDE if column < 0 else BESIDE))
                clear = 0 <= x < picture.width and 0 <= y < picture.height
                for j in range(nearer):
                    clear = clear and not hides(others, front[j], x, y)
                if clear and within:
                    visible[k] += BAND_WEIGHTS[band]
                if clear and sampled:
                    stored_x, stored_y = unturned(picture.turns, picture.width, picture.height, x, y)
                    r = min(int(stored_y * rows_a_pixel), picture.stored_height - 1)
                    c = min(int(stored_x * columns_a_pixel), picture.stored_width - 1)
                    if within:
                        add_colour(picture, r, c, BAND_WEIGHTS[band], inner, band * COLOURS)
                    else:
                        add_colour(picture, r, c, 1 / (2 * BANDS * ROWS), outer, 0)
        if sampled:  # the background could be behind any band
            for n in range(COLOURS):
                outer[n] /= BANDS
            for n in range(COLOURS, ENTRIES):
                outer[n] = outer[n - COLOURS]
    return Colours(votes, beside, visible)


@kernel
def count(counts: Array, votes: Array, rivals: Array, beside: Array, keep: float) -> None:
    """Add a box's votes to the target's counts, and the rest to the others', once the old counts have faded."""
    own, others, fade, scale = counts[0], counts[1], np.float32(keep), np.float32(1 / max(rivals.sum(), 1.0))
    for n in range(len(own)):
        own[n] = own[n] * fade + TINY + votes[n]
        others[n] = (
            others[n] * fade + TINY + max(rivals[n], np.float32(0)) * scale + np.float32(BACKGROUND_WEIGHT) * beside[n]
        )


@kernel
def probabilities(counts: Array, out: Array) -> None:
    """Equation 4, with one half for an entry not yet seen.

    Both counts are scaled to a total of one, or a crowd would drown a target's own.
    """
    own, others = counts[0], counts[1]
    own_scale, others_scale = np.float32(1) / (own.sum() + TINY), np.float32(1) / (others.sum() + TINY)
    for n in range(len(out)):
        mine, theirs = own[n] * own_scale, others[n] * others_scale
        out[n] = (mine + np.float32(PRIOR / 2)) / (mine + theirs + np.float32(PRIOR))


@kernel
def colour_shares(probabilities: Array, votes: EntryVotes, wanted: Flags) -> Scores:
    """Equation 3 over equation 2: the share of each wanted box's votes that is for this instance."""
    result = np.zeros(len(votes))
    for k in range(len(votes)):
        if wanted[k]:
            weights, instance, whole = votes[k], np.float32(0), TINY
            for n in range(len(weights)):
                instance += probabilities[n] * weights[n]
                whole += weights[n]
            result[k] = instance / whole
    return result
