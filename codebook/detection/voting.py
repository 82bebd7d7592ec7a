"""The class codebook: each entry's votes for where an object is centred, and for its box."""

from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Boxes, Codes, Errors, Flags, Indices, Placements, Scores, VoteImages, Weights
from codebook.detection.descriptor import Windows
from codebook.imaging.boxes import iou
from codebook.imaging.patches import BOX_TERMS, BOX_UNIT, SIGNS, STRIDE, unpack_signs
from codebook.jit import kernel


class Maxima(NamedTuple):
    """Peaks of voting images."""

    boxes: Boxes  # in the picture's pixels
    scores: Scores
    errors: Errors
    cells: Indices  # of each: window, row, column

    def take(self, chosen: Flags) -> Maxima:
        return Maxima(self.boxes[chosen], self.scores[chosen], self.errors[chosen], self.cells[chosen])

    def best_in_each(self, boxes: Boxes) -> Indices:
        """For the box that each window was cut round, the number of the maximum that bears it out, or -1."""
        return best_matches(self.boxes, self.scores, self.cells, boxes)


class Codebook:
    """Votes are linear in a code's bits, so they fold into one table for each entry.

    `votes` is [row, column, bit] and `box_votes` is [row, column, bit, term], by the voter's position round the centre.
    `biases` holds the score's, then each box term's.
    """

    def __init__(self, votes: Weights, box_votes: Weights, biases: Weights) -> None:
        self.votes, self.box_votes, self.biases = votes, box_votes, biases
        self.reach: tuple[int, int] = votes.shape[:2]
        by_book = votes[::-1, ::-1].transpose(1, 0, 2).reshape(-1, votes.shape[2] // 8, 8)
        self.table = np.ascontiguousarray(np.einsum("pbk,ek->bep", by_book, SIGNS))  # [book, entry, column and row]
        self._box_rows = np.ascontiguousarray(box_votes.transpose(0, 3, 1, 2)).reshape(len(votes), BOX_TERMS, -1)

    def vote(self, codes: Codes) -> VoteImages:
        """The voting image of each window: the log-odds that an object is centred in each cell."""
        return cast_votes(codes, self.table, *self.reach, self.biases[0])

    def maxima(self, windows: Windows, size: tuple[float, float], floor: float) -> Maxima:
        """The local maxima that score at least `floor`, with the boxes that their voters give."""
        codes, placements = windows
        images = self.vote(codes)
        cells = local_maxima(images, floor)
        return Maxima(*vote_boxes(codes, images, cells, self._box_rows, self.biases, placements, size), cells)


@kernel
def cast_votes(codes: Codes, table: Array, tall: int, wide: int, bias: float) -> VoteImages:
    """Equation 2 of the tracking paper, summed over patches: each entry adds a weight at each of its offsets."""
    count, rows, columns, books = codes.shape
    images = np.full((count, rows, columns), bias, np.float32)
    # One row of patches votes into a strip that is stored by column, where each patch's votes lie in one run.
    strip, length = np.empty((columns + wide - 1) * tall, np.float32), np.uint64(wide * tall)
    for n in range(count):
        for row in range(rows):
            strip[:] = 0
            for column in range(columns):
                start = np.uint64(column * tall)
                for b in range(0, books, 4):
                    p, q = codes[n, row, column, b], codes[n, row, column, b + 1]
                    r, s = codes[n, row, column, b + 2], codes[n, row, column, b + 3]
                    for k in range(length):
                        strip[start + k] += (
                            table[b, p, k] + table[b + 1, q, k] + table[b + 2, r, k] + table[b + 3, s, k]
                        )
            for y in range(max(0, row - tall // 2), min(rows, row + tall // 2 + 1)):
                for x in range(columns):
                    images[n, np.uint64(y), x] += strip[np.uint64((x + wide // 2) * tall + y - row + tall // 2)]
    return images


@kernel
def local_maxima(images: VoteImages, floor: float) -> Indices:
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
    codes: Codes,
    images: VoteImages,
    cells: Indices,
    box_rows: Array,
    biases: Array,
    placements: Placements,
    size: tuple[float, float],
) -> tuple[Boxes, Scores, Errors]:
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
            middle = placements[n, axis] + (terms[axis] / total + biases[1 + axis]) * BOX_UNIT * placements[n, 2]
            side = (
                size[axis] * np.exp(min(1.5, max(-1.5, terms[2 + axis] / total + biases[3 + axis]))) * placements[n, 2]
            )
            boxes[k, axis], boxes[k, 2 + axis] = middle - side / 2, side
            errors[k, axis] = np.exp(min(0.0, max(-5.0, terms[4 + axis] / total + biases[5 + axis])))
    return boxes, scores, errors


@kernel
def best_matches(boxes: Boxes, scores: Scores, cells: Indices, expected: Boxes) -> Indices:
    chosen, merits = np.full(len(expected), -1), np.zeros(len(expected))
    for k in range(len(boxes)):
        n = cells[k, 0]
        merit = scores[k] * (iou(boxes[k], expected[n]) - 0.35)
        if merit > merits[n]:
            chosen[n], merits[n] = k, merit
    return chosen
