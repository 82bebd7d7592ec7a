"""A target's own votes, against plain counting and SciPy's interpolation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.ndimage import map_coordinates

from codebook.detection.descriptor import Windows
from tests.references import seeded, shared, some_boxes
from tracker.core import colour_votes, locating, particles, patch_votes
from tracker.core.judge import overlapped
from tracker.core.patch_votes import PARTS, Patches, PatchModel
from tracker.core.target import NO_BOXES

pytestmark = seeded
ONE = np.ones(1, bool)


def patches_at(windows, box):
    return patch_votes.patches_in(windows, np.zeros(1, int), box[None], NO_BOXES, (999, 999))


def test_the_signs_at_each_part_are_those_of_the_codes_interpolated(random):
    windows, box = (
        Windows(random.integers(0, 256, (1, 12, 7, 8), np.uint8), np.array([[10.0, 20, 2]])),
        np.array([40.0, 9, 50, 170]),
    )
    signs = np.unpackbits(windows.codes[0], 2, bitorder="little") * 2.0 - 1
    cells = (box[:2] + box[2:] * (0.5 + PARTS) - (10, 20)) / 16 - 0.5
    expected = [map_coordinates(plane, cells.T[::-1], order=1, mode="nearest") for plane in signs.transpose(2, 0, 1)]
    found = patches_at(windows, box)
    assert_allclose(found.signs[0].T, expected, atol=1e-5)
    assert_allclose(found.surroundings[0], signs.mean((0, 1)), atol=1e-5)


def test_a_parts_vote_is_equation_4_counted_for_each_value_of_each_bit(random):
    own, others = (random.random((300, len(PARTS), 16)) < random.uniform(0.1, 0.9, (len(PARTS), 16)) for _ in range(2))
    model, visible = PatchModel(16), np.ones((1, len(PARTS)), "f")

    def patches(bits, beside):
        return Patches(np.float32(2 * bits - 1)[None], visible, np.float32(2 * beside - 1)[None])

    for mine, theirs in zip(own, others, strict=True):
        model.learn(patches(mine, theirs), 0, None, 1.0)
    for seen in (own[0], others[0]):
        for_it, against = (own == seen).sum(0), (others == seen).sum(0)
        assert model.shares(patches(seen, seen), ONE)[0] == pytest.approx(
            (for_it / (for_it + against)).mean(), abs=1e-3
        )


def test_the_voting_image_is_the_share_at_each_position_and_peaks_where_the_target_went(random):
    codes, box = random.integers(0, 256, (1, 16, 12, 8), np.uint8), np.array([28.0, 30, 36, 64])
    model, shift = PatchModel(64), random.integers(-2, 3, 2)
    model.learn(patches_at(Windows(codes, np.array([[0.0, 0, 1]])), box), 0, None, 1.0)
    moved = Windows(np.roll(codes, shift, (2, 1)), np.array([[0.0, 0, 1]]))
    image = model.image(moved.at(0), box, np.ones(len(PARTS), "f"))
    across, down = image.grid - (box[:2] + box[2:] / 2)[:, None]
    assert_allclose(
        image.shares,
        [[model.shares(patches_at(moved, box + np.array([x, y, 0, 0])), ONE)[0] for x in across] for y in down],
        atol=1e-5,
    )
    row, column = np.unravel_index(image.shares.argmax(), image.shares.shape)
    assert_allclose([across[column], down[row]], 8 * shift, atol=3)  # of the 8 pixels from patch to patch
    assert image.share_at(box + np.array([across[column], down[row], 0, 0])) == image.shares.max()


def test_a_hidden_part_neither_votes_nor_is_forgotten(random):
    visible = patch_votes.visible_parts(np.array([[0.0, 0, 40, 80]]), np.array([[-100.0, 35, 300, 50]]), (20, 999))
    assert visible.reshape(8, 4).tolist() == [[1, 1, 0, 0]] * 4 + [[0] * 4] * 4
    looks, other = (np.float32(random.choice((-1, 1), (1, len(PARTS), 64))) for _ in range(2))
    model, whole, nothing = PatchModel(64), np.ones_like(visible), np.zeros((1, 64), "f")
    partly = Patches(np.where(visible[..., None], looks, other), visible, nothing)
    for seen in [Patches(looks, whole, nothing)] * 20 + [partly] * 50:
        model.learn(seen, 0, None, 0.9)
    assert model.shares(partly, ONE) == pytest.approx(model.shares(Patches(looks, whole, nothing), ONE), abs=0.01)


def test_counted_colours_converge_on_bayes_rule(random):
    own, other = random.dirichlet(np.full(6, 5), 2)
    counts, probabilities = np.zeros((2, 6), "f"), np.empty(6, "f")
    for _ in range(400):
        votes = np.float32([random.multinomial(30, own), random.multinomial(30, other), np.ones(6)])
        colour_votes.count(counts, votes[0], votes[1], np.zeros(6, "f"), 0.999)
    colour_votes.probabilities(counts, probabilities)
    assert_allclose(probabilities, own / (own + other), atol=0.04)
    shares = colour_votes.colour_shares(probabilities, votes, np.array([True, True, False]))
    assert_allclose(shares, [*(np.average(probabilities, weights=each) for each in votes[:2]), 0], rtol=1e-5)


def test_the_posterior_of_a_wide_cloud_is_the_voting_image(random):
    box, shift = np.array([0.0, 0, 40, 100]), random.uniform(-9, 9, 2)
    grid = patch_votes.grid_round(box)
    shares = -(np.add.outer((grid[1] - 50 - shift[1]) ** 2, (grid[0] - 20 - shift[0]) ** 2)) / 3200  # a spread of 4
    cloud = particles.scatter(box, np.ones((2, 2)), random)
    cloud = particles.weigh(cloud, locating.likelihood(shares, 100.0), grid, particles.draw_noise(1, random)[0])
    assert_allclose(particles.box_at(cloud, box[2:]), box + np.r_[shift, 0, 0], atol=0.5)
    assert_allclose(cloud[:, particles.POSITION].std(1), 4, rtol=0.4)


def test_a_sudden_change_is_normal(random):
    box, shift = np.array([0.0, 0, 40, 100]), np.r_[random.uniform(-9, 9, 2), 0, 0]
    density = particles.sudden_densities(box, np.array([0.2, 0.1]), np.array([box + shift, box + 500]))
    assert_allclose(density, [stats.norm(0, (0.2, 0.1)).pdf(shift[:2] / 100).prod(), 0])


def test_the_overlapped_share_adds_up_what_each_other_box_covers(random):
    boxes = some_boxes(random, 40)
    assert_allclose([overlapped(box, boxes) for box in boxes], shared(boxes, boxes).sum(1) / boxes[:, 2:].prod(1))
