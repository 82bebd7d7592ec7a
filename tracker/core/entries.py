"""The votes that reached a maximum, as one weight for each entry.

An entry is either one of the codebook's, which know shape, or a colour in one band of the body.
"""

from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Boxes, Codes, Indices, Placements
from codebook.imaging.boxes import hides, in_front
from codebook.imaging.patches import ENTRIES, STRIDE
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
BOOKS = 8  # of the codebook's, whose entries are counted
COLOUR_ENTRIES = BANDS * COLOURS  # these come first
ALL_ENTRIES = COLOUR_ENTRIES + BOOKS * ENTRIES
SHAPE_WEIGHT = 0.14  # of all shape entries together, beside 1 for the colours

EntryVotes = Array  # [box, entry]


class Colours(NamedTuple):
    votes: EntryVotes
    beside: EntryVotes  # of the background next to each box
    visible: Array  # [box]: the share of it that is in the picture, and that no other box hides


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
def colour_votes(picture: Picture, boxes: Boxes, others: Boxes, entries: int) -> Colours:
    """Sample each box where none of the `others` hides it. With no `entries`, only the visible share is found."""
    votes, beside = np.zeros((len(boxes), entries), np.float32), np.zeros((len(boxes), COLOUR_ENTRIES), np.float32)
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
                if clear and entries:
                    stored_x, stored_y = unturned(picture.turns, picture.width, picture.height, x, y)
                    r = min(int(stored_y * rows_a_pixel), picture.stored_height - 1)
                    c = min(int(stored_x * columns_a_pixel), picture.stored_width - 1)
                    if within:
                        add_colour(picture, r, c, BAND_WEIGHTS[band], inner, band * COLOURS)
                    else:
                        add_colour(picture, r, c, 1 / (2 * BANDS * ROWS), outer, 0)
        if entries:  # the background could be behind any band
            for n in range(COLOURS):
                outer[n] /= BANDS
            for n in range(COLOURS, COLOUR_ENTRIES):
                outer[n] = outer[n - COLOURS]
    return Colours(votes, beside, visible)


@kernel
def add_shape_votes(
    codes: Codes, placements: Placements, windows: Indices, boxes: Boxes, visible: Array, votes: EntryVotes
) -> None:
    """Add the codebook's entries that the patches in each box activated. `windows` says which one holds each box."""
    for k, box in enumerate(boxes):
        n = windows[k]
        cell = STRIDE * placements[n, 2]
        left, top = int((box[0] - placements[n, 0]) / cell + 0.5), int((box[1] - placements[n, 1]) / cell + 0.5)
        wide, tall = int(box[2] / cell + 0.5), int(box[3] / cell + 0.5)
        weight = SHAPE_WEIGHT * visible[k] / max(wide * tall * BOOKS, 1)
        for row in range(max(top, 0), min(top + tall, codes.shape[1])):
            for column in range(max(left, 0), min(left + wide, codes.shape[2])):
                for book in range(BOOKS):
                    votes[k, COLOUR_ENTRIES + book * ENTRIES + codes[n, row, column, book]] += weight
