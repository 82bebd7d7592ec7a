"""Windows: parts of a picture, resampled to the scale at which the model knows its class."""

import numpy as np

from codebook.arrays import Array, Boxes, Pixels, Placements, Plane
from codebook.imaging.boxes import UsualBox, scale_of
from codebook.imaging.patches import CHANNELS, GREY, STRIDE
from codebook.imaging.picture import Picture, stored_steps, unturned
from codebook.jit import kernel

LUMA_SPAN, CHROMA_SPAN = 219, 224  # how many levels video uses, from 16 up
SPARSE = 8  # the step from which most of a row's pixels go unused
CONTRAST = 44.0  # the standard deviation of a levelled window's brightness
NOISE = 7.0  # added to a window's own before it is levelled, so that a blank wall's noise is not blown up
MAX_COLOUR_GAIN = 2.5


def cut(picture: Picture, placements: Placements, cells: tuple[int, int], levelled: bool = False) -> Pixels:
    """Windows of so many rows and columns of cells."""
    pixels = np.full((len(placements), cells[0] * STRIDE // 2, cells[1] * STRIDE // 2, CHANNELS), GREY, np.uint8)
    sample(picture, placements, pixels)
    if levelled:
        level_contrast(picture.width, picture.height, placements, pixels)
    return pixels


@kernel
def centred(boxes: Boxes, usual: UsualBox, cells: tuple[int, int]) -> Placements:
    """Windows that have each box in the middle, at the scale where it has the usual size."""
    placements = np.empty((len(boxes), 3))
    for n, box in enumerate(boxes):
        step = scale_of(box, usual)
        placements[n, 0] = box[0] + (box[2] - cells[1] * STRIDE * step) / 2
        placements[n, 1] = box[1] + (box[3] - cells[0] * STRIDE * step) / 2
        placements[n, 2] = step
    return placements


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
    plane: Plane, size: tuple[int, int], corner: tuple[float, float], steps: tuple[float, float], span: int, out: Plane
) -> None:
    """Fill `out` from a plane. A `span` other than 0 narrows full-range levels to so many, from 16 up."""
    across, first, last = taps(corner[0], steps[0], out.shape[1], size[0])
    down, above, below = taps(corner[1], steps[1], out.shape[0], size[1])
    out[:] = GREY
    if first >= last:
        return
    start, stop = across[first, 0], across[last - 1, 1] + 1
    blend = np.empty(stop, np.uint16)
    across = across[first:last]
    for row in range(above, below):
        upper, lower, share = plane[down[row, 0]], plane[down[row, 1]], np.uint16(down[row, 2])
        line = out[row, first:last]
        if min(steps) < SPARSE:  # blending whole rows first is vectorised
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
def turned(plane: Plane, turns: int) -> Plane:
    """By so many clockwise quarter turns."""
    if turns == 0:
        return plane
    if turns == 1:
        return plane[::-1].T.copy()
    if turns == 2:
        return plane[::-1, ::-1].copy()
    return plane[:, ::-1].T.copy()


@kernel
def pack(luma: Plane, u: Plane, v: Plane, window: Pixels) -> None:
    for row in range(len(window)):
        line, even, odd, us, vs = window[row], luma[2 * row], luma[2 * row + 1], u[row], v[row]
        for c in range(len(line)):
            line[c, 0], line[c, 1] = even[2 * c], even[2 * c + 1]
            line[c, 2], line[c, 3] = odd[2 * c], odd[2 * c + 1]
            line[c, 4], line[c, 5] = us[c], vs[c]


@kernel
def sample(picture: Picture, placements: Placements, pixels: Pixels) -> None:
    """Each window is cut as the planes are stored, and only then turned."""
    turns, (rows, columns) = picture.turns, pixels.shape[1:3]
    tall, wide = (columns, rows) if turns % 2 else (rows, columns)
    luma = np.empty((2 * tall, 2 * wide), np.uint8)
    u, v = np.empty((tall, wide), np.uint8), np.empty((tall, wide), np.uint8)
    size = picture.stored_width, picture.stored_height
    half_size = (size[0] + 1) // 2, (size[1] + 1) // 2
    luma_span, chroma_span = (LUMA_SPAN, CHROMA_SPAN) if picture.full_range else (0, 0)
    across, down = stored_steps(picture)
    for n, (left, top, step) in enumerate(placements):
        x0, y0 = unturned(turns, picture.width, picture.height, left, top)
        x1, y1 = unturned(turns, picture.width, picture.height, left + 2 * columns * step, top + 2 * rows * step)
        x, y, steps = min(x0, x1) * across, min(y0, y1) * down, (step * across, step * down)
        sample_plane(picture.y, size, (x, y), steps, luma_span, luma)
        sample_plane(picture.u, half_size, (x / 2, y / 2), steps, chroma_span, u)
        sample_plane(picture.v, half_size, (x / 2, y / 2), steps, chroma_span, v)
        pack(turned(luma, turns), turned(u, turns), turned(v, turns), pixels[n])


@kernel
def level_contrast(width: int, height: int, placements: Placements, pixels: Pixels) -> None:
    """Give each window the same mean brightness and about the same contrast, so that dark and haze change little.

    What lies outside the picture is not measured, and stays grey.
    """
    luma_table, chroma_table = np.empty(256, np.uint8), np.empty(256, np.uint8)
    for n, (left, top, step) in enumerate(placements):
        # Each packed pixel is two of the window's wide and tall.
        first_column, first_row = int(np.ceil(max(0.0, -left / step / 2))), int(np.ceil(max(0.0, -top / step / 2)))
        last_column = min(pixels.shape[2], int((width - left) / step / 2))
        last_row = min(pixels.shape[1], int((height - top) / step / 2))
        total, squares, count = 0.0, 0.0, 1e-9
        for row in range(first_row, last_row, 2):
            for column in range(first_column, last_column):
                luma = float(pixels[n, row, column, 0])
                total += luma
                squares += luma * luma
                count += 1
        mean = total / count
        gain = CONTRAST / (np.sqrt(max(0.0, squares / count - mean * mean)) + NOISE)
        for level in range(256):
            luma_table[level] = min(255.0, max(0.0, GREY + 0.5 + gain * (level - mean)))
            chroma_table[level] = min(255.0, max(0.0, GREY + 0.5 + min(gain, MAX_COLOUR_GAIN) * (level - GREY)))
        for row in range(pixels.shape[1]):
            line = pixels[n, row]
            for column in range(pixels.shape[2]):
                if first_row <= row < last_row and first_column <= column < last_column:
                    for channel in range(4):
                        line[column, channel] = luma_table[line[column, channel]]
                    line[column, 4], line[column, 5] = chroma_table[line[column, 4]], chroma_table[line[column, 5]]
                else:
                    for channel in range(6):
                        line[column, channel] = GREY
