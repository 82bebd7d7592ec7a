"""The background of a scene, and the search of what stands out from it."""

import cv2
import numpy as np
from numpy.testing import assert_allclose

from codebook.imaging.picture import Picture
from tests.references import iou, seeded
from tracker.core.background import Background, paint
from tracker.core.blob_search import FIRST_WAIT, LONGEST_WAIT, take_turns
from tracker.core.frame_difference import FrameDifference
from tracker.core.target import NO_BOXES

BOX = np.array([200.0, 100, 60, 120])


def watch(seconds, change, known=NO_BOXES, first=lambda scene: scene, known_first=NO_BOXES):
    """The blobs after three seconds of a noisy scene, and so many more of it as `change` leaves it."""
    random, difference, background = np.random.default_rng(0), FrameDifference(640, 360), Background()
    scene = cv2.resize(random.uniform(60, 120, (9, 16)), (640, 360))
    noise = random.normal(0, 3, (7, *scene.shape))
    for n in range(30 + round(10 * seconds)):
        grey = (first if n < 30 else change)(scene.copy()) + noise[n % 7]
        difference.observe(Picture.from_bgr(cv2.merge([grey.astype(np.uint8)] * 3)))
        background.observe(difference, known_first if n < 30 else known, 0.1)
    return background.blobs(NO_BOXES)


def with_object(scene):
    scene[100:220, 200:260] = 170
    return scene


def test_what_arrives_stands_out_at_its_own_size_while_it_stands_still():
    blobs = watch(2, with_object)
    assert iou(blobs, BOX[None]).item() > 0.75


def test_noise_and_a_change_of_gain_do_not_stand_out():
    assert not len(watch(0.2, lambda scene: 1.1 * scene))


def test_what_stays_becomes_background_unless_it_is_tracked():
    assert not len(watch(50, with_object))
    assert iou(watch(50, with_object, BOX[None]), BOX[None]).item() > 0.75


def test_somebody_tracked_from_the_first_frame_leaves_no_ghost():
    assert len(watch(1, lambda scene: scene, first=with_object))
    assert not len(watch(1, lambda scene: scene, first=with_object, known_first=BOX[None]))


@seeded
def test_painting_agrees_with_opencv(random):
    boxes, canvas = np.hstack([random.uniform(0, 40, (4, 2)), random.uniform(2, 20, (4, 2))]), np.zeros((40, 50), "u1")
    for x, y, w, h in boxes:
        cv2.rectangle(canvas, (int(x), int(y)), (int(x + w), int(y + h)), 1, cv2.FILLED)
    assert_allclose(paint(canvas.shape, boxes, 0.0), canvas)


def test_a_blob_that_is_never_explained_gets_ever_fewer_looks_and_a_new_one_goes_first():
    tree, walker = [2.0, 2, 8, 8], [14.0, 2, 3, 6]
    looks, since, times = np.zeros((12, 20), np.float32), np.full((12, 20), LONGEST_WAIT, np.float32), []
    faint = np.zeros((12, 20), np.uint8)
    for n in range(300):
        since += 0.1
        if len(take_turns(np.array([tree]), faint, looks, since, 1)):
            times.append(n / 10)
    assert_allclose(np.diff(times)[[0, -1]], [FIRST_WAIT, LONGEST_WAIT], atol=0.11)
    since += LONGEST_WAIT
    assert take_turns(np.array([tree, walker]), faint, looks, since, 2).tolist() == [1, 0]


def test_a_striking_blob_gets_a_look_at_once_where_faint_ones_have_worn_the_search_out():
    leaves, car = [0.0, 0, 9, 9], [12.0, 2, 7, 5]
    looks, since, striking = np.full((12, 20), 20, "f4"), np.full((12, 20), FIRST_WAIT, "f4"), np.zeros((12, 20), "u1")
    assert not len(take_turns(np.array([leaves, car]), striking, looks, since, 1))
    striking[3:6, 13:18], since[:, :10] = 1, LONGEST_WAIT
    assert take_turns(np.array([leaves, car]), striking, looks, since, 1).tolist() == [1]
