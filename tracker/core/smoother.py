"""A track's published box and velocity, from a constant-velocity Kalman filter."""

from functools import lru_cache

import numpy as np
from filterpy.common import Q_continuous_white_noise
from filterpy.kalman import predict, update

from codebook.arrays import Array, Box, Errors, Vector
from codebook.jit import kernel
from tracker.core.motion_model import MotionModel

MEASURED = np.eye(4, 8)  # a detection gives the four values, and not their rates
DOUBT = 0.1  # in heights
GROWING_TIME = 1.0  # seconds for which a size is taken to go on changing
MOVING_TIME = 2.0  # and a place, so that the box of what a user chose does not sail away once that is lost


@lru_cache(64)
def dynamics(elapsed: float, model: MotionModel) -> tuple[Array, Array]:
    """The transition matrix and the process noise."""
    transition = np.eye(8) + elapsed * np.eye(8, k=4)
    noise = np.kron(Q_continuous_white_noise(2, elapsed), np.diag(model.rate_noise**2))
    noise[:4, :4] += elapsed * np.diag(model.value_noise**2)
    return transition, noise


class Smoother:
    """The state is the box's middle, width and height, and then their rates, in pixels.

    Every variance is in the target's own heights. That changes none of the filter's gains, which are ratios.
    """

    def __init__(self, box: Box, errors: Errors, time: float, model: MotionModel) -> None:
        self._model, self._time = model, time
        self._state = np.concatenate([measurement(box), np.zeros(4)])
        self._covariance = np.zeros((8, 8))
        self._covariance[:4, :4], self._covariance[4:, 4:] = measurement_noise(errors), np.diag(model.first_rates**2)

    @property
    def velocity(self) -> Array:
        """Of the box's middle, width and height, in pixels a second."""
        return self._state[4:]

    def box(self, time: float) -> Box:
        """Where the box should be, at a time not before the last update."""
        return extrapolate(self._state, time - self._time)

    def shift(self, offset: Vector) -> None:
        self._state[:2] += offset

    def launch(self, velocity: Vector, spread: Vector) -> None:
        """Start with this velocity of the middle, and its standard deviations."""
        self._state[4:6], self._covariance[4:6, 4:6] = velocity, np.diag(spread**2)

    def doubt(self) -> None:
        """Let the next box count for much more than the course so far."""
        self._covariance += np.diag(np.concatenate([np.full(4, DOUBT), self._model.first_rates]) ** 2)

    def rescale(self, factors: Vector) -> None:
        self._state *= np.tile(factors, 4)

    def update(self, box: Box, errors: Errors, time: float) -> None:
        elapsed, self._time = time - self._time, time
        prior = predict(self._state, self._covariance, *dynamics(round(elapsed, 3), self._model))
        self._state, self._covariance = update(*prior, measurement(box), measurement_noise(errors), MEASURED)


@kernel
def measurement(box: Box) -> Array:
    return np.array([box[0] + box[2] / 2, box[1] + box[3] / 2, box[2], box[3]])


@kernel
def measurement_noise(errors: Errors) -> Array:
    """A width or a height has two edges, and so twice the error. The particles have already steadied the middle."""
    return np.diag(np.array([errors[0] / 5, errors[1] / 5, 2 * errors[0], 2 * errors[1]]) ** 2)


@kernel
def extrapolate(state: Array, elapsed: float) -> Box:
    """A size never shrinks to less than half."""
    x, y, width, height, across, down, widening, growth = state
    width = max(width + widening * min(elapsed, GROWING_TIME), width / 2, 1.0)
    height = max(height + growth * min(elapsed, GROWING_TIME), height / 2, 1.0)
    moving = min(elapsed, MOVING_TIME)
    return np.array([x + across * moving - width / 2, y + down * moving - height / 2, width, height])
