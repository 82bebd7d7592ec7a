"""A track's published box and velocity, from filterpy's g-h filter."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from codebook.boxes import Array
from codebook.jit import kernel
from tracker.core.gait import Gait


def _gh_filter() -> Any:
    """Importing filterpy loads SciPy, at 2 s and 75 MB. The two files that its g-h filter needs use NumPy alone."""
    package = importlib.util.find_spec("filterpy")
    assert package and package.origin

    def load(file: str) -> ModuleType:
        spec = importlib.util.spec_from_file_location(Path(file).stem, Path(str(package.origin)).parent / file)
        assert spec and spec.loader
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module

    helpers = load("common/helpers.py")
    lent = sys.modules.setdefault("filterpy.common", helpers) is helpers
    try:
        return load("gh/gh_filter.py").GHFilter
    finally:
        if lent:
            del sys.modules["filterpy.common"]


GHFilter = _gh_filter()


class Smoother:
    """Filters the box's middle, width and height apart, each with the gains that are least-squares best for it."""

    def __init__(self, box: Array, errors: Array, gait: Gait) -> None:
        self._noise = gait.noise
        self._filter = GHFilter(to_state(box), np.zeros(4), 1.0, 0.0, 0.0)
        self._covariance = np.array([[*errors, *(2 * errors)], np.zeros(4), gait.first_rates]) ** 2

    @property
    def velocity(self) -> Array:
        """Of the box's middle, width and height, in pixels a second."""
        return np.asarray(self._filter.dx)

    def box(self, elapsed: float) -> Array:
        """Where the box should be, so long after the last update."""
        return extrapolate(self._filter.x, self._filter.dx, elapsed)

    def shift(self, offset: Array) -> None:
        self._filter.x[:2] += offset

    def rescale(self, factors: Array) -> None:
        self._filter.x, self._filter.dx = np.array([self._filter.x, self._filter.dx]) * np.tile(factors, 2)

    def update(self, box: Array, errors: Array, elapsed: float) -> None:
        self._filter.dt = elapsed
        self._filter.update(to_state(box), *gains(self._covariance, self._noise, errors, elapsed))


@kernel
def to_state(box: Array) -> Array:
    return np.array([box[0] + box[2] / 2, box[1] + box[3] / 2, box[2], box[3]])


@kernel
def extrapolate(state: Array, change: Array, elapsed: float) -> Array:
    """A size goes on changing for a second at most, and never to less than half."""
    width = max(state[2] + change[2] * min(elapsed, 1.0), state[2] / 2, 1.0)
    height = max(state[3] + change[3] * min(elapsed, 1.0), state[3] / 2, 1.0)
    x, y = state[0] + change[0] * elapsed, state[1] + change[1] * elapsed
    return np.array([x - width / 2, y - height / 2, width, height])


@kernel
def gains(covariance: Array, noise: Array, errors: Array, elapsed: float) -> tuple[Array, Array]:
    """Kalman's gains as g and h. `covariance`, of each value, its rate and the two, is brought up to date."""
    g, h = np.empty(4), np.empty(4)
    for n in range(4):
        value, both, rate = covariance[0, n], covariance[1, n], covariance[2, n]
        wander, jerk = noise[0, n] * elapsed, noise[1, n] * elapsed
        value += elapsed * (2 * both + elapsed * (rate + jerk / 3)) + wander
        both += elapsed * (rate + jerk / 2)
        total = value + (errors[n % 2] * (1 if n < 2 else 2)) ** 2
        g[n], h[n] = value / total, both / total * elapsed
        covariance[0, n], covariance[1, n] = (1 - g[n]) * value, (1 - g[n]) * both
        covariance[2, n] = rate + jerk - both**2 / total
    return g, h
