"""Rendered scenes with true boxes. A change that tracks any of them worse than its floor fails."""

from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest

import houghtrack
from codebook.detection.model import PACKAGED
from codebook.imaging.boxes import pairwise_iou
from codebook.imaging.picture import Picture
from harness.videos import BLUE, PASSING, RED, STANDING, YELLOW
from tests import carts
from tracker.core.settings import ONE_TARGET, Settings
from tracker.core.tracker import Tracker
from tracker.video.demo import DEMO
from tracker.video.synthetic import SyntheticScene, Walker

MEET = Walker(((0, 0.2, 0.8), (2, 0.5, 0.8), (2.6, 0.5, 0.8), (4.6, 0.2, 0.8)), 0.38, RED)
SCENES = {  # each with its floor
    "crossing": (
        replace(PASSING, walkers=(*PASSING.walkers, Walker(((0, 0.8, 0.78), (4, 0.2, 0.78)), 0.39, BLUE))),
        0.80,
    ),
    "meeting and turning back": (
        SyntheticScene(
            (MEET, Walker(((0, 0.8, 0.79), (2, 0.52, 0.79), (2.6, 0.52, 0.79), (4.6, 0.8, 0.79)), 0.38, BLUE)), 4.6
        ),
        0.76,
    ),
    "occlusion": (replace(PASSING, walls=((0.42, 0.3, 0.2, 0.6),)), 0.65),
    "stopping": (
        SyntheticScene((Walker(((0, 0.2, 0.8), (2, 0.5, 0.8), (6, 0.5, 0.8), (8, 0.8, 0.9)), 0.3, YELLOW),), 8),
        0.75,
    ),
    "leaving": (SyntheticScene((Walker(((0, 0.7, 0.6), (3, 1.1, 0.6)), 0.35, BLUE),), 6), 0.79),
    "small": (SyntheticScene((Walker(((0, 0.2, 0.5), (4, 0.4, 0.5)), 0.12, RED),), 4), 0.75),
    "demo": (DEMO, 0.76),
}


def play(model, stage, light=lambda image, _time: image, rate=10):
    tracker = houghtrack.Tracker(model)
    times = np.arange(round(stage.seconds * rate)) / rate
    return [(stage.truth(time), tracker.update(light(stage.render(time), time), time)) for time in times]


def quality(frames):
    """Overlap summed over each walker's one best track, as a share of all true and all reported boxes; and the ids."""
    pairs, total = Counter(), 0
    for truth, tracks in frames:
        total += len(truth) + len(tracks)
        for track in tracks:
            for walker, box in truth.items():
                pairs[walker, track.id] += pairwise_iou(box[None], np.array([track.box]))[0, 0]
    best = {walker: fit for (walker, _), fit in reversed(pairs.most_common())}
    return 2 * sum(best.values()) / total, len({track.id for _, tracks in frames for track in tracks})


@pytest.mark.parametrize("name", SCENES)
def test_each_walker_keeps_one_id_and_a_good_box(person, name):
    stage, floor = SCENES[name]
    score, ids = quality(play(person, stage))
    assert ids == len(stage.walkers)
    assert score >= floor


def test_somebody_who_passes_behind_a_narrow_wall_keeps_their_id_whatever_the_seed(person):
    pictures = [Picture.from_bgr(DEMO.render(n / 10)) for n in range(160)]
    for seed in range(5):
        tracker = Tracker([person], Settings(), seed=seed)
        ids = {track.id for n, picture in enumerate(pictures) for track in tracker.step(picture, n / 10)}
        assert len(ids) == len(DEMO.walkers)


def test_an_empty_scene_has_no_track(person):
    random = np.random.default_rng(0)
    frames = play(
        person,
        SyntheticScene((), 30, walls=DEMO.walls),
        lambda image, _: cv2.add(image, random.integers(0, 9, image.shape, np.uint8)),
        3,
    )
    assert not any(tracks for _, tracks in frames)


def test_somebody_still_from_the_first_frame_is_found(person):
    assert all(len(tracks) == 1 for _, tracks in play(person, STANDING)[4:])


def test_ten_minutes_still_under_sweeping_light_with_a_passer_by_is_one_id(person):
    passer = Walker(((300, -0.1, 0.88), (306, 1.1, 0.88)), 0.46, BLUE)
    stage, across = (
        SyntheticScene((*STANDING.walkers, passer), 600, (320, 180)),
        np.linspace(0, 3, 320, dtype=np.float32)[:, None],
    )
    frames = play(
        person,
        stage,
        lambda image, time: (image * (0.75 + 0.25 * np.sin(across + np.float32(time / 20)))).astype(np.uint8),
        4,
    )
    assert {track.id for _, tracks in frames for track in tracks} == {1, 2}
    assert np.mean([any(track.id == 1 for track in tracks) for _, tracks in frames]) > 0.995


def test_the_switch_to_night_keeps_ids_and_starts_no_lasting_search(person, monkeypatch):
    def night(image, time):
        grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        described.append(0)
        return (
            image
            if time < 2.95
            else np.full_like(image, 255)
            if time < 3.25
            else cv2.convertScaleAbs(grey, alpha=0.6, beta=30)
        )

    def counting(pixels, encode=person.descriptor.encode):
        described[-1] += pixels.size
        return encode(pixels)

    described = []
    monkeypatch.setattr(person.descriptor, "encode", counting)
    stage = replace(SCENES["stopping"][0], walkers=(*SCENES["stopping"][0].walkers, *STANDING.walkers))
    frames = play(person, stage, night)
    assert quality(frames)[1] == len(frames[-1][1]) == 2
    play(person, stage, lambda image, _: night(image, 0))
    assert np.mean(described[60:80]) < 1.5 * np.mean(described[140:])  # the same two seconds, by day


def test_a_track_that_vanishes_is_unreported_in_half_a_second_and_ends_in_nine(person):
    stage, tracker = replace(PASSING, seconds=14), Tracker([person], Settings())
    clutter = cv2.resize(np.random.default_rng(0).integers(0, 60, (45, 80, 3), np.uint8), stage.size)
    for n in range(131):
        tracks = tracker.step(Picture.from_bgr(cv2.subtract(stage.render(n / 10), clutter)), n / 10)
        assert n < 10 or 40 < n < 45 or len(tracks) == (n <= 40)
    assert tracker.alive() == set()


def test_a_chosen_target_that_was_lost_is_found_anywhere_by_its_colours(person):
    before, after = (
        SyntheticScene((MEET,), 1),
        SyntheticScene(
            (Walker(((0, 0.85, 0.7), (9, 0.8, 0.7)), 0.38, RED), Walker(((0, 0.6, 0.8), (9, 0.6, 0.8)), 0.38, BLUE)), 9
        ),
    )
    tracker = Tracker([person], ONE_TARGET)
    for n in range(50):
        picture = Picture.from_bgr((before if n < 10 else after).render(n / 10))
        tracks = tracker.step(picture, n / 10)
        if n == 0:
            tracker.follow(picture, before.truth(0)[0], 0.0)
    assert tracks[0].box == pytest.approx(after.truth(4.9)[0], abs=12)


def test_a_panning_camera_keeps_ids(person):
    def pan(image, time):
        return cv2.warpAffine(
            image, np.float32([[1, 0, 60 * np.sin(5 * time)], [0, 1, 0]]), (640, 360), borderMode=cv2.BORDER_REFLECT
        )

    frames = play(person, STANDING, pan)
    assert (quality(frames)[1], sum(len(tracks) for _, tracks in frames) > 35) == (1, True)


def test_many_short_lives_leave_nothing_behind(person):
    tracker, ids = Tracker([person], Settings()), set()
    there, empty = (
        Picture.from_bgr(replace(stage, size=(160, 90)).render(0))
        for stage in (replace(STANDING, walkers=(replace(STANDING.walkers[0], height=0.7),)), SyntheticScene((), 1))
    )
    for life in range(300):
        for step in range(5):
            ids |= {
                track.id
                for track in tracker.step(there if step < 4 else empty, 20 * life + (step / 10 if step < 4 else 19))
            }
        assert tracker.alive() == set()
    assert len(ids) > 280


def test_targets_are_limited(person):
    tracker, stage = Tracker([person], Settings(max_targets=1)), SCENES["crossing"][0]
    assert max(len(tracker.step(Picture.from_bgr(stage.render(n / 10)), n / 10)) for n in range(15)) == 1


def test_somebody_who_bolts_after_standing_still_keeps_their_id(person):
    bolting = Walker(((0, 0.2, 0.8), (3, 0.2, 0.8), (4.3, 0.9, 0.8)), 0.4, RED)
    frames = play(person, SyntheticScene((bolting,), 4.2))
    assert (quality(frames)[1], frames[-1][1][0].box[0]) == (1, pytest.approx(frames[-1][0][0][0], abs=15))


def test_a_chosen_thing_of_no_class_does_not_drift_survives_dimming_and_ends_when_it_has_gone(person):
    empty, box = SyntheticScene((), 1).render(0), np.array([300.0, 200, 110, 68])
    there = empty.copy()
    carts.draw_cart(there, box, (200, 160, 30))
    tracker, states = Tracker([person], Settings()), []
    for n in range(260):
        picture = Picture.from_bgr(there if n < 100 else (there if n < 160 else empty) // 2)
        tracks = tracker.step(picture, n / 10)
        if n == 0:
            tracker.follow(picture, box, 0.0)
        elif n < 160:
            assert (tracks[0].seen, tracks[0].box) == (True, pytest.approx(box, abs=4))
        else:
            states += [track.seen for track in tracks]
    assert (any(states), tracks) == (False, [])


def test_all_packaged_classes_share_one_search_and_a_person_is_none_of_the_others():
    tracker = houghtrack.Tracker(*PACKAGED)
    names = {track.name for n in range(20) for track in tracker.update(PASSING.render(n / 10), n / 10)}
    assert (names, [len(sets) for _, sets in tracker._tracker._searches]) == ({"person"}, [4])


def test_a_chosen_person_is_followed_without_adaptation_too(person):
    tracker = Tracker([person], replace(ONE_TARGET, adapt=False))
    for n in range(20):
        tracks = tracker.step(picture := Picture.from_bgr(PASSING.render(n / 10)), n / 10)
        if n == 0:
            tracker.follow(picture, PASSING.truth(0)[0], 0.0)
    assert tracks[0].box == pytest.approx(PASSING.truth(1.9)[0], abs=12)


@pytest.mark.parametrize(("newcomer", "ids"), [((0.38, RED), 1), ((0.38, BLUE), 2), ((0.29, YELLOW), 2)])
def test_an_id_goes_back_to_who_had_it_and_not_to_a_stranger_in_their_place(person, newcomer, ids):
    first = Walker(((0, 0.3, 0.8), (2, 0.5, 0.8)), 0.38, RED)
    second = Walker(((6, 0.52, 0.8), (8, 0.7, 0.8)), *newcomer)
    assert quality(play(person, SyntheticScene((first, second), 8)))[1] == ids
