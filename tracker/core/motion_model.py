"""How freely a class moves. Lengths are in its own heights, and standard deviations are over one second."""

from dataclasses import dataclass

import numpy as np

from codebook.arrays import Array


@dataclass(frozen=True, eq=False)
class MotionModel:
    # For the particles, as [across or down, position or velocity]
    at_birth: Array
    wander: Array
    # For the smoother, each for x, y, width and height
    first_rates: Array  # how fast they may be changing at birth
    value_noise: Array
    rate_noise: Array
    startled: Array  # how far off it may be after a sudden start, stop or turn, across and down, in a tenth of a second
    resizing: Array  # how its width and its height wander
    emerging: float  # seconds that it takes to come wholly out from behind something


WALKING = MotionModel(
    at_birth=np.array([[0.04, 0.77], [0.04, 0.25]]),
    wander=np.array([[0.065, 0.27], [0.065, 0.085]]),
    first_rates=np.array([0.77, 0.25, 0.06, 0.15]),
    value_noise=np.array([0.03, 0.03, 0.09, 0.06]),
    rate_noise=np.array([0.45, 0.144, 0.06, 0.15]),
    startled=np.array([0.2, 0.15]),
    resizing=np.array([0.09, 0.1]),
    emerging=0.45,
)
DRIVING = MotionModel(
    at_birth=np.array([[0.06, 4.0], [0.06, 3.0]]),
    wander=np.array([[0.1, 1.0], [0.1, 0.8]]),
    first_rates=np.array([4.0, 3.0, 0.8, 0.6]),
    value_noise=np.array([0.04, 0.04, 0.15, 0.1]),
    rate_noise=np.array([1.5, 1.2, 0.3, 0.2]),
    startled=np.array([0.6, 0.5]),
    resizing=np.array([0.35, 0.25]),
    emerging=0.0,
)
MOTION_MODELS = {"walking": WALKING, "driving": DRIVING}
