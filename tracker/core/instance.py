"""Which entries are a target's own: equations 3 and 4 of the tracking paper.

An entry is either one of the codebook's, which know shape, or a colour in one band of the body. The votes that
reached a maximum are kept as one weight for each entry.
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


@kernel
def add_colour(luma: int, u: int, v: int, full_range: bool, weight: float, votes: Array, start: int) -> None:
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
def colour_votes(
    luma: Array, u: Array, v: Array, width: int, height: int, full: bool, boxes: Array, others: Array, size: int
) -> tuple[Array, Array]:
    """The votes of the colours in each box, but for what `others` hide; and the colours just beside it."""
    votes, beside = np.zeros((len(boxes), size), np.float32), np.zeros((len(boxes), COLOURS), np.float32)
    front = np.empty(len(others), np.int64)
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
                clear = 0 <= x < width and 0 <= y < height
                for n in range(count):
                    j = front[n]
                    if abs(x - others[j, 0] - others[j, 2] / 2) < 0.42 * others[j, 2]:
                        clear = clear and y < others[j, 1] + 0.1 * others[j, 3]
                if clear:
                    r, c = int(y), int(x)
                    a, b, d = np.int64(luma[r, c]), np.int64(u[r // 2, c // 2]), np.int64(v[r // 2, c // 2])
                    if within:
                        add_colour(a, b, d, full, BAND_WEIGHTS[band], inner, band * COLOURS)
                    else:
                        add_colour(a, b, d, full, 1 / (2 * BANDS * ROWS), outer, 0)
    return votes, beside


@kernel
def add_shape_votes(codes: Array, places: Array, windows: Array, boxes: Array, share: float, votes: Array) -> Array:
    """Add the entries of the patches in each box, weighing `share` of its colours. Returns how much of each shows."""
    visible = np.empty(len(boxes))
    for k, box in enumerate(boxes):
        n, visible[k] = windows[k], votes[k, :FIRST_SHAPE].sum()
        cell = STRIDE * places[n, 2]
        left, top = int((box[0] - places[n, 0]) / cell + 0.5), int((box[1] - places[n, 1]) / cell + 0.5)
        wide, tall = int(box[2] / cell + 0.5), int(box[3] / cell + 0.5)
        weight = share * visible[k] / max(wide * tall * BOOKS, 1)
        for row in range(max(top, 0), min(top + tall, codes.shape[1])):
            for column in range(max(left, 0), min(left + wide, codes.shape[2])):
                for book in range(BOOKS):
                    votes[k, FIRST_SHAPE + book * ENTRIES + codes[n, row, column, book]] += weight
    return visible


@kernel
def shares(counts: Array, votes: Array, wanted: Array, mode: int, eps: float) -> Array:
    result = np.zeros(len(votes))
    own, other = counts[0], counts[1]
    a, b = np.float32(1 / (own.sum() + 1e-9)), np.float32(1 / (other.sum() + 1e-9))
    e = np.float32(eps)
    for k in range(len(votes)):
        if wanted[k] > 0:
            v, total, mass = votes[k], np.float32(0), np.float32(0)
            if mode == 0:
                for band in range(BANDS + (len(v) > FIRST_SHAPE)):
                    lo, hi = band * COLOURS, SIZE if band == BANDS else (band + 1) * COLOURS
                    vv, oo = v[lo:hi], own[lo:hi]
                    m, t = vv.sum(), np.float32(0)
                    for n in range(len(vv)):
                        t += np.sqrt(vv[n] * oo[n])
                    total += t * np.sqrt(m / (oo.sum() + 1e-9))
                    mass += m
            elif mode == 1:
                for n in range(len(v)):
                    total += v[n] * (own[n] * a + e / np.float32(2)) / (own[n] * a + other[n] * b + e)
                    mass += v[n]
            else:
                for n in range(len(v)):
                    w = np.sqrt(v[n]) if n < FIRST_SHAPE else v[n] * np.float32(16)
                    total += w * (own[n] * a + e / np.float32(2)) / (own[n] * a + other[n] * b + e)
                    mass += w
            result[k] = total / (mass + 1e-9)
    return result


@kernel
def count(counts: Array, own: Array, others: Array, around: Array, keep: float, bg: float) -> None:
    a, b, k = counts[0], counts[1], np.float32(keep)
    scale = np.float32(1 / max(others.sum(), 1.0))
    for n in range(SIZE):
        a[n] = a[n] * k + own[n] + np.float32(1e-12)
        b[n] = b[n] * k + max(others[n], np.float32(0)) * scale + np.float32(1e-12)
    for band in range(BANDS):
        for n in range(COLOURS):
            b[band * COLOURS + n] += around[n] * bg / BANDS
