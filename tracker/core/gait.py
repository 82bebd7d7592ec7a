"""How freely a class moves. Lengths are in its own heights, and spreads are over one second."""

from typing import NamedTuple

import numpy as np

from codebook.boxes import Array, upright
from codebook.model import Subject


class Gait(NamedTuple):
    at_birth: Array  # the particles' spread, as [across or down, place or velocity]
    wander: Array  # and how it grows
    first_rates: Array  # the smoother's doubt at birth about the rates of x, y, width and height
    noise: Array  # the variance by which those four stray, and by which their rates do


WALKING = Gait(
    np.array([[0.04, 0.77], [0.04, 0.25]]),
    np.array([[0.057, 0.18], [0.057, 0.058]]),
    np.array([0.77, 0.25, 0.02, 0.05]),
    np.array([[0.02, 0.02, 0.089, 0.048], [0.45, 0.144, 0.008, 0.025]]) ** 2,
)
DRIVING = Gait(
    np.array([[0.06, 3.0], [0.06, 1.8]]),
    np.array([[0.1, 1.0], [0.1, 0.8]]),
    np.array([3.0, 1.8, 0.4, 0.3]),
    np.array([[0.04, 0.04, 0.15, 0.1], [1.5, 1.2, 0.3, 0.2]]) ** 2,
)


def gait_of(subject: Subject) -> Gait:
    """Anything that is not upright may be a vehicle, which covers several of its heights in a second."""
    return WALKING if upright(subject.size) else DRIVING
