"""The particle filter. Lengths are in pixels, and times in seconds.

Each particle stands for a small Gaussian, whose covariance is a share of the whole cloud's. So a few dozen are
enough, even when a target has been hidden and its cloud is wide.
"""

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
def fit(cloud: Cloud, summary: Array, box: Box, variances: Array, height: float, weights: Array) -> None:
    """The density, per square height, that each particle gives to a maximum with this box."""
    shrink = np.sqrt(1 - BLUR)
    across, down = BLUR * summary[0, VARIANCE] + variances[0], BLUR * summary[1, VARIANCE] + variances[1]
    x, y = box[0] + box[2] / 2 - summary[0, MEAN], box[1] + box[3] / 2 - summary[1, MEAN]
    peak = height**2 / (2 * np.pi * np.sqrt(across * down))
    for n in range(COUNT):
        dx, dy = (
            x - shrink * (cloud[0, POSITION, n] - summary[0, MEAN]),
            y - shrink * (cloud[1, POSITION, n] - summary[1, MEAN]),
        )
        weights[n] = (
            peak / (1 + (dx * dx / across + dy * dy / down) / 8) ** 5
        )  # Student's t, whose long tails allow for a box's edge jumping


@kernel
def densities(cloud: Cloud, height: float, boxes: Boxes, variances: Array) -> Array:
    """How well the cloud, and the target's height, predict each maximum."""
    summary, result, weights = moments(cloud), np.zeros(len(boxes)), np.empty(COUNT)
    for k, box in enumerate(boxes):
        dx, dy = box[0] + box[2] / 2 - summary[0, MEAN], box[1] + box[3] / 2 - summary[1, MEAN]
        if (
            dx**2 / (summary[0, VARIANCE] + variances[k, 0]) + dy**2 / (summary[1, VARIANCE] + variances[k, 1])
            < GATE**2
        ):
            fit(cloud, summary, box, variances[k], height, weights)
            spread = SIZE_ERROR**2 + (4 * variances[k, 1] + summary[1, VARIANCE] / 4) / height**2
            result[k] = weights.mean() * np.exp(-(np.log(box[3] / height) ** 2) / (2 * spread))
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
def prior_image(cloud: Cloud, box: Box, offsets: Array) -> Array:
    """How likely the cloud makes it that the target is at this box, moved by each offset down and across."""
    summary, shrink = moments(cloud), np.sqrt(1 - BLUR)
    along = np.empty((2, COUNT, len(offsets)))
    for axis in range(2):
        mean, variance = summary[axis, MEAN], BLUR * summary[axis, VARIANCE] + (0.03 * box[3]) ** 2
        for n in range(COUNT):
            expected = mean + shrink * (cloud[axis, POSITION, n] - mean) - box[axis] - box[2 + axis] / 2
            for k, offset in enumerate(offsets):
                along[axis, n, k] = (1 + (offset - expected) ** 2 / variance / 8) ** -4
    image = np.zeros((len(offsets), len(offsets)))
    for n in range(COUNT):
        for row in range(len(offsets)):
            for column in range(len(offsets)):
                image[row, column] += along[1, n, row] * along[0, n, column]
    return image


@kernel
def resample(cloud: Cloud, height: float, boxes: Boxes, variances: Array, posterior: Array, noise: Noise) -> None:
    """Draw a new cloud, in which each maximum holds its share of the posterior, and the unseen holds the rest."""
    summary, old, weights = moments(cloud), cloud.copy(), np.empty(COUNT)
    shrink, filled, mass = np.sqrt(1 - BLUR), 0, 0.0
    for k in range(len(boxes)):
        mass += posterior[k]
        count = int(mass * COUNT + 0.5) - filled
        if count <= 0:
            continue
        fit(old, summary, boxes[k], variances[k], height, weights)
        step, parent, reached = weights.sum() / count, 0, weights[0]
        for n in range(filled, filled + count):
            while reached < (n - filled + 0.5) * step and parent < COUNT - 1:
                parent += 1
                reached += weights[parent]
            for axis in range(2):  # a Kalman update of the particle's own Gaussian, and one draw from the result
                variance, covariance, velocity_variance = (
                    BLUR * summary[axis, VARIANCE],
                    BLUR * summary[axis, COVARIANCE],
                    BLUR * summary[axis, VELOCITY_VARIANCE],
                )
                position = summary[axis, MEAN] + shrink * (old[axis, POSITION, parent] - summary[axis, MEAN])
                velocity = summary[axis, MEAN_VELOCITY] + shrink * (
                    old[axis, VELOCITY, parent] - summary[axis, MEAN_VELOCITY]
                )
                total = variance + variances[k, axis]
                surprise = (boxes[k, axis] + boxes[k, 2 + axis] / 2 - position) / total
                sign = -1 if n % 2 else 1
                jitter = sign * noise[axis, POSITION, n // 2] * np.sqrt(variance * variances[k, axis] / total)
                rest = (
                    sign
                    * noise[axis, VELOCITY, n // 2]
                    * np.sqrt(max(velocity_variance - covariance**2 / (variance + 1e-12), 0.0))
                )
                cloud[axis, POSITION, n] = position + variance * surprise + jitter
                cloud[axis, VELOCITY, n] = (
                    velocity + covariance * surprise + jitter * covariance / (variance + 1e-12) + rest
                )
        filled += count
    for n in range(filled, COUNT):
        cloud[:, :, n] = old[:, :, (n - filled) * COUNT // (COUNT - filled)]
