"""Each kernel of `codebook` against a plain NumPy twin, on seeded input."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from codebook import boxes as geometry
from codebook import lsh, voting, windows
from codebook.clusters import cluster_merge_prune, consensus
from codebook.picture import Picture
from codebook.training import votes as learning
from tests.twins import iou, middles, seeded, some_boxes, suppress

pytestmark = seeded


def test_overlaps_and_distinct(random):
    boxes, scores = some_boxes(random, 40), random.random(40)
    assert_allclose(geometry.overlaps(boxes, boxes[:9]), iou(boxes, boxes[:9]))
    assert geometry.distinct(boxes, scores, 0.3).tolist() == suppress(boxes, scores, 0.3)


def test_centred(random):
    boxes = some_boxes(random, 5)
    for size, steps in [((27.0, 72.0), boxes[:, 3] / 72), ((40.0, 10.0), np.sqrt(boxes[:, 2:].prod(1)) / 20)]:
        expected = np.column_stack([middles(boxes) - np.outer(steps, (12, 20)), steps])
        assert_allclose(windows.centred(boxes, size, (5, 3)), expected)


def resampled(plane, left, top, step, shape):
    def weights(start, count, size):
        middle, table = start + (np.arange(count) + 0.5) * step, np.zeros((count, size))
        low, high = (middle - 0.5, middle + 0.5) if step <= 2 else (middle - step / 4, middle + step / 4)
        share = low % 1 if step <= 2 else np.full(count, 0.5)
        for place, part in ((low, 1 - share), (high, share)):
            np.add.at(table, (np.arange(count), np.floor(place).clip(0, size - 1).astype(int)), part)
        return table * ((middle >= 0) & (middle < size))[:, None]

    return weights(top, shape[0], len(plane)) @ (plane - 128.0) @ weights(left, shape[1], plane.shape[1]).T + 128


@pytest.mark.parametrize("full", [False, True])
def test_sample(random, full):
    planes = [random.integers(0, 256, shape, np.uint8) for shape in ((101, 160), (51, 80), (51, 80))]
    y, u, v = (plane[:, :width] for plane, width in zip(planes, (151, 76, 76), strict=True))
    if full:
        y, u, v = 16 + y * (219 / 255), 16 + u * (224 / 255), 16 + v * (224 / 255)
    for plane in planes:
        plane.flags.writeable = False
    places = np.column_stack([random.uniform(-20, 130, (5, 2)), [0.4, 1, 1.7, 3.3, 9.5]])
    for (left, top, step), packed in zip(
        places, windows.cut(Picture(*planes, 151, 101, full), places, (3, 2)).pixels, strict=True
    ):
        blocks = resampled(y, left, top, step, (24, 16)).reshape(12, 2, 8, 2).transpose(0, 2, 1, 3).reshape(12, 8, 4)
        chroma = [resampled(plane, left / 2, top / 2, step, (12, 8)) for plane in (u, v)]
        assert_allclose(packed, np.dstack([blocks, *chroma, np.full((12, 8, 2), 128)]), atol=1.6)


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
    found = book.maxima(codes, places, size, 0.6)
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
