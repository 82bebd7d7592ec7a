"""The particle filter. A cloud is [axis, place or velocity, particle], in pixels and seconds.

Each particle stands for a small Gaussian, whose covariance is a share of the whole cloud's. So a few dozen are
enough, even when a target has been hidden and its cloud is wide.
"""

import numpy as np

from codebook.boxes import Array
from codebook.jit import kernel

COUNT = 64
BLUR = 0.5  # the share of the cloud's covariance that lies inside each particle
SLOWING = 3.3  # seconds in which a target that stays hidden is expected to lose its speed
SIZE_ERROR = 0.094  # in the log of its height


def scatter(box: Array, spread: Array, random: np.random.Generator) -> Array:
    """A cloud at rest round a box's middle."""
    half = random.standard_normal((2, 2, COUNT // 2)) * spread[..., None] * box[3]
    cloud = np.concatenate([half, -half], axis=2)
    cloud[:, 0] += (box[:2] + box[2:] / 2)[:, None]
    return cloud


def noise(clouds: int, random: np.random.Generator) -> Array:
    """For each cloud, what `drift` needs and then what `resample` needs."""
    return random.standard_normal((clouds, 2, 2, 2, COUNT // 2))


@kernel
def drift(
    cloud: Array, spread: Array, noise: Array, height: float, elapsed: float, shift: Array, slowing: bool
) -> None:
    """Move each particle at its velocity and with the camera, and let both wander."""
    drag = 1 + slowing * elapsed / SLOWING
    for axis in range(2):
        wander, jerk = spread[axis, 0] * height * np.sqrt(elapsed), spread[axis, 1] * height * np.sqrt(elapsed)
        for n in range(COUNT):
            sign = 1 - 2 * (n % 2)  # noise comes in opposite pairs, so that it leaves the mean alone
            push = sign * noise[axis, 1, n // 2] * jerk
            cloud[axis, 0, n] += (cloud[axis, 1, n] + push / 2) * elapsed + shift[axis]
            cloud[axis, 0, n] += sign * noise[axis, 0, n // 2] * wander
            cloud[axis, 1, n] = (cloud[axis, 1, n] + push) / drag


@kernel
def moments(cloud: Array) -> Array:
    """For each axis: mean place, mean velocity, the place's variance, the covariance, the velocity's variance."""
    result = np.zeros((2, 5))
    for axis in range(2):
        place, velocity = cloud[axis, 0].mean(), cloud[axis, 1].mean()
        result[axis, 0], result[axis, 1] = place, velocity
        for n in range(COUNT):
            a, b = cloud[axis, 0, n] - place, cloud[axis, 1, n] - velocity
            result[axis, 2] += a * a / COUNT
            result[axis, 3] += a * b / COUNT
            result[axis, 4] += b * b / COUNT
    return result


@kernel
def fit(cloud: Array, stats: Array, box: Array, variances: Array, height: float, weights: Array) -> None:
    """The density, per square height, that each particle gives to a maximum with this box."""
    shrink = np.sqrt(1 - BLUR)
    across, down = BLUR * stats[0, 2] + variances[0], BLUR * stats[1, 2] + variances[1]
    x, y = box[0] + box[2] / 2 - stats[0, 0], box[1] + box[3] / 2 - stats[1, 0]
    peak = height**2 / (2 * np.pi * np.sqrt(across * down))
    for n in range(COUNT):
        dx, dy = x - shrink * (cloud[0, 0, n] - stats[0, 0]), y - shrink * (cloud[1, 0, n] - stats[1, 0])
        weights[n] = peak / (1 + (dx * dx / across + dy * dy / down) / 8) ** 5  # Student's t: edges can jump


@kernel
def densities(cloud: Array, height: float, boxes: Array, variances: Array) -> Array:
    """How well the cloud, and the target's height, predict each maximum."""
    stats, result, weights = moments(cloud), np.zeros(len(boxes)), np.empty(COUNT)
    for k, box in enumerate(boxes):
        dx, dy = box[0] + box[2] / 2 - stats[0, 0], box[1] + box[3] / 2 - stats[1, 0]
        if dx**2 / (stats[0, 2] + variances[k, 0]) + dy**2 / (stats[1, 2] + variances[k, 1]) < 36:
            fit(cloud, stats, box, variances[k], height, weights)
            spread = SIZE_ERROR**2 + (4 * variances[k, 1] + stats[1, 2] / 4) / height**2
            result[k] = weights.mean() * np.exp(-(np.log(box[3] / height) ** 2) / (2 * spread))
    return result


@kernel
def resample(cloud: Array, height: float, boxes: Array, variances: Array, posterior: Array, noise: Array) -> None:
    """Draw a new cloud, in which each maximum holds its share of the posterior, and the unseen holds the rest."""
    stats, old, weights = moments(cloud), cloud.copy(), np.empty(COUNT)
    shrink, filled, mass = np.sqrt(1 - BLUR), 0, 0.0
    for k in range(len(boxes)):
        mass += posterior[k]
        count = int(mass * COUNT + 0.5) - filled
        if count <= 0:
            continue
        fit(old, stats, boxes[k], variances[k], height, weights)
        step, parent, reached = weights.sum() / count, 0, weights[0]
        for n in range(filled, filled + count):
            while reached < (n - filled + 0.5) * step and parent < COUNT - 1:
                parent += 1
                reached += weights[parent]
            for axis in range(2):
                value, both, rate = BLUR * stats[axis, 2], BLUR * stats[axis, 3], BLUR * stats[axis, 4]
                place = stats[axis, 0] + shrink * (old[axis, 0, parent] - stats[axis, 0])
                velocity = stats[axis, 1] + shrink * (old[axis, 1, parent] - stats[axis, 1])
                total = value + variances[k, axis]
                surprise = (boxes[k, axis] + boxes[k, 2 + axis] / 2 - place) / total
                sign = 1 - 2 * (n % 2)
                jitter = sign * noise[axis, 0, n // 2] * np.sqrt(value * variances[k, axis] / total)
                rest = sign * noise[axis, 1, n // 2] * np.sqrt(max(rate - both**2 / (value + 1e-12), 0.0))
                cloud[axis, 0, n] = place + value * surprise + jitter
                cloud[axis, 1, n] = velocity + both * surprise + jitter * both / (value + 1e-12) + rest
        filled += count
    for n in range(filled, COUNT):
        cloud[:, :, n] = old[:, :, (n - filled) * COUNT // (COUNT - filled)]
