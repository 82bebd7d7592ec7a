"""The class codebook: each entry's votes for where an object is centred, and for its box."""

from typing import NamedTuple

import numpy as np

from codebook.boxes import Array, overlap
from codebook.geometry import BOX_TERMS, BOX_UNIT, ENTRIES, STRIDE
from codebook.jit import kernel

# What each bit of each entry stands for.
SIGNS = np.unpackbits(np.arange(ENTRIES, dtype=np.uint8)[:, None], 1, bitorder="little") * np.float32(2) - 1


class Maxima(NamedTuple):
    """Peaks of voting images."""

    boxes: Array  # in the picture's pixels
    scores: Array  # from 0 to 1
    errors: Array  # how far the box's edges are expected to be off, across and down, in heights
    cells: Array  # window, row, column

    def take(self, chosen: Array) -> "Maxima":
        return Maxima(self.boxes[chosen], self.scores[chosen], self.errors[chosen], self.cells[chosen])

    def best_in_each(self, boxes: Array) -> Array:
        """For the box that each window was cut round, the number of the maximum that bears it out, or -1."""
        return best_matches(self.boxes, self.scores, self.cells, boxes)


class Codebook:
    """Votes are linear in a code's bits, so they fold into one table for each entry.

    `votes` is [row, column, bit] and `box_votes` is [row, column, bit, term], by the voter's place round the centre.
    `biases` holds the score's, then each box term's.
    """

    def __init__(self, votes: Array, box_votes: Array, biases: Array) -> None:
        self.votes, self.box_votes, self.biases = votes, box_votes, biases
        self.reach: tuple[int, int] = votes.shape[:2]
        by_book = votes.reshape(-1, votes.shape[2] // 8, 8)
        self.table = np.ascontiguousarray(np.einsum("pbk,ek->bep", by_book, SIGNS))  # [book, entry, place]
        self._box_rows = np.ascontiguousarray(box_votes.transpose(0, 3, 1, 2)).reshape(len(votes), BOX_TERMS, -1)

    def vote(self, codes: Array) -> Array:
        """The voting image of each window: the log-odds that an object is centred in each cell."""
        return cast_votes(codes, self.table, *self.reach, self.biases[0])

    def maxima(self, codes: Array, places: Array, size: tuple[float, float], floor: float) -> Maxima:
        """The local maxima that score at least `floor`, with the boxes that their voters give."""
        images = self.vote(codes)
        cells = local_maxima(images, floor)
        return Maxima(*vote_boxes(codes, images, cells, self._box_rows, self.biases, places, size), cells)


@kernel
def cast_votes(codes: Array, table: Array, tall: int, wide: int, bias: float) -> Array:
    """Equation 2 of the tracking paper, summed over patches: each entry adds a weight at each of its offsets."""
    count, rows, columns = codes.shape[:3]
    images = np.full((count, rows, columns), bias, np.float32)
    weights = np.empty(tall * wide, np.float32)
    for n in range(count):
        image = images[n]
        for row in range(rows):
            for column in range(columns):
                weights[:] = 0
                for book in range(len(table)):
                    entry = table[book, codes[n, row, column, book]]
                    for place in range(len(weights)):
                        weights[place] += entry[place]
                for y in range(max(0, row - tall // 2), min(rows, row + tall // 2 + 1)):
                    offset = (row - y + tall // 2) * wide + column + wide // 2
                    for x in range(max(0, column - wide // 2), min(columns, column + wide // 2 + 1)):
                        image[y, np.uint64(x)] += weights[np.uint64(offset - x)]
    return images


@kernel
def local_maxima(images: Array, floor: float) -> Array:
    """The cells that score at least `floor` and beat their eight neighbours. Of equals, the first wins."""
    count, rows, columns = images.shape
    cells, found, least = np.empty((images.size, 3), np.int64), 0, np.log(floor / (1 - floor))
    for n in range(count):
        for row in range(rows):
            for column in range(columns):
                value = images[n, row, column]
                best = value >= least
                if best:
                    for y in range(max(0, row - 1), min(rows, row + 2)):
                        for x in range(max(0, column - 1), min(columns, column + 2)):
                            if images[n, y, x] > value or (images[n, y, x] == value and (y, x) < (row, column)):
                                best = False
                if best:
                    cells[found, 0], cells[found, 1], cells[found, 2] = n, row, column
                    found += 1
    return cells[:found]


@kernel
def unpack_signs(codes: Array, signs: Array, margin: int) -> None:
    """Write one window's bits as +1 and -1, leaving `margin` cells on the left of each row."""
    for row in range(len(codes)):
        entries, line = codes[row].ravel(), signs[row, margin * 8 * codes.shape[2] :]
        for n in range(len(entries)):
            for bit in range(8):
                line[8 * n + bit] = SIGNS[entries[n], bit]


@kernel
def add_box_terms(signs: Array, box_rows: Array, row: int, start: int, weight: float, terms: Array) -> None:
    tall, _, length = box_rows.shape
    for y in range(max(0, row - tall // 2), min(len(signs), row + tall // 2 + 1)):
        voters = signs[y, start : start + length]
        for term in range(BOX_TERMS):
            weights, total = box_rows[y - row + tall // 2, term], np.float32(0)
            for n in range(length):
                total += voters[n] * weights[n]
            terms[term] += weight * total


@kernel
def vote_boxes(
    codes: Array, images: Array, cells: Array, box_rows: Array, biases: Array, places: Array, size: tuple[float, float]
) -> tuple[Array, Array, Array]:
    """Each maximum's box, score and errors. The box is a mean over the strong cells round it."""
    rows, columns, bits = images.shape[1], images.shape[2], 8 * codes.shape[3]
    margin = box_rows.shape[2] // bits // 2
    signs, unpacked = np.zeros((rows, (columns + 2 * margin) * bits), np.float32), -1
    boxes, scores, errors = np.empty((len(cells), 4)), np.empty(len(cells)), np.empty((len(cells), 2))
    terms = np.empty(BOX_TERMS)
    for k, (n, row, column) in enumerate(cells):
        if n != unpacked:
            unpack_signs(codes[n], signs, margin)
            unpacked = n
        scores[k] = 1 / (1 + np.exp(-images[n, row, column]))
        terms[:], total = 0, 0.0
        for y in range(max(0, row - 1), min(rows, row + 2)):
            for x in range(max(0, column - 1), min(columns, column + 2)):
                weight = (1 / (1 + np.exp(-images[n, y, x])) / scores[k]) ** 2
                if weight > 0.4:
                    add_box_terms(signs, box_rows, y, x * bits, weight, terms)
                    terms[0] += weight * (x + 0.5) * STRIDE / BOX_UNIT
                    terms[1] += weight * (y + 0.5) * STRIDE / BOX_UNIT
                    total += weight
        for axis in range(2):
            middle = places[n, axis] + (terms[axis] / total + biases[1 + axis]) * BOX_UNIT * places[n, 2]
            side = size[axis] * np.exp(min(1.5, max(-1.5, terms[2 + axis] / total + biases[3 + axis]))) * places[n, 2]
            boxes[k, axis], boxes[k, 2 + axis] = middle - side / 2, side
            errors[k, axis] = np.exp(min(0.0, max(-5.0, terms[4 + axis] / total + biases[5 + axis])))
    return boxes, scores, errors


@kernel
def best_matches(boxes: Array, scores: Array, cells: Array, expected: Array) -> Array:
    chosen, merits = np.full(len(expected), -1), np.zeros(len(expected))
    for k in range(len(boxes)):
        n = cells[k, 0]
        merit = scores[k] * (overlap(boxes[k], expected[n]) - 0.35)
        if merit > merits[n]:
            chosen[n], merits[n] = k, merit
    return chosen
