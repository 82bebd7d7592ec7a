"""What moved since the last analysed frame: the camera, and things in front of it."""

import numpy as np

from codebook.arrays import Array, Box, Plane, Thumbnail
from codebook.imaging.picture import Picture, stored_steps
from codebook.jit import kernel

CELLS = 7000  # in a thumbnail, whatever the picture's size
CHANGE = 7.0  # grey levels; less is noise
LEAST_SHIFT = 0.2  # cells, for the camera to have turned
WIDESPREAD = 0.15  # the share of cells that change, without any shift, when it moves forward
REACH = 8  # cells that the camera may turn by between two frames


class FrameDifference:
    def __init__(self, width: int, height: int) -> None:
        self.cell = max(2, round((width * height / CELLS) ** 0.5))  # in pixels
        self._shape = max(1, height // self.cell), max(1, width // self.cell)
        self.thumbnail = self.before = np.empty((0, 0), np.float32)  # of this frame, and of the last
        self.moved = np.zeros(self._shape, np.uint8)  # 1 for each cell that changed
        self.shift = np.zeros(2)  # of the whole picture, in pixels
        self.panning = False
        self.relit = False  # the light has changed too much for colours to be compared
        self._light = 0.0, True

    def observe(self, picture: Picture) -> None:
        self.before, self.thumbnail = self.thumbnail, make_thumbnail(picture, self.cell, *self._shape)
        if self.before.size:
            dx, dy, self.panning = compare(self.before, self.thumbnail, self.moved)
            self.shift[:] = dx * self.cell, dy * self.cell
        (was_level, had_colour), self._light = (
            self._light,
            light(self.thumbnail, picture.u, picture.v, picture.stored_width),
        )
        level, has_colour = self._light
        self.relit = bool(self.before.size) and (had_colour != has_colour or not 0.75 < level / was_level < 1.33)

    def share(self, box: Box) -> float:
        """How much of a box has moved, as far as can be told."""
        return 0.0 if self.panning else moved_share(self.moved, box / self.cell)


def make_thumbnail(picture: Picture, cell: int, rows: int, columns: int) -> Thumbnail:
    if picture.turns % 2:
        rows, columns = columns, rows
    stored = shrink(picture, cell, rows, columns)
    return np.ascontiguousarray(np.rot90(stored, -picture.turns)) if picture.turns else stored


@kernel
def shrink(picture: Picture, cell: int, rows: int, columns: int) -> Thumbnail:
    """The mean of four pixels in each cell, as the planes are stored."""
    result, (across, down) = np.empty((rows, columns), np.float32), stored_steps(picture)
    xs, ys = np.empty((columns, 2), np.uint64), np.empty((rows, 2), np.uint64)
    for k, offset in enumerate((cell // 4, 3 * cell // 4)):
        for column in range(columns):
            xs[column, k] = min(int((column * cell + offset) * across), picture.stored_width - 1)
        for row in range(rows):
            ys[row, k] = min(int((row * cell + offset) * down), picture.stored_height - 1)
    for row in range(rows):
        upper, lower, line = picture.y[ys[row, 0]], picture.y[ys[row, 1]], result[row]
        for column in range(columns):
            a, b = xs[column, 0], xs[column, 1]
            line[column] = np.float32(np.int32(upper[a]) + upper[b] + lower[a] + lower[b]) * np.float32(0.25)
    return result


@kernel
def light(thumbnail: Thumbnail, u: Plane, v: Plane, width: int) -> tuple[float, bool]:
    """The mean level, and whether there is any colour, as there is not once a camera switches to night."""
    coloured = False
    for row in range(len(u) // 16, len(u), len(u) // 8 + 1):
        for column in range(width // 32, width // 2, width // 16 + 1):
            coloured |= bool(abs(np.int64(u[row, column]) - 128) + abs(np.int64(v[row, column]) - 128) > 2)
    return float(thumbnail.mean()) + 1, coloured


@kernel
def mismatch(before: Thumbnail, after: Thumbnail, dx: int, dy: int) -> float:
    """The mean difference once `before` is moved. Differences are capped, so that the majority decides."""
    total, count = np.float32(0), 1
    for row in range(REACH + 1, len(after) - REACH - 1, 2):
        new, old = after[row, REACH + 1 : -REACH - 1], before[row - dy, REACH + 1 - dx :]
        for n in range(len(new)):
            difference = abs(new[n] - old[n])
            total += difference if difference < np.float32(20) else np.float32(20)
        count += len(new)
    return float(total / count)


@kernel
def camera_shift(before: Thumbnail, after: Thumbnail) -> tuple[float, float]:
    """The shift that explains most of the picture, to a fraction of a cell."""
    best, x, y = np.inf, 0, 0
    for dy in range(-REACH // 2, REACH // 2 + 1):
        for dx in range(-REACH, REACH + 1):
            cost = mismatch(before, after, dx, dy) + 1e-3 * (abs(dx) + abs(dy))
            if cost < best:
                best, x, y = cost, dx, dy
    left, right = mismatch(before, after, x - 1, y), mismatch(before, after, x + 1, y)
    up, down = mismatch(before, after, x, y - 1), mismatch(before, after, x, y + 1)
    if best > 0.97 * max(left, right, up, down):  # nothing fits, as when the light changes
        return 0.0, 0.0
    across, vertical = max(left, right) - best + 1e-3, max(up, down) - best + 1e-3
    return x + min(0.5, max(-0.5, (left - right) / (2 * across))), y + min(0.5, max(-0.5, (up - down) / (2 * vertical)))


@kernel
def compare(before: Thumbnail, after: Thumbnail, moved: Array) -> tuple[float, float, bool]:
    """Mark the cells that changed. Returns the camera's shift, and whether it moved at all."""
    old, new, marks = before.ravel(), after.ravel(), moved.ravel()
    gain = np.float32(new.sum() / (old.sum() + 1))
    gain = gain if abs(gain - 1) > 0.03 else np.float32(1)
    for n in range(len(new)):
        marks[n] = abs(new[n] - gain * old[n]) > np.float32(CHANGE)
    # People change a part of the picture; a camera that moves changes the edges in nearly every part.
    rows, columns = moved.shape
    textured, shifted, leftmost, rightmost = 0, 0, columns, 0
    for top in range(0, rows - 7, 8):
        for left in range(0, columns - 8, 8):
            edges, changed = 0, 0
            for row in range(top, top + 8, 2):
                for column in range(left, left + 8):
                    if abs(after[row, column + 1] - after[row, column]) > 3 * CHANGE:
                        edges += 1
                        changed += moved[row, column]
            if edges >= 3:
                textured += 1
                if changed > edges / 4:
                    shifted, leftmost, rightmost = shifted + 1, min(leftmost, left), max(rightmost, left + 8)
    # On bare ground, one walker has all the edges that there are, but they lie close together.
    if textured < 6 or shifted < 0.75 * textured or rightmost - leftmost < columns / 3:
        return 0.0, 0.0, False
    dx, dy = camera_shift(before, after)
    return dx, dy, bool(abs(dx) + abs(dy) > LEAST_SHIFT or marks.mean() > WIDESPREAD)


@kernel
def moved_share(moved: Array, box: Box) -> float:
    part = moved[
        max(0, int(box[1])) : max(0, int(box[1] + box[3]) + 1), max(0, int(box[0])) : max(0, int(box[0] + box[2]) + 1)
    ]
    return float(part.sum() / max(part.size, 1))
