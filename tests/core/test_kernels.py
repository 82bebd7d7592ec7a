"""Each kernel of the tracker against another library, or against a painted or hand-worked case."""

import cv2
import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from numpy.testing import assert_allclose
from scipy import stats
from scipy.interpolate import RegularGridInterpolator

from codebook.imaging.picture import Picture
from tests.references import iou, middles, seeded, shared, some_boxes, suppress
from tracker.core import association, detections, frame_difference, locating, particles, patch_votes, pose, search
from tracker.core.background import paint
from tracker.core.colour_votes import colour_votes
from tracker.core.glance import alone
from tracker.core.motion_model import WALKING
from tracker.core.scale_prior import BANDS, ScalePrior
from tracker.core.smoother import Smoother
from tracker.core.target import NO_BOXES

pytestmark = seeded


def painted(yuv, turns=0):
    stored = np.rot90(yuv, turns)
    planes = [stored[..., 0].copy(), stored[::2, ::2, 1].copy(), stored[::2, ::2, 2].copy()]
    return Picture.of(planes, *stored.shape[1::-1], turns=turns)


@pytest.mark.parametrize("turns", range(4))
def test_each_band_votes_for_its_own_colour_and_the_background_for_what_is_beside(random, turns):
    """Interpolating any table over the colours gives what the votes do, when they weigh that table."""
    colours, image = random.integers((25, 106, 106), (215, 150, 150), (7, 3)), np.empty((400, 300, 3), np.uint8)
    image[:] = colours[6]
    for band in range(6):
        image[58 + 46 * band : 104 + 46 * band, 100:200] = colours[band]
    found = colour_votes(painted(image, turns), np.array([[100.0, 52, 100, 297]]), NO_BOXES, True)
    steps = [20, 36, 54, 76, 102, 134, 172, 220], *[[104, 121, 128, 135, 152]] * 2
    expected = RegularGridInterpolator(steps, table := random.random((8, 5, 5)))(colours)
    by_band, beside = found.votes[0].reshape(6, -1), found.beside.reshape(6, -1).sum(0)
    assert_allclose([*(by_band @ table.ravel() / by_band.sum(1)), beside @ table.ravel()], expected, rtol=1e-4)
    assert (found.visible[0], by_band.sum()) == pytest.approx((1, 1))


def test_what_is_hidden_or_out_of_the_picture_casts_no_vote(random):
    picture = painted(random.integers(100, 150, (200, 200, 3), np.uint8))
    boxes = np.array([[-20.0, 20, 40, 100], [80, 20, 40, 100], [140, 20, 40, 100]])
    others = np.array([[20.0, 0, 87, 150], [140, 0, 40, 100]])  # the first hides half of one box; the other is behind
    found = colour_votes(picture, boxes, others, True)
    assert_allclose([found.visible, found.votes.sum(1)], [[0.5, 0.5, 1]] * 2, rtol=1e-5)


def test_appearance_and_class_weigh_the_odds_as_worked_by_hand(random):
    scale, ones = random.uniform(0.001, 0.04), np.ones(4)
    odds, shares = scale * ones, np.array([0.6, 0.5, 0.9, 0.0])
    association.weigh_by_appearance(odds, ones, np.array([1, 0.25, 1, 1]), shares, 0.6, 20.0, 0.02)
    assert_allclose(odds / scale, [1, 1 / np.e, 1.4918, 0.02], rtol=1e-4)  # usual, lower, capped bonus, floor
    association.weigh_by_appearance(odds := np.ones(2), ones, ones, np.array([0.6, 0.72]), 0.6, 10.0, 0.0)
    assert odds[0] == pytest.approx(1 / np.e)  # beside a rival, its usual share is no longer enough
    association.weigh_by_class(odds := ones.copy(), np.array([1, 0.5, 1, 0.3]), np.array([1.0, 1, 0, 1]), 8.0, 0.4)
    assert_allclose(odds, [8, 1, 0.08, 0])


def test_close_ups_of_one_object_fuse_by_their_precision_and_others_stay_apart(random):
    x = random.uniform(0, 99)
    boxes = np.array([[x, 0, 40, 100], [x + 5, 0, 40, 100], [x + 9, 0, 40, 100], [x + 60, 0, 40, 100]])
    errors, cells = np.array([[0.02] * 2, [0.04] * 2, [0.02] * 2, [0.02] * 2]), np.array([[0], [1], [0], [1]])
    fused, scores, *_, found_in = detections.fuse(boxes, np.array([0.8, 0.8, 0.5, 0.6]), errors, cells)
    assert_allclose([fused[:, 0] - x, scores, found_in], [[1, 60], [0.8, 0.6], [0, 1]])
    detections.steady_widths(widened := fused.copy(), 0.5)
    assert_allclose(middles(widened), middles(fused))
    assert (widened[:, 2] > 44).all() & (widened[:, 2] < 50).all()


def test_particles_drift_weigh_and_update_as_a_kalman_filter_would(random):
    box, elapsed, variance = np.array([0.0, 0, 40, 100]), 0.2, 60.0
    (wander, jerk), reference = (100 * WALKING.wander[0]) ** 2 * elapsed, KalmanFilter(2, 1)
    reference.x, reference.P, reference.H = np.array([20.0, 0]), np.diag(100 * WALKING.at_birth[0]) ** 2, np.eye(1, 2)
    kick = np.array([elapsed / 2, 1])
    reference.predict(
        np.ones(1),
        np.array([[3.0], [0]]),
        np.array([[1, elapsed], [0, 1]]),
        jerk * np.outer(kick, kick) + np.diag([wander, 0]),
    )
    predicted = reference.x.copy(), reference.P.copy()
    reference.update(33.0, variance)
    before, after, densities = [], [], []
    boxes, variances = np.array([[13.0, 0, 40, 100], [3, 0, 40, 100], [900, 0, 40, 100]]), np.full((3, 2), variance)
    grid = patch_votes.grid_round(boxes[0])
    for drift_noise, resample_noise in particles.draw_noise(400, random).reshape(200, 2, 2, 2, -1):
        cloud = particles.scatter(box, WALKING.at_birth, random)
        particles.drift(cloud, WALKING.wander, drift_noise, 100.0, elapsed, np.array([3.0, 0]), False)
        before.append(cloud[0].copy())
        densities.append(particles.densities(cloud, 100.0, boxes, variances))
        after.append(particles.weigh(cloud, locating.guard(grid, variances[0]), grid, resample_noise)[0])
    for clouds, (mean, covariance) in ((before, predicted), (after, (reference.x, reference.P))):
        assert_allclose(np.hstack(clouds).mean(1), mean, rtol=0.15, atol=0.01)
        assert_allclose(np.hstack(clouds).std(1), np.diag(covariance) ** 0.5, rtol=0.2)
    off, on, far = np.mean(densities, 0)
    normal = stats.norm(predicted[0][0], (predicted[1][0, 0] + variance) ** 0.5)
    assert (off / on, far) == (pytest.approx(normal.pdf(33) / normal.pdf(23), rel=0.05), 0)


def test_the_smoother_finds_a_steady_speed_and_is_steadier_than_its_input(random):
    errors, times = np.full(2, 0.2), np.cumsum(random.uniform(0.05, 0.2, 200))  # it expects a fifth: 4 pixels
    smoother, misses, speeds = Smoother(np.array([0.0, 0, 40, 100]), errors, 0.0, WALKING), [], []
    for time in times:
        smoother.update(np.array([60 * time + random.normal(0, 4), 0, 40, 100]), errors, time)
        misses.append(smoother.box(time)[0] - 60 * time)
        speeds.append(smoother.velocity[0])
    assert (np.std(misses) < 3.4, np.mean(speeds[20:])) == (True, pytest.approx(60, abs=1))
    assert_allclose(smoother.box(time + 0.5) - smoother.box(time), [speeds[-1] / 2, 0, 0, 0], atol=1e-6)


def textured(random):
    return cv2.resize(random.integers(0, 256, (30, 40), np.uint8), (320, 240))


def grey(plane, turns=0):
    return painted(np.dstack([plane, np.full((*plane.shape, 2), 128, np.uint8)]), turns)


@pytest.mark.parametrize("turns", range(4))
def test_a_thumbnail_is_the_upright_picture_shrunk(random, turns):
    plane = cv2.resize(random.integers(0, 256, (4, 5), np.uint8), (320, 240))
    ours = frame_difference.make_thumbnail(grey(plane, turns), 4, 60, 80)
    assert_allclose(ours, cv2.resize(plane, (80, 60), interpolation=cv2.INTER_AREA), atol=5)


def test_an_object_a_pan_and_a_change_of_light_are_told_apart(random):
    def after(change):
        difference = frame_difference.FrameDifference(320, 240)
        for picture in (grey(plane), change):
            difference.observe(picture)
        return difference

    plane, shift = textured(random), np.array([random.integers(4, 20), random.integers(-9, 10)])
    moved = after(grey(cv2.rectangle(plane.copy(), (90, 60, 30, 60), 255, -1)))
    assert (moved.panning, moved.relit, cv2.boundingRect(moved.moved)) == (False, False, (30, 20, 10, 20))
    assert moved.share(np.array([90.0, 60, 58, 58])) == pytest.approx(0.5, abs=0.03)
    panned = after(grey(np.roll(plane, shift, (1, 0))))
    assert (panned.panning, panned.relit, panned.shift.tolist()) == (True, False, pytest.approx(shift, abs=1))
    assert after(grey(plane // 2)).relit
    assert after(painted(np.dstack([plane, plane, plane]))).relit


def test_the_poses_correlation_and_shift_agree_with_numpy_and_opencv(random):
    before, shift = np.float32(textured(random)[::3, ::3]), random.uniform(-9, 9, 2)
    after = cv2.warpAffine(before, np.column_stack([np.eye(2), shift]), before.shape[::-1], borderMode=cv2.BORDER_WRAP)
    old, new = pose.gradients(before), pose.gradients(after)
    assert_allclose(old[0, :-1, :-1] ** 2, abs(np.diff(before))[:-1], atol=1e-3)
    assert pose.correlation(old[0], old[0] + new[0]) == pytest.approx(
        stats.pearsonr(old[0].ravel(), (old[0] + new[0]).ravel())[0], abs=0.01
    )
    assert_allclose(pose.best_shift(old, new), cv2.phaseCorrelate(before, after)[0], atol=0.5)
    new[:, :, :54] = old[:, :, :54]
    assert pose.matching_share(old, new, 0.55) == 0.5 or abs(shift).max() < 2


def test_the_search_wants_tiles_with_motion_that_no_known_box_explains(random):
    moved, cores = np.zeros((40, 80), np.uint8), np.array([[80.0 * n, 0, 79, 159] for n in range(4)])
    row = random.integers(10, 20)
    moved[row : row + 10, 5:10] = moved[row : row + 10, 25:30] = moved[row, 45:51] = 1
    wanted = search.motion_in_tiles(
        moved & ~paint(moved.shape, np.array([[25.0, row, 5, 10]]), 0.1), 4, cores, np.full(4, 160.0)
    )
    assert_allclose(wanted, [1, 0, 0.25, 0])  # much; explained; half of enough; none
    need = np.zeros(4)
    taken = np.concatenate([search.neediest(need, wanted, np.ones(4), 0.5, 0.02, 2) for _ in range(100)])
    assert_allclose(np.bincount(taken), [50, 2, 14, 2], atol=1)
    boxes, known, scores = some_boxes(random, 60), some_boxes(random, 2), random.random(60)
    new = iou(boxes, known).max(1) <= 0.45
    assert_allclose(search.novel(boxes, scores, known), boxes[new][suppress(boxes[new], scores[new], 0.4)])


def test_the_scale_prior_is_a_histogram_and_alone_means_no_neighbour(random):
    boxes, prior = some_boxes(random, 9), ScalePrior()
    prior.learn(boxes, 150, 0.5)
    rows, half_octaves = np.linspace(0, 150, BANDS + 1), 300 / 2 ** (np.arange(16, -1, -1) / 2)
    counts = np.histogram2d(middles(boxes)[:, 1].clip(0), boxes[:, 3], [rows, half_octaves])[0]
    assert_allclose(prior.heights, 0.5 * counts[:, ::-1])
    wide = boxes + boxes[:, 2:3] * (-0.25, 0, 0.5, 0)
    assert alone(boxes, boxes).tolist() == ((shared(wide, wide) > 0).sum(1) == 1).tolist()
