"""Each equation of the two papers, small enough to check by hand."""

import numpy as np
import pytest

from codebook.detection.clusters import cluster_merge_prune
from codebook.detection.descriptor import Window
from codebook.detection.exemplars import Exemplars, quality
from codebook.detection.voting import cast_votes
from tracker.core import colour_votes, instance, particles
from tracker.core.association import assign
from tracker.core.motion_model import WALKING
from tracker.core.patch_votes import Patches

F = np.float32


def test_equations_1_and_2_an_entry_adds_its_weight_at_its_offset():
    """Entry 1 has seen the centre one cell to its right, with weight 0.6, and under itself with 0.2."""
    table = np.zeros((4, 256, 3), F)
    table[0, 1] = 0, 0.2, 0.6  # to its left, under it, to its right
    codes = np.zeros((1, 1, 4, 4), np.uint8)
    codes[0, 0, :2, 0] = 1
    assert cast_votes(codes, table, 1, 3, 0.0)[0, 0] == pytest.approx([0.2, 0.6 + 0.2, 0.6, 0])


def test_equation_3_each_vote_is_weighed_by_its_entrys_instance_probability():
    votes, probabilities = np.array([[2, 1, 1]], F), np.array([0.9, 0.5, 0.1], F)
    assert colour_votes.colour_shares(probabilities, votes, np.ones(1, bool)) == pytest.approx([(1.8 + 0.5 + 0.1) / 4])


def test_equation_4_is_a_ratio_of_counts_and_one_half_when_unseen():
    probabilities = np.empty(3, F)
    colour_votes.probabilities(np.array([[3, 1, 0], [1, 3, 0]], F), probabilities)
    assert probabilities == pytest.approx([3 / 4, 1 / 4, 1 / 2], abs=1e-3)


def test_votes_are_labelled_by_the_posterior_and_only_strong_sure_ones_are_counted():
    labels = instance.label(np.array([0.8, 0.19, 0.01, 0.0]))
    assert labels.tolist() == [1, 0, -1, -1]
    votes, model = np.eye(4, colour_votes.ENTRIES, dtype=F), instance.InstanceModel(8)
    patches = Patches(np.zeros((4, 32, 8), F), np.ones((4, 32), F), np.zeros((4, 8), F))
    seen = instance.Appearances.of(
        colour_votes.Colours(votes, 0 * votes, np.ones(4)), patches, np.array([1, 1, 1, 0], bool)
    )
    model.learn(seen, labels, 0.0)
    assert model.colours.shares(votes, np.ones(4, bool)) == pytest.approx([1, 0.5, 0, 0.5], abs=0.01)


def test_the_posterior_leaves_out_what_another_target_took():
    chosen, owners, posterior = assign(np.array([[6.0, 5.0, 0.5], [9.0, 0.0, 0.0]]))
    assert (chosen.tolist(), owners.tolist()) == ([1, 0], [1, 0, -1])
    assert posterior[0] == pytest.approx(np.array([0, 5, 0.5]) / (1 + 5.5))


def test_particles_keep_both_modes_of_a_split_posterior():
    random = np.random.default_rng(0)
    cloud = particles.scatter(np.array([-50.0, -500, 100, 1000]), WALKING.at_birth, random)
    grid, likelihood = np.tile(np.arange(-60.0, 61, 4), (2, 1)), np.zeros((31, 31))
    likelihood[15, [5, 25]] = 3, 1
    cloud = particles.weigh(cloud, likelihood, grid, particles.draw_noise(1, random)[0])
    assert [(abs(cloud[0, 0] - x) < 5).sum() for x in (-40, 40)] == pytest.approx([48, 16], abs=5)


def test_quality_is_the_relative_distance():
    assert quality(np.array([4, 5, 0]), np.array([6, 5, 1])).tolist() == [0.5, 0, 2]


def test_a_patch_votes_only_if_nearer_the_class_and_its_box_is_scaled_and_moved():
    exemplars = Exemplars(
        np.array([[0b0000]], np.uint64), np.array([[-4, -8, 10, 20]], np.int16), np.array([[0b1111]], np.uint64)
    )
    codes = np.zeros((1, 3, 8), np.uint8)
    codes[0, :, 0] = 0b0001, 0b0011, 0b0111  # d+ is 1, 2, 3, and d- is 3, 2, 1
    boxes, qualities = exemplars.hypotheses(Window(codes, np.array([100.0, 200, 2])))
    assert boxes.tolist() == [[100, 192, 20, 40], [116, 192, 20, 40]]
    assert qualities.tolist() == [2, 0]
    verdict = exemplars.verdict(Window(codes, np.array([100.0, 200, 2])), np.array([100.0, 192, 26, 40]))
    assert (verdict.agreeing, verdict.support) == (1, pytest.approx((1 / 2 + (2 + 0) / 10) / 2))  # it holds two patches


def test_cluster_merge_prune_ranks_by_qd_then_qh_and_keeps_people_who_overlap():
    boxes = np.array([[x, 0, 20, 50] for x in (0, 2, 4, 7, 14, 15, 60, 61)], float)
    qualities = np.array([0, 0, 0, 9, 1, 1, 2, 4], float)
    found = cluster_merge_prune(boxes, qualities, 0.8, 0.4, 9)  # 0, 2 and 4 are linked in a chain; 7 is pruned
    assert (found.boxes[:, 0].tolist(), found.counts.tolist(), found.qualities.tolist()) == (
        [2, 60.5, 14.5],
        [3, 2, 2],
        [0, 3, 1],
    )
    assert cluster_merge_prune(boxes, qualities, 0.8, 0.0, 9).boxes[:, 0].tolist() == [2, 60.5]  # the paper's θp
