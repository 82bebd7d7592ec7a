"""A new target's velocity, by block matching."""

import cv2
import numpy as np
from numpy.testing import assert_allclose

from codebook.imaging.picture import Picture
from tests.references import seeded
from tracker.core.first_velocity import GREATEST_MISMATCH, first_velocity, mismatches
from tracker.core.frame_difference import FrameDifference
from tracker.core.motion_model import DRIVING

BOX = np.array([240.0, 120, 132, 72])


def texture(random, width, height):
    return cv2.resize(random.uniform(30, 220, (height // 12, width // 12)), (width, height))


def measure(random, earlier):
    """The velocity of a patterned thing in `BOX`, which `earlier(scene, thing)` draws a tenth of a second before."""
    scene, thing, difference = texture(random, 640, 360), texture(random, 132, 72), FrameDifference(640, 360)
    before, after = scene.copy(), scene.copy()
    earlier(before, thing)
    after[120:192, 240:372] = thing
    for grey in (before, after):
        difference.observe(Picture.from_bgr(cv2.merge([grey.astype(np.uint8)] * 3)))
    return first_velocity(BOX, difference, np.ones_like(difference.moved), DRIVING, 0.1)


@seeded
def test_a_fast_thing_gets_its_velocity_to_within_a_cell(random):
    across, down = random.integers(20, 75) * random.choice((-1, 1)), random.integers(-40, 40)

    def earlier(scene, thing):
        scene[120 - down : 192 - down, 240 - across : 372 - across] = thing

    assert_allclose(measure(random, earlier), (10 * across, 10 * down), atol=60)


@seeded
def test_what_stands_still_or_comes_from_nowhere_gets_none(random):
    assert measure(random, lambda scene, thing: np.copyto(scene[120:192, 240:372], thing)) is None
    assert measure(random, lambda scene, thing: None) is None


@seeded
def test_mismatches_agree_with_shifting_the_whole_picture(random):
    before, after = random.uniform(0, 90, (2, 20, 30)).astype(np.float32)
    chosen = np.pad(random.random((12, 20)) < 0.5, ((4, 4), (5, 5)))
    expected = [
        [
            abs(after - np.roll(before, (dy, dx), (0, 1))).clip(0, GREATEST_MISMATCH)[chosen].mean()
            for dx in range(-3, 4)
        ]
        for dy in range(-2, 3)
    ]
    assert_allclose(mismatches(before, after, np.argwhere(chosen), 3, 2), expected, rtol=1e-4)
