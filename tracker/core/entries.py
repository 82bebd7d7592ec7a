"""The votes that reached a maximum, as one weight for each entry.

An entry is either one of the codebook's, which know shape, or a colour in one band of the body.
"""

import numpy as np

from codebook.boxes import Array, shared_area
from codebook.geometry import ENTRIES, STRIDE
from codebook.jit import kernel

BANDS, ROWS, COLUMNS = 6, 4, 6  # a box's bands from head to feet, and the points sampled in each
BAND_WEIGHTS = np.array([0.6, 1.2, 1.2, 1.0, 1.0, 0.6]) / (5.6 * ROWS * COLUMNS)
BAND_WIDTHS = np.array([0.35, 0.7, 0.7, 0.62, 0.55, 0.55])
# Where a level falls among the colours' steps, which are closest where clothes mostly are: dark and nearly grey.
LUMA = np.interp(np.arange(256), [20, 36, 54, 76, 102, 134, 172, 220], np.arange(8)).clip(0, 6.999)
CHROMA = np.interp(np.arange(256), [104, 121, 128, 135, 152], np.arange(5)).clip(0, 3.999)
COLOURS = 8 * 5 * 5
BOOKS = 8  # of the codebook's, whose entries are counted
FIRST_SHAPE = BANDS * COLOURS
SIZE = FIRST_SHAPE + BOOKS * ENTRIES
SHAPE_WEIGHT = 0.14  # of all shape entries together, beside 1 for the colours


@kernel
def add_colour(
    luma: np.int64, u: np.int64, v: np.int64, full_range: bool, weight: float, votes: Array, start: int
) -> None:
    """Share a vote between the eight nearest colours, so that a slight change of light changes little."""
    if full_range:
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
def hidden(others: Array, front: Array, count: int, x: float, y: float) -> bool:
    for n in range(count):
        left, top, width, height = others[front[n], 0], others[front[n], 1], others[front[n], 2], others[front[n], 3]
        if abs(x - left - width / 2) < 0.42 * width and y > top + 0.1 * height:
            return True
    return False


@kernel
def colour_votes(
    luma: Array, u: Array, v: Array, width: int, height: int, full: bool, boxes: Array, others: Array, size: int
) -> tuple[Array, Array, Array]:
    """For each box: its colours' votes among `size` entries, the colours just beside it, and the share of it that
    none of the `others` hides. With a `size` of 0, only that share is found."""
    votes, beside = np.zeros((len(boxes), size), np.float32), np.zeros((len(boxes), FIRST_SHAPE), np.float32)
    visible, front = np.zeros(len(boxes)), np.empty(len(others), np.int64)
    for k, box in enumerate(boxes):
        count, inner, outer = 0, votes[k], beside[k]
        for j in range(len(others)):
            if others[j, 1] + others[j, 3] > box[1] + 1.02 * box[3] and shared_area(others[j], box) > 0:
                front[count], count = j, count + 1
        for row in range(BANDS * ROWS):
            band, y = row // ROWS, box[1] + box[3] * (0.02 + 0.93 * (row + 0.5) / (BANDS * ROWS))
            for column in range(-1, COLUMNS + 1):
                within = 0 <= column < COLUMNS
                across = BAND_WIDTHS[band] * ((column + 0.25 + row % 2 / 2) / COLUMNS - 0.5)
                x = box[0] + box[2] * (0.5 + (across if within else -0.65 if column < 0 else 0.65))
                if not (0 <= x < width and 0 <= y < height) or (count and hidden(others, front, count, x, y)):
                    continue
                visible[k] += within * BAND_WEIGHTS[band]
                r, c = int(y), int(x)
                if size:
                    a, b, d = np.int64(luma[r, c]), np.int64(u[r // 2, c // 2]), np.int64(v[r // 2, c // 2])
                    if within:
                        add_colour(a, b, d, full, BAND_WEIGHTS[band], inner, band * COLOURS)
                    else:
                        add_colour(a, b, d, full, 1 / (2 * BANDS * ROWS), outer, 0)
        for n in range(COLOURS if size else 0):  # the background could be behind any band
            outer[n] /= BANDS
        for n in range(COLOURS, FIRST_SHAPE if size else 0):
            outer[n] = outer[n - COLOURS]
    return votes, beside, visible


@kernel
def add_shape_votes(codes: Array, places: Array, windows: Array, boxes: Array, visible: Array, votes: Array) -> None:
    """Add the codebook's entries that the patches in each box activated."""
    for k, box in enumerate(boxes):
        n = windows[k]
        cell = STRIDE * places[n, 2]
        left, top = int((box[0] - places[n, 0]) / cell + 0.5), int((box[1] - places[n, 1]) / cell + 0.5)
        wide, tall = int(box[2] / cell + 0.5), int(box[3] / cell + 0.5)
        weight = SHAPE_WEIGHT * visible[k] / max(wide * tall * BOOKS, 1)
        for row in range(max(top, 0), min(top + tall, codes.shape[1])):
            for column in range(max(left, 0), min(left + wide, codes.shape[2])):
                for book in range(BOOKS):
                    votes[k, FIRST_SHAPE + book * ENTRIES + codes[n, row, column, book]] += weight
