"""The particle filter. Lengths are in pixels, and times in seconds.

Each particle stands for a small Gaussian, whose covariance is a share of the whole cloud's. So a few dozen are
enough, even when a target has been hidden and its cloud is wide.
"""

import math

import numpy as np

from codebook.arrays import Array, Box, Boxes, Vector
from codebook.jit import kernel

COUNT = 64
BLUR = 0.5  # the share of the cloud's covariance that lies inside each particle
SLOWING = 3.3  # seconds in which a target that stays hidden is expected to lose its speed
SIZE_ERROR = 0.094  # in the log of its height
SUDDEN_GROWTH = 0.22  # in the log of its size, as when it sits down or comes wholly into view
GATE = 6.0  # standard deviations, beyond which a detection is not considered

Cloud = Array  # [axis, POSITION or VELOCITY, particle]
Noise = Array  # standard normal draws for one cloud, as [axis, POSITION or VELOCITY, pair of particles]
POSITION, VELOCITY = 0, 1
MEAN, MEAN_VELOCITY, VARIANCE, COVARIANCE, VELOCITY_VARIANCE = range(5)  # what `moments` gives for each axis


def scatter(box: Box, spread: Array, random: np.random.Generator) -> Cloud:
    """A cloud at rest round a box's middle."""
    half = random.standard_normal((2, 2, COUNT // 2)) * spread[..., None] * box[3]
    cloud = np.concatenate([half, -half], axis=2)
    cloud[:, POSITION] += (box[:2] + box[2:] / 2)[:, None]
    return cloud


def draw_noise(clouds: int, random: np.random.Generator) -> Array:
    """The `Noise` for each of so many clouds."""
    return random.standard_normal((clouds, 2, 2, COUNT // 2))


@kernel
def drift(
    cloud: Cloud, spread: Array, noise: Noise, height: float, elapsed: float, shift: Vector, slowing: bool
) -> None:
    """Move each particle at its velocity and with the camera, and let both its position and its velocity wander."""
    drag = 1 + elapsed / SLOWING if slowing else 1.0
    for axis in range(2):
        wander, jerk = (
            spread[axis, POSITION] * height * np.sqrt(elapsed),
            spread[axis, VELOCITY] * height * np.sqrt(elapsed),
        )
        for n in range(COUNT):
            sign = -1 if n % 2 else 1  # noise comes in opposite pairs, so that it leaves the mean alone
            push = sign * noise[axis, VELOCITY, n // 2] * jerk
            cloud[axis, POSITION, n] += (cloud[axis, VELOCITY, n] + push / 2) * elapsed + shift[axis]
            cloud[axis, POSITION, n] += sign * noise[axis, POSITION, n // 2] * wander
            cloud[axis, VELOCITY, n] = (cloud[axis, VELOCITY, n] + push) / drag


@kernel
def moments(cloud: Cloud) -> Array:
    """The cloud's means and covariances, as [axis, moment]."""
    result = np.zeros((2, 5))
    for axis in range(2):
        position, velocity = cloud[axis, POSITION].mean(), cloud[axis, VELOCITY].mean()
        result[axis, MEAN], result[axis, MEAN_VELOCITY] = position, velocity
        for n in range(COUNT):
            a, b = cloud[axis, POSITION, n] - position, cloud[axis, VELOCITY, n] - velocity
            result[axis, VARIANCE] += a * a / COUNT
            result[axis, COVARIANCE] += a * b / COUNT
            result[axis, VELOCITY_VARIANCE] += b * b / COUNT
    return result


@kernel
def fit(means: Cloud, summary: Array, box: Box, variances: Array) -> float:
    """The density that particles with these means give to a maximum with this box.

    It is Student's t, whose long tails allow for a box's edge jumping.
    """
    across, down = BLUR * summary[0, VARIANCE] + variances[0], BLUR * summary[1, VARIANCE] + variances[1]
    total = 0.0
    for n in range(COUNT):
        dx, dy = box[0] + box[2] / 2 - means[0, POSITION, n], box[1] + box[3] / 2 - means[1, POSITION, n]
        total += 1 / (1 + (dx * dx / across + dy * dy / down) / 8) ** 5
    return float(total / COUNT / (2 * np.pi * np.sqrt(across * down)))


@kernel
def densities(cloud: Cloud, height: float, boxes: Boxes, variances: Array) -> Array:
    """How well the cloud, and the target's height, predict each maximum, as a density per square height."""
    summary, result = moments(cloud), np.zeros(len(boxes))
    means = own_gaussians(cloud, summary)
    for k, box in enumerate(boxes):
        dx, dy = box[0] + box[2] / 2 - summary[0, MEAN], box[1] + box[3] / 2 - summary[1, MEAN]
        if (
            dx**2 / (summary[0, VARIANCE] + variances[k, 0]) + dy**2 / (summary[1, VARIANCE] + variances[k, 1])
            < GATE**2
        ):
            by_place = height**2 * fit(means, summary, box, variances[k])
            spread = SIZE_ERROR**2 + (4 * variances[k, 1] + summary[1, VARIANCE] / 4) / height**2
            result[k] = by_place * np.exp(-(np.log(box[3] / height) ** 2) / (2 * spread))
    return result


@kernel
def sudden_densities(expected: Box, spread: Array, boxes: Boxes) -> Array:
    """The same, if the target has suddenly changed its speed or its shape."""
    result, size = np.zeros(len(boxes)), max(expected[3], 0.7 * expected[2])
    for k, box in enumerate(boxes):
        distance = 0.0
        for axis in range(2):
            distance += (
                (box[axis] + box[2 + axis] / 2 - expected[axis] - expected[2 + axis] / 2) / size / spread[axis]
            ) ** 2
        distance += (np.log(box[2] * box[3] / (expected[2] * expected[3])) / 2 / SUDDEN_GROWTH) ** 2
        result[k] = np.exp(-distance / 2) / (2 * np.pi * spread[0] * spread[1]) if distance < 3**2 else 0.0
    return result


@kernel
def box_at(cloud: Cloud, size: Vector) -> Box:
    """The box of this size whose middle is the cloud's."""
    return np.array(
        [cloud[0, POSITION].mean() - size[0] / 2, cloud[1, POSITION].mean() - size[1] / 2, size[0], size[1]]
    )


@kernel
def own_gaussians(cloud: Cloud, summary: Array) -> Cloud:
    """The means of the particles' Gaussians, drawn in so that together they spread as far as the cloud does."""
    means = np.empty_like(cloud)
    for axis in range(2):
        for part, mean in ((POSITION, summary[axis, MEAN]), (VELOCITY, summary[axis, MEAN_VELOCITY])):
            for n in range(COUNT):
                means[axis, part, n] = mean + np.sqrt(1 - BLUR) * (cloud[axis, part, n] - mean)
    return means


@kernel
def marginals(means: Cloud, summary: Array, likelihood: Array, grid: Array) -> Array:
    """Each particle's Gaussian times the likelihood, summed down and across. As [axis, cell, particle]."""
    cells = grid.shape[1]
    priors, sums = np.empty((2, cells, COUNT)), np.zeros((2, cells, COUNT))
    for axis in range(2):
        variance = max(BLUR * summary[axis, VARIANCE], (grid[axis, 1] - grid[axis, 0]) ** 2 / 4)
        for cell in range(cells):
            for n in range(COUNT):  # near enough to a normal density, and quicker; its tails never reach zero
                priors[axis, cell, n] = (1 + (grid[axis, cell] - means[axis, POSITION, n]) ** 2 / variance / 64) ** -32
    for row in range(cells):
        for column in range(cells):
            weight = likelihood[row, column]
            for n in range(COUNT):
                sums[0, column, n] += weight * priors[1, row, n]
            for n in range(COUNT):
                sums[1, row, n] += weight * priors[0, column, n]
    return sums * priors


@kernel
def draw(masses: Array, middles: Array, normal: float) -> float:
    """The point of a histogram that has the same rank as a standard normal draw."""
    left, cell = masses.sum() * (1 + math.erf(normal / math.sqrt(2))) / 2, 0
    while cell < len(masses) - 1 and left > masses[cell]:
        left, cell = left - masses[cell], cell + 1
    return float(middles[cell] + (min(left / masses[cell], 1.0) - 0.5) * (middles[1] - middles[0]))


@kernel
def weigh(cloud: Cloud, likelihood: Array, grid: Array, noise: Noise) -> Cloud:
    """The posterior: a new cloud, drawn from the particles as an image weighs them.

    `likelihood` is [row, column], and `grid` holds the x of each column and the y of each row.
    """
    summary, posterior = moments(cloud), np.empty_like(cloud)
    means = own_gaussians(cloud, summary)
    masses = marginals(means, summary, likelihood, grid)
    reached = np.cumsum(masses[0].sum(0))
    parents = np.searchsorted(reached, (np.arange(COUNT) + 0.5) * reached[-1] / COUNT)  # systematic resampling
    for axis in range(2):
        slope = summary[axis, COVARIANCE] / (summary[axis, VARIANCE] + 1e-12)  # of velocity on position
        unexplained = np.sqrt(BLUR * max(summary[axis, VELOCITY_VARIANCE] - slope * summary[axis, COVARIANCE], 0.0))
        for n, parent in enumerate(parents):
            sign = -1 if n % 2 else 1
            position = draw(masses[axis, :, parent], grid[axis], sign * noise[axis, POSITION, n // 2])
            posterior[axis, POSITION, n], moved = position, position - means[axis, POSITION, parent]
            posterior[axis, VELOCITY, n] = means[axis, VELOCITY, parent] + slope * moved
            posterior[axis, VELOCITY, n] += sign * noise[axis, VELOCITY, n // 2] * unexplained
    return posterior
