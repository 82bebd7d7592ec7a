"""Whether a camera still points where its lines and zones were drawn."""

import numpy as np

from codebook.arrays import Array, Thumbnail, Vector
from codebook.jit import kernel
from tracker.core.frame_difference import FrameDifference

BLOCKS = 4  # across and down; each is compared by itself, since objects hide some
MATCHING = 0.55  # the correlation from which a block is where it was
FEWEST_BLOCKS = 5  # that must have detail
NOTHING_IN_PLACE = 0.1
IN_PLACE = 0.5  # the share of matching blocks from which the camera has surely not moved
# In widths of the picture. A camera that is off by less, as in a wind, still counts, with its tracks moved back.
SWAY, LASTING_SWAY = 0.12, 0.05
SWAY_TIME = 1.5  # seconds over which an offset is averaged, to tell whether it lasts
SEARCH_EVERY = 0.5  # seconds between searches for a shift, while none is suspected
CLEAR_PEAK = 9.0  # of the phase correlation, in standard deviations
FADED = 0.3  # of the usual detail
MEMORY = 60.0  # seconds over which the usual view follows the light
ADOPTION = 300.0  # seconds after which a turned camera's new view is taken as its usual one


class Pose:
    """Only evidence of a move counts. A view that has merely changed, as when the lights go out, is still in place."""

    def __init__(self) -> None:
        self.offset = np.zeros(2)  # of the picture from the usual view, in pixels
        self.turned_at: float | None = None
        self.adoptions = 0
        self._usual = np.empty((2, 0, 0), np.float32)
        self._mean_offset = np.zeros(2)
        self._drift = np.zeros(2)  # from frame to frame, added up since the offset was last known
        self._matched = self._time = self._known_at = self._searched_at = 0.0

    @property
    def turned(self) -> bool:
        return self.turned_at is not None

    def observe(self, difference: FrameDifference, time: float) -> None:
        slopes, elapsed, self._time = gradients(difference.thumbnail), time - self._time, time
        was_matched = self._matched
        self._matched = matching_share(self._usual, slopes, MATCHING) if slopes.shape == self._usual.shape else np.nan
        width = difference.cell * slopes.shape[2]
        if np.isnan(self._matched):  # there is no usual view yet, or it is too bare to go by
            self._adopt(slopes)
        elif slopes.mean() < FADED * self._usual.mean():  # nor is a picture that has gone dark or white any guide
            self._known_at = time
        elif (offset := self._locate(slopes, difference)) is not None:
            self.offset, self._drift, self._known_at = offset, np.zeros(2), time
            self._mean_offset += (offset - self._mean_offset) * min(1.0, elapsed / SWAY_TIME)
            lasting = min(np.hypot(*offset), np.hypot(*self._mean_offset)) > LASTING_SWAY * width
            self._set_turned(lasting or np.hypot(*offset) > SWAY * width)
            if not offset.any():
                self._usual += (slopes - self._usual) * min(1.0, elapsed / MEMORY)
        elif not self.turned:
            self._drift += difference.shift
            jumped = was_matched >= IN_PLACE and difference.panning and not difference.relit
            drifted = np.hypot(*(self.offset + self._drift)) > SWAY * width
            self._set_turned(self._matched < NOTHING_IN_PLACE and (jumped or drifted))
            if not self.turned and time - self._known_at > MEMORY / 4:
                self._adopt(slopes)
        if self.turned_at is not None and time - self.turned_at > ADOPTION:
            self._adopt(slopes)
            self.adoptions += 1

    def _locate(self, slopes: Array, difference: FrameDifference) -> Vector | None:
        """The offset, if it can be told."""
        if self._matched >= IN_PLACE and not difference.panning:
            return np.zeros(2)
        if not (difference.panning or self.offset.any()) and self._time - self._searched_at < SEARCH_EVERY:
            return None
        self._searched_at, shift = self._time, best_shift(self._usual, slopes)
        if shift is None:
            return None
        return shift * difference.cell if abs(shift).max() > 0.25 else np.zeros(2)

    def _set_turned(self, turned: bool) -> None:
        if turned != self.turned:
            self.turned_at = self._time if turned else None

    def _adopt(self, slopes: Array) -> None:
        self._usual, self.turned_at, self._known_at = slopes.copy(), None, self._time
        self.offset, self._mean_offset, self._drift = np.zeros((3, 2))


@kernel
def gradients(thumbnail: Thumbnail) -> Array:
    """How steeply the brightness changes across and down, as [axis, row, column]. Light changes this little."""
    result = np.zeros((2, *thumbnail.shape), np.float32)
    for row in range(len(thumbnail) - 1):
        line, below, across, down = thumbnail[row], thumbnail[row + 1], result[0, row], result[1, row]
        for column in range(len(line) - 1):
            across[column] = np.sqrt(abs(line[column + 1] - line[column]))
            down[column] = np.sqrt(abs(below[column] - line[column]))
    return result


@kernel
def correlation(a: Array, b: Array) -> float:
    """Of two blocks; NaN if the first has too little detail to tell."""
    sum_a = sum_b = squares_a = squares_b = products = 0.0
    for row in range(len(a)):
        for column in range(a.shape[1]):
            x, y = a[row, column], b[row, column]
            sum_a, sum_b = sum_a + x, sum_b + y
            squares_a, squares_b, products = squares_a + x * x, squares_b + y * y, products + x * y
    count = max(a.size, 1)
    spread_a, spread_b = squares_a - sum_a * sum_a / count, squares_b - sum_b * sum_b / count
    if spread_a < 0.5 * count:
        return np.nan
    return float((products - sum_a * sum_b / count) / np.sqrt(spread_a * max(spread_b, 1e-6)))


@kernel
def matching_share(usual: Array, slopes: Array, least_likeness: float) -> float:
    """Of the blocks that have detail, the share that are where they were, along whichever axis agrees less.

    NaN if too few have any.
    """
    tall, wide, least = usual.shape[1] // BLOCKS, usual.shape[2] // BLOCKS, np.nan
    for axis in range(2):
        detailed = matching = 0
        for top in range(0, BLOCKS * tall, max(tall, 1)):
            for left in range(0, BLOCKS * wide, max(wide, 1)):
                block = slice(top, top + tall), slice(left, left + wide)
                likeness = correlation(usual[axis][block], slopes[axis][block])
                if not np.isnan(likeness):
                    detailed += 1
                if likeness > least_likeness:
                    matching += 1
        if detailed >= FEWEST_BLOCKS and (np.isnan(least) or matching / detailed < least):
            least = matching / detailed
    return least


def best_shift(usual: Array, slopes: Array) -> Vector | None:
    """By phase correlation, in cells; None if no shift stands out."""
    shape = usual.shape[1:]
    taper = np.outer(*map(np.hanning, shape)) ** 0.5
    old, new = (np.fft.rfft2((each - each.mean((1, 2), keepdims=True)) * taper) for each in (usual, slopes))
    cross = (new * old.conj()).sum(0)
    surface = np.fft.irfft2(cross / (np.sqrt(abs(cross)) + 1e-6), shape)
    if not surface.max() > CLEAR_PEAK * surface.std() > 0:
        return None
    peak = np.array(np.unravel_index(surface.argmax(), shape))
    half = np.array(shape) // 2
    down, across = (peak + half) % shape - half
    # One large object that moves gives a peak too, so most of the view must have moved with it.
    rows, columns = slice(max(0, down), shape[0] + min(0, down)), slice(max(0, across), shape[1] + min(0, across))
    moved = np.roll(usual, (down, across), (1, 2))
    if not matching_share(moved[:, rows, columns].copy(), slopes[:, rows, columns].copy(), MATCHING / 2) >= IN_PLACE:
        return None
    around = np.roll(surface, 1 - peak, (0, 1))[:3, :3].clip(0) ** 2
    fraction = np.array([around.sum(1) @ (-1, 0, 1), around.sum(0) @ (-1, 0, 1)]) / around.sum()
    return np.asarray(np.add((across, down), fraction[::-1]))
