"""Windows: parts of a picture, resampled to the scale at which the model knows its class."""

from typing import NamedTuple

import numpy as np

from codebook.boxes import Array, scale_of
from codebook.geometry import CHANNELS, GREY, STRIDE
from codebook.jit import kernel
from codebook.picture import Picture


class Windows(NamedTuple):
    places: Array  # for each: left, top, and how many of the picture's pixels one of its own spans
    pixels: Array  # [window, row / 2, column / 2, channel]


def cut(picture: Picture, places: Array, cells: tuple[int, int]) -> Windows:
    """Windows of so many rows and columns of cells."""
    pixels = np.full((len(places), cells[0] * STRIDE // 2, cells[1] * STRIDE // 2, CHANNELS), GREY, np.uint8)
    sample(*picture, places, pixels)
    return Windows(places, pixels)


@kernel
def centred(boxes: Array, size: tuple[float, float], cells: tuple[int, int]) -> Array:
    """The places of windows that have each box in the middle, at the scale where it is about `size`."""
    places = np.empty((len(boxes), 3))
    for n, box in enumerate(boxes):
        step = scale_of(box, size)
        places[n, 0] = box[0] + (box[2] - cells[1] * STRIDE * step) / 2
        places[n, 1] = box[1] + (box[3] - cells[0] * STRIDE * step) / 2
        places[n, 2] = step
    return places


@kernel
def taps(start: float, step: float, count: int, size: int) -> tuple[Array, int, int]:
    """For each sample along an axis, two pixels and the second's weight in 256; and the samples that are inside.

    Up to a step of 2 this is linear interpolation. Beyond, the two pixels move apart, which keeps aliasing down.
    """
    table = np.zeros((count, 3), np.uint32)
    first, last = count, 0
    for n in range(count):
        middle = start + (n + 0.5) * step
        if 0 <= middle < size:
            first, last = min(first, n), n + 1
            if step <= 2:
                low = np.floor(middle - 0.5)
                high, weight = low + 1, (middle - 0.5 - low) * 256
            else:
                low, high, weight = middle - step / 4, middle + step / 4, 128.0
            table[n, 0], table[n, 1], table[n, 2] = int(max(low, 0)), int(min(high, size - 1)), int(weight + 0.5)
    return table, first, last


@kernel
def sample_plane(
    plane: Array, width: int, height: int, left: float, top: float, step: float, span: int, out: Array
) -> None:
    """Fill `out` from a plane. A `span` other than 0 narrows full-range levels to so many, from 16 up."""
    across, first, last = taps(left, step, out.shape[1], width)
    down, above, below = taps(top, step, out.shape[0], height)
    out[:] = GREY
    if first >= last:
        return
    start, stop = across[first, 0], across[last - 1, 1] + 1
    blend = np.empty(stop, np.uint16)
    across = across[first:last]
    for row in range(above, below):
        upper, lower, share = plane[down[row, 0]], plane[down[row, 1]], np.uint16(down[row, 2])
        line = out[row, first:last]
        if step < 8:  # blending whole rows is vectorised, and pays until most of a row goes unused
            ups, lows, mixed, rest = upper[start:stop], lower[start:stop], blend[start:], np.uint16(256 - share)
            for n in range(len(mixed)):
                mixed[n] = np.uint16(ups[n] * rest) + np.uint16(lows[n] * share)
            for n in range(len(line)):
                weight = np.int64(across[n, 2])
                line[n] = (blend[across[n, 0]] * (256 - weight) + blend[across[n, 1]] * weight + 32768) >> 16
        else:
            for n in range(len(line)):
                a, b = across[n, 0], across[n, 1]
                line[n] = (np.int64(upper[a]) + upper[b] + lower[a] + lower[b] + 2) >> 2
        if span:
            for n in range(len(line)):
                line[n] = 16 + ((np.int32(line[n]) * span * 257 + 32768) >> 16)


@kernel
def sample(y: Array, u: Array, v: Array, width: int, height: int, full: bool, places: Array, pixels: Array) -> None:
    rows, columns = pixels.shape[1:3]
    luma, chroma = np.empty((2 * rows, 2 * columns), np.uint8), np.empty((2, rows, columns), np.uint8)
    for n, (left, top, step) in enumerate(places):
        sample_plane(y, width, height, left, top, step, 219 * full, luma)
        sample_plane(u, (width + 1) // 2, (height + 1) // 2, left / 2, top / 2, step, 224 * full, chroma[0])
        sample_plane(v, (width + 1) // 2, (height + 1) // 2, left / 2, top / 2, step, 224 * full, chroma[1])
        for row in range(rows):
            line, even, odd, us, vs = pixels[n, row], luma[2 * row], luma[2 * row + 1], chroma[0, row], chroma[1, row]
            for c in range(columns):
                line[c, 0], line[c, 1], line[c, 2], line[c, 3] = (
                    even[2 * c],
                    even[2 * c + 1],
                    odd[2 * c],
                    odd[2 * c + 1],
                )
                line[c, 4], line[c, 5] = us[c], vs[c]
