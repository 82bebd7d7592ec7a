"""Each kernel of `tracker` against a plain NumPy twin, on seeded input."""

import cv2
import numpy as np
from filterpy.kalman import KalmanFilter
from numpy.testing import assert_allclose

from tests.twins import iou, middles, seeded, shared, some_boxes, suppress
from tracker.core import entries, flock, instance, motion, particles, scene, search, sightings, smoother, target
from tracker.core.gait import WALKING
from tracker.events import geometry

pytestmark = seeded


def test_colour_and_shape_votes(random):
    y, u, v = (random.integers(90, 160, shape, np.uint8) for shape in ((120, 120), (60, 60), (60, 60)))
    boxes, e = some_boxes(random, 6, 60), entries
    votes, beside, visible = e.colour_votes(y, u, v, 120, 120, False, boxes, boxes, e.SIZE)
    rows, columns = np.indices((24, 8))
    bands, inner = rows // 4, (columns > 0) & (columns < 7)
    across = np.where(
        inner, e.BAND_WIDTHS[bands] * ((columns - 0.75 + rows % 2 / 2) / 6 - 0.5), np.sign(columns - 1) * 0.65
    )
    for k, (left, top, w, h) in enumerate(boxes):
        xs, ys = left + w * (0.5 + across), top + h * (0.02 + 0.93 * (rows + 0.5) / 24)
        clear = (xs >= 0) & (ys >= 0) & (xs < 120) & (ys < 120)
        for a, b, c, d in boxes[(boxes[:, 1] + boxes[:, 3] > top + 1.02 * h) & (shared(boxes[[k]], boxes)[0] > 0)]:
            clear &= (abs(xs - a - c / 2) >= 0.42 * c) | (ys <= b + 0.1 * d)
        r, c = ys.astype(int).clip(0, 119), xs.astype(int).clip(0, 119)
        levels = (e.LUMA[y[r, c]], 8), (e.CHROMA[u[r // 2, c // 2]], 5), (e.CHROMA[v[r // 2, c // 2]], 5)
        colours = np.einsum(
            "rca,rcb,rcd->rcabd", *((1 - abs(at[..., None] - np.arange(n))).clip(0) for at, n in levels)
        )
        weights = e.BAND_WEIGHTS[bands] * (clear & inner)
        assert_allclose(
            votes[k, : e.FIRST_SHAPE],
            (colours * weights[..., None, None, None]).reshape(6, 32, 200).sum(1).ravel(),
            atol=1e-6,
        )
        assert_allclose(beside[k], np.tile(colours[clear & ~inner].sum(0).ravel() / 48 / 6, 6), atol=1e-6)
        assert_allclose(visible[k], weights.sum())

    codes, votes = random.integers(0, 256, (1, 5, 5, 8), np.uint8), np.zeros((1, e.SIZE), "f")
    e.add_shape_votes(
        codes, np.array([[0.0, 0, 1]]), np.zeros(1, int), np.array([[8.0, 16, 16, 24]]), np.ones(1), votes
    )
    counted = np.bincount((codes[0, 2:5, 1:3] + np.arange(8) * 256).ravel(), minlength=2048)
    assert_allclose(votes[0, e.FIRST_SHAPE :], counted / 48 * e.SHAPE_WEIGHT, atol=1e-7)


def test_counts_probabilities_shares_and_weights(random):
    counts, votes, beside = (random.random(shape, "f") for shape in ((2, 50), (8, 50), 20))
    posterior, strong, chances = random.choice([0, 0.3, 0.9], 8), random.random(8) < 0.8, np.empty(50, "f")
    against = votes[strong & (posterior == 0)].sum(0)
    expected = 0.9 * counts + [
        votes[strong & (posterior == 0.9)].sum(0),
        against / max(against.sum(), 1) + instance.BESIDE * np.pad(beside, (0, 30)),
    ]
    instance.count(counts, votes, instance.label(posterior), strong, votes[strong].sum(0), beside, 0.9)
    assert_allclose(counts, expected, atol=1e-5)
    instance.probabilities(counts, chances)
    own, others = counts / counts.sum(1, keepdims=True) + instance.PRIOR / 2
    assert_allclose(chances, own / (own + others), rtol=1e-5)
    assert_allclose(shares := instance.shares(chances, votes, np.ones(8)), votes @ chances / votes.sum(1), rtol=1e-5)
    for least in (0.0, 0.4):
        odds, scores, visible = random.random((3, 8))
        usual = (shares - target.BRIGHTER)[(odds > target.NEAR) & (visible > 0.9) & (scores > 0.5)].max(initial=0.5)
        colours = np.exp(20 * np.minimum(shares - usual, target.BRIGHTER) * visible**0.5).clip(
            0 if least else target.SHADOW
        )
        expected = 3 * odds * colours * (scores > least) * scores**3 * (0.1 + 0.9 * visible) ** 2
        target.weigh(odds, 3.0, scores, visible, shares, 0.5, 20.0, least)
        assert_allclose(odds, expected)


def test_fuse(random):
    boxes, scores, errors = some_boxes(random, 30, 20), random.random(30), random.uniform(0.01, 0.1, (30, 2))
    cells, kept = random.integers(0, 4, (30, 3)), suppress(boxes, scores, sightings.SAME)
    joined = (iou(boxes[kept], boxes) > sightings.SAME) & (cells[kept, :1] != cells[:, 0]) | np.eye(30, dtype=bool)[
        kept
    ]
    weights = joined * scores / errors.prod(1)
    expected, fused = weights @ boxes / weights.sum(1, keepdims=True), sightings.fuse(boxes, scores, errors, cells, 0.9)
    assert_allclose(middles(fused[0]), middles(expected))
    pull = np.log(0.9 * expected[:, 3] / expected[:, 2]).clip(-0.3, 0.3)
    assert_allclose(fused[0][:, 2], expected[:, 2] * np.exp(sightings.STEADY * pull))
    assert_allclose(fused[3], (2 * errors[kept] ** 2 + 0.001) * expected[:, 3:] ** 2)


def test_particles_drift_weigh_and_update_as_a_kalman_filter_would(random):
    box, shift, p = np.array([0.0, 0, 40, 100]), np.array([3.0, -2]), particles
    cloud, noise = p.scatter(box, WALKING.at_birth, random), p.noise(1, random)[0]
    kicks = np.repeat(noise[0], 2, 2) * np.tile([1, -1], 32) * WALKING.wander[..., None] * 100 * 0.2**0.5
    expected = cloud + kicks
    expected[:, 0] += (cloud[:, 1] + kicks[:, 1] / 2) * 0.2 + shift[:, None]
    p.drift(cloud, WALKING.wander, noise[0], 100.0, 0.2, shift, False)
    assert_allclose(cloud, expected)

    boxes, variances = box + np.c_[random.normal(0, 5, (4, 2)), np.zeros((4, 2))], random.uniform(9, 30, (4, 2))
    mean, spread = cloud[:, 0].mean(1), p.BLUR * cloud[:, 0].var(1) + variances
    centres = mean + (1 - p.BLUR) ** 0.5 * (cloud[:, 0].T - mean)
    squares = ((middles(boxes)[:, None] - centres) ** 2 / spread[:, None]).sum(2)
    assert_allclose(
        p.densities(cloud, 100.0, boxes, variances),
        ((1 + squares / 8) ** -5).mean(1) * 1e4 / (2 * np.pi * spread.prod(1) ** 0.5),
    )

    covariance, before = np.cov(cloud[0], bias=True), cloud[0].mean(1)
    gain = covariance[0] / (covariance[0, 0] + variances[0, 0])
    p.resample(cloud, 100.0, boxes, variances, np.array([1.0, 0, 0, 0]), noise[1])
    after = np.sqrt(np.diag(covariance - np.outer(gain, covariance[0])))
    assert (abs(cloud[0].mean(1) - before - gain * (middles(boxes)[0, 0] - before[0])) < 0.5 * after).all()
    assert_allclose(cloud[0].std(1), after, rtol=0.5)


def test_the_smoother_is_a_kalman_filter(random):
    box, errors, twin = np.array([0.0, 0, 40, 100]), np.array([0.03, 0.05]), KalmanFilter(2, 1)
    ours = smoother.Smoother(box, errors, WALKING)
    twin.x, twin.H, twin.P = np.array([20.0, 0]), np.array([[1.0, 0]]), np.diag([0.03, WALKING.first_rates[0]]) ** 2
    for elapsed in random.uniform(0.05, 0.5, 20):
        box[0] += random.normal(10, 5)
        wander, jerk = WALKING.noise[:, 0] * elapsed
        noise = jerk * np.array([[elapsed**2 / 3, elapsed / 2], [elapsed / 2, 1]]) + np.diag([wander, 0])
        twin.predict(F=np.array([[1, elapsed], [0, 1]]), Q=noise)
        twin.update(box[0] + 20, 0.03**2)
        ours.update(box, errors, elapsed)
        assert_allclose(ours.box(0.3), [twin.x @ (1, 0.3) - 20, 0, 40, 100], atol=1e-6)


def test_motion(random):
    plane = cv2.resize(random.integers(0, 256, (30, 40), np.uint8), (320, 240))
    before = motion.shrink(plane, 320, 4, 60, 80)
    assert_allclose(before, plane[1::2, 1::2].reshape(60, 2, 80, 2).mean((1, 3)))
    after, moved = before.copy(), np.zeros((60, 80), np.uint8)
    after[20:35, 30:38] = 128
    assert motion.compare(before, after, moved) == (0, 0, False)
    assert (moved == (abs(after - before) > motion.CHANGE)).all()
    assert_allclose(motion.moved_share(moved, np.array([28.5, -3, 6, 30])), moved[:28, 28:35].mean())
    dx, dy = random.integers(1, 7), random.integers(-3, 4)
    assert_allclose(motion.compare(before, np.roll(before, (dy, dx), (0, 1)), moved), (dx, dy, True), atol=0.2)
    cost = np.minimum(abs(after - np.roll(before, (dy, dx), (0, 1))), 20)[9:-9:2, 9:-9].mean()
    assert_allclose(motion.mismatch(before, after, dx, dy), cost, rtol=1e-2)
    grey = np.full((120, 160), 128, np.uint8)
    assert_allclose(
        [motion.light(before, chroma, grey, 320) for chroma in (grey, grey + 9)],
        [(before.mean() + 1, c) for c in (0, 1)],
        rtol=1e-4,
    )


def test_search(random):
    moved, known, cores = (
        (random.random((40, 40)) < 0.1).astype(np.uint8),
        some_boxes(random, 2),
        abs(some_boxes(random, 9)),
    )
    left = moved.copy()
    for x, y, w, h in known:
        a, b, c, d = (np.array([y - 0.06 * h, y + 1.08 * h, x - 0.17 * h, x + w + 0.17 * h]) / 4).astype(int)
        left[max(a, 0) : b + 1, max(c, 0) : d + 1] = 0
    counts = np.array(
        [left[int(y / 4) : int((y + h) / 4) + 1, int(x / 4) : int((x + w) / 4) + 1].sum() for x, y, w, h in cores], int
    )
    assert_allclose(
        stir := search.stirred(moved, 4, known, cores, np.full(9, 200.0)), ((counts - 1) * 16 / 200).clip(0, 1) ** 2
    )
    need, weights = random.random((2, 9))
    grown = need + weights * 2 * stir + 0.3 * weights**0.5
    assert search.neediest(need, stir, weights, 2.0, 0.3, 3).tolist() == [
        n for n in np.argsort(-grown)[:3] if grown[n] >= 1
    ]
    boxes, scores = some_boxes(random, 60), random.random(60)
    new = iou(boxes, known).max(1) <= 0.45
    assert_allclose(search.novel(boxes, scores, known), boxes[new][suppress(boxes[new], scores[new], 0.4)])


def test_scene_cover_and_room(random):
    boxes, learned = some_boxes(random, 9), scene.Scene()
    learned.learn(boxes, 150, 0.5)
    where = (middles(boxes)[:, 1] / 150).clip(0) * scene.BANDS, 2 * np.log2(300 / boxes[:, 3])
    assert_allclose(learned.heights, 0.5 * np.histogram2d(*where, [np.arange(n + 1) for n in learned.heights.shape])[0])
    nearer = boxes[:, 1] + boxes[:, 3] > boxes[0, 1] + 0.9 * boxes[0, 3]
    assert_allclose(flock.covered(boxes[0], boxes), shared(boxes[:1], boxes[nearer]).sum() / boxes[0, 2:].prod())
    wide = boxes + boxes[:, 2:3] * (-0.25, 0, 0.5, 0)
    assert flock.alone(boxes, boxes).tolist() == ((shared(wide, wide) > 0).sum(1) == 1).tolist()


def test_zones_and_lines(random):
    polygon, path = random.uniform(0, 100, (6, 2)).astype("f"), random.uniform(0, 100, (60, 2))
    points, starts, out = polygon.astype(float), np.array([0, 6]), np.zeros(1, np.int64)
    depths = np.array([cv2.pointPolygonTest(polygon, tuple(spot), True) for spot in path])
    assert_allclose([geometry.depth(points, 0, 6, *spot) for spot in path], depths, atol=1e-3)
    assert [geometry.masked(points, starts, np.ones(1, bool), *spot) for spot in path] == (depths > 0).tolist()
    state, changes = np.array([[0, np.inf]]), []
    for spot in path:
        geometry.visit_zones(points, starts, np.ones(1), state, *spot, 0.0, 0.0, out)
        changes.append(out[0])
    assert changes == np.diff(depths > 0, prepend=0).tolist()

    def side(a, b, spots):
        return np.sign((spots - a)[..., 0] * (b - a)[..., 1] - (spots - a)[..., 1] * (b - a)[..., 0])

    state, changes, sides = np.zeros((1, 2), np.int64), [], side(*points[:2], path)
    for before, spot in zip([path[0], *path], path, strict=False):
        geometry.cross_lines(points, state, *before, *spot, 0.0, out)
        changes.append(out[0])
    through = (sides[1:] != sides[:-1]) & (side(path[:-1], path[1:], points[0]) != side(path[:-1], path[1:], points[1]))
    assert changes[1:] == (sides[1:] * through).tolist()
