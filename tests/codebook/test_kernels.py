"""Each kernel of `codebook` against a plain reference, on seeded input."""

import cv2
import numpy as np
import pytest
import scipy.ndimage
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from codebook.detection import lsh, voting
from codebook.detection.clusters import cluster_merge_prune, consensus
from codebook.detection.descriptor import Window, Windows
from codebook.detection.kinds import KindVotes
from codebook.imaging import boxes as geometry
from codebook.imaging import windows
from codebook.imaging.boxes import BY_AREA, BY_FIT, BY_HEIGHT
from codebook.imaging.picture import Picture
from codebook.training import votes as learning
from tests.references import iou, middles, seeded, some_boxes, suppress

pytestmark = seeded


def test_iou_and_nms(random):
    boxes, scores = some_boxes(random, 40), random.random(40)
    assert_allclose(geometry.pairwise_iou(boxes, boxes[:9]), iou(boxes, boxes[:9]))
    assert geometry.nms(boxes, scores, 0.3).tolist() == suppress(boxes, scores, 0.3)


def test_covered_is_the_share_of_a_painted_box_that_nearer_ones_paint_over(random):
    box, others = np.array([100.0, 100, 60, 120]), some_boxes(random, 3, 60) * (1, 1, 1, 3) + (80, 110, 0, 0)
    canvas = np.zeros((500, 300), np.uint8)
    for x, y, w, h in others[others[:, 1] + others[:, 3] > 223]:
        canvas[round(y + 0.1 * h) :, round(x + 0.08 * w) : round(x + 0.92 * w)] = 1
    assert geometry.covered(box, others) == pytest.approx(canvas[105:215, 106:154].mean(), abs=0.12)


@pytest.mark.parametrize(("measure", "sides"), [(BY_HEIGHT, (90, 20)), (BY_AREA, (10, 40)), (BY_FIT, (20, 5))])
def test_a_box_of_the_usual_size_by_its_measure_fills_its_share_of_a_centred_window(random, measure, sides):
    zoom = random.uniform(0.5, 4)
    box = np.array([[*random.uniform(0, 99, 2), *np.multiply(sides, zoom)]])
    ((left, top, step),) = windows.centred(box, geometry.UsualBox(20.0, 20.0, measure), (5, 3))
    assert_allclose([step, left + 12 * step, top + 20 * step], [zoom, *middles(box)[0]])


def unpacked(window):
    luma = window[..., :4].reshape(*window.shape[:2], 2, 2).transpose(0, 2, 1, 3)
    return luma.reshape(2 * len(window), -1), window[..., 4], window[..., 5]


@pytest.mark.parametrize(
    ("full", "turns", "pixel_aspect"), [(False, 0, 1), (True, 1, 1), (False, 2, 2), (False, 3, 0.5)]
)
def test_windows_are_what_opencv_cuts_from_the_upright_unsqueezed_picture(random, full, turns, pixel_aspect):
    sizes = (160, 120), (80, 60), (80, 60)
    planes = [
        cv2.resize(random.integers(0, 256, (3, 4), np.uint8), size, interpolation=cv2.INTER_CUBIC) for size in sizes
    ]
    picture = Picture.of([np.pad(plane, ((0, 0), (0, 7))) for plane in planes], 160, 120, full, turns, pixel_aspect)
    placements = np.column_stack([random.uniform(-20, 100, (5, 2)), [0.4, 1, 1.7, 3.3, 9.5]])
    for (left, top, step), window in zip(placements, windows.cut(picture, placements, (3, 2)), strict=True):
        for ours, plane, shrink, span in zip(unpacked(window), planes, (1, 2, 2), (219, 224, 224), strict=True):
            shown = cv2.resize(np.rot90(plane, -turns).astype("f"), (picture.width // shrink, picture.height // shrink))
            ys, xs = (np.indices(ours.shape) + 0.5) * step + np.reshape((top, left), (2, 1, 1)) / shrink
            inside = (xs >= 0) & (xs < shown.shape[1]) & (ys >= 0) & (ys < len(shown))
            theirs = cv2.remap(shown, np.float32(xs - 0.5), np.float32(ys - 0.5), cv2.INTER_LINEAR, borderMode=1)
            expected = np.where(inside, 16 + theirs * span / 255 if full else theirs, 128)
            # From a step of 2, ours is a mean of whole pixels round the place that OpenCV interpolates at.
            assert_allclose(ours, expected, atol=2.5 if step < 2 else 1.5 * step)


def test_votes_maxima_and_boxes(random):
    codes, places, size = (
        random.integers(0, 256, (2, 7, 9, 8), np.uint8),
        np.array([[5.0, 9, 2], [0, 0, 0.5]]),
        (20.0, 30.0),
    )
    weights = [
        random.normal(0, spread, shape).astype("f")
        for spread, shape in ((0.05, (5, 3, 64)), (0.01, (5, 3, 64, 6)), (0.1, 7))
    ]
    book, signs = voting.Codebook(*weights), np.unpackbits(codes, 3, bitorder="little") * 2.0 - 1
    voters = sliding_window_view(np.pad(signs, ((0, 0), (2, 2), (1, 1), (0, 0))), (5, 3), (1, 2))
    images = np.einsum("nrcbyx,yxb->nrc", voters, book.votes) + book.biases[0]
    assert_allclose(book.vote(codes), images, atol=1e-4)

    chances, terms = 1 / (1 + np.exp(-images)), np.einsum("nrcbyx,yxbt->nrct", voters, book.box_votes) + book.biases[1:]
    around = sliding_window_view(np.pad(chances, ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2)).max((3, 4))
    found = book.maxima(Windows(codes, places), size, 0.6)
    assert found.cells.tolist() == np.argwhere((chances == around) & (chances >= 0.6)).tolist()
    terms[..., :2] = terms[..., :2] * 16 + (np.indices((7, 9))[::-1].transpose(1, 2, 0) + 0.5) * 8
    for box, score, errors, (n, row, column) in zip(*found, strict=True):
        near = np.s_[n, max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        weight = (chances[near] / score) ** 2
        mean = np.average(terms[near], (0, 1), weight * (weight > 0.4))
        assert_allclose(middles(box), places[n, :2] + mean[:2] * places[n, 2], atol=1e-2)
        assert_allclose(
            [*box[2:], *errors], [*(np.exp(mean[2:4]) * size * places[n, 2]), *np.exp(mean[4:].clip(-5, 0))], rtol=1e-3
        )

    expected = found.boxes[[0, -1]] + 3
    merits = found.scores * (iou(expected, found.boxes) - 0.35) * (found.cells[:, 0] == [[0], [1]])
    assert found.best_in_each(expected).tolist() == np.where(merits.max(1) > 0, merits.argmax(1), -1).tolist()


def noisy(codes, share, random):
    return codes ^ np.packbits(random.random((len(codes), 64 * codes.shape[1])) < share, 1).view(np.uint64)


@pytest.mark.parametrize("words", [1, 2, 3, 4])
def test_lsh_finds_most_true_neighbours_and_reports_true_distances(random, words):
    kinds = random.integers(0, 2**64, (40, words), np.uint64)  # learned codes gather round kinds of patch
    codes, queries = (noisy(kinds[random.integers(40, size=count)], 0.2, random) for count in (3000, 300))
    distances = np.bitwise_count(queries[:, None] ^ codes).sum(2)
    found, reported = lsh.Index(codes).nearest(queries)
    assert reported.tolist() == distances[np.arange(300), found].tolist()
    assert (reported == distances.min(1)).mean() > 0.9

    found, reported = lsh.exact(lsh.planes(queries), lsh.planes(codes))
    assert (found.tolist(), reported.tolist()) == (distances.argmin(1).tolist(), distances.min(1).tolist())


def test_lsh_finds_close_neighbours_among_codes_that_do_not_gather(random):
    codes = random.integers(0, 2**64, (3000, 2), np.uint64)
    queries = noisy(codes[:300], 0.12, random)
    distances = np.bitwise_count(queries[:, None] ^ codes).sum(2)
    found, reported = lsh.Index(codes).nearest(queries)
    assert reported.tolist() == distances[np.arange(300), found].tolist()
    assert (reported == distances.min(1)).mean() > 0.9


def test_lsh_with_no_codes_or_only_one_kind(random):
    queries = random.integers(0, 2**64, (3, 2), np.uint64)
    distances = np.bitwise_count(queries ^ queries[1]).sum(1)
    assert np.array(lsh.Index(queries[:0]).nearest(queries)).tolist() == [[-1] * 3, [lsh.NOWHERE] * 3]
    assert np.array(lsh.Index(queries[[1] * 500]).nearest(queries)).tolist() == [[0] * 3, distances.tolist()]


def test_consensus_settles_on_the_nearest_heap_and_does_not_chain(random):
    heap = np.array([100, 50, 40, 40]) + random.normal(0, 1, (50, 4))
    chain = np.array([[100 + 2.0 * n, 50, 40, 40] for n in range(6, 100)])
    box, count = consensus(np.vstack([heap, chain]), np.array([94.0, 53, 44, 42]))
    assert_allclose(box, heap.mean(0), atol=0.5)
    assert count == 50
    assert consensus(heap[:0], heap[0])[1] == 0


def test_cluster_merge_prune(random):
    boxes = np.repeat(some_boxes(random, 8), 12, 0) + random.normal(0, 1.5, (96, 4))
    boxes, qualities, expected = boxes[np.argsort(boxes[:, 0])], random.random(96), []
    found = cluster_merge_prune(boxes, qualities, 0.8, 0.4, 99)
    while len(boxes):
        linked = iou(boxes, boxes) >= 0.8
        for _ in range(7):
            linked = linked @ linked
        members = linked[linked.sum(1).argmax()]
        expected.append((members.sum(), qualities[members].mean(), *boxes[members].mean(0)))
        left = ~members & (iou(np.array([expected[-1][2:]]), boxes)[0] <= 0.4)
        boxes, qualities = boxes[left], qualities[left]
    assert_allclose(np.column_stack([found.counts, found.qualities, found.boxes]), sorted(expected, reverse=True))


def test_descend_solves_ridge_regression_and_leaves_met_margins_alone(random):
    samples, gaps, weights = random.integers(0, 256, (30, 16), np.uint8), random.normal(size=30), np.zeros(129, "f")
    signs, orders = np.unpackbits(samples, 1, bitorder="little") * 2.0 - 1, np.tile(np.arange(30), 200)
    learning.descend(samples, gaps, np.zeros(30), 0.5, orders, np.zeros(30), weights)
    duals = np.linalg.solve(signs @ signs.T / 128 + 0.1 + 0.5 * np.eye(30), gaps)
    assert_allclose(
        [*weights[:-1].reshape(8, 16).T.ravel(), weights[-1]], [*(duals @ signs / 128), 0.1 * duals.sum()], atol=1e-4
    )
    learning.descend(samples, gaps, -np.sign(gaps), 0.5, orders, np.zeros(30), untouched := np.zeros(129, "f"))
    assert not untouched.any()


def test_a_levelled_window_is_the_same_in_the_dark_and_stays_grey_past_the_edge(random):
    image = cv2.resize(random.integers(0, 256, (6, 8, 1), np.uint8).repeat(3, 2), (160, 120))
    placement = np.array([[-16.0, 8, 1]])
    plain, levelled = (
        windows.cut(Picture.from_bgr(image), placement, (12, 12), each)[0, ..., :4] for each in (False, True)
    )
    inside = plain[:, 8:].astype(float)
    expected = 128 + (inside - inside.mean()) * windows.CONTRAST / (inside.std() + windows.NOISE)
    assert (abs(levelled[:, 8:] - expected.clip(0, 255)).max() < 3, np.unique(levelled[:, :8]).tolist()) == (
        True,
        [128],
    )
    dark = windows.cut(Picture.from_bgr(image // 2), placement, (12, 12), True)[0, ..., :4]
    assert abs(dark - levelled.astype(float)).mean() < 6


def test_kind_votes_are_a_softmax_of_a_correlation(random):
    codes, votes = random.integers(0, 256, (6, 7, 8), np.uint8), random.normal(0, 0.02, (3, 5, 64, 3)).astype("f")
    signs, (row, column) = np.unpackbits(codes, 2, bitorder="little") * 2.0 - 1, random.integers(0, 6, 2)
    sums = [scipy.ndimage.correlate(signs, votes[..., kind], mode="constant")[row, column, 32] for kind in range(3)]
    found = KindVotes(votes, np.ones(3, "f")).probabilities(
        Window(codes, np.array([0.0, 0, 1])), np.array([8.0 * column, 8 * row, 8, 8])
    )
    np.testing.assert_allclose(found, scipy.special.softmax(sums), rtol=1e-4)


def test_a_large_batch_of_windows_gets_the_codes_that_each_gets_alone(person, random):
    pixels = random.integers(0, 256, (11, 64, 64, 8), np.uint8)
    alone = [person.descriptor.encode(window[None])[0] for window in pixels]
    assert np.array_equal(person.descriptor.encode(pixels), alone)
