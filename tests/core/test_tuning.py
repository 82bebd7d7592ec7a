"""The settings that users may change, through the Python API."""

import cv2
import pytest

import houghtrack
from harness.videos import BLUE, RED
from tracker.video.synthetic import SyntheticScene, Walker

NEAR = Walker(((0, 0.2, 0.9), (6, 0.4, 0.9)), 0.55, RED)
FAR = Walker(((0, 0.85, 0.6), (6, 0.7, 0.6)), 0.28, BLUE)


def tracked(frames, **tuning):
    tracker = houghtrack.Tracker("person", **tuning)
    return [track for n, frame in enumerate(frames) for track in tracker.update(frame, n / 10)]


@pytest.mark.parametrize(("tuning", "sides"), [({}, {0, 1}), ({"min_size": 0.4}, {0}), ({"max_size": 0.4}, {1})])
def test_only_tracks_of_the_wanted_size_are_reported(tuning, sides):
    scene = SyntheticScene((NEAR, FAR), 6)
    assert {int(track.box[0] > 320) for track in tracked((scene.render(n / 10) for n in range(20)), **tuning)} == sides


@pytest.mark.parametrize(("hold", "ids"), [(8, 1), (0.5, 2)])
def test_a_hidden_track_keeps_its_id_for_as_long_as_it_is_held(hold, ids):
    scene, empty = SyntheticScene((NEAR,), 6), SyntheticScene((), 6)
    frames = ((empty if 25 <= n < 37 else scene).render(n / 10) for n in range(60))
    assert len({track.id for track in tracked(frames, hold=hold)}) == ids


def test_more_sensitivity_finds_somebody_blurred_for_longer():
    scene = SyntheticScene((FAR,), 6)
    frames = [cv2.GaussianBlur(scene.render(n / 10), None, 8 - n / 6) for n in range(40)]
    least, usual, most = (len(tracked(frames, sensitivity=each)) for each in (0, 0.5, 1))
    assert least < usual < most
    assert usual == len(tracked(frames))


def test_a_wrong_setting_is_named():
    with pytest.raises(houghtrack.InputError, match="did you mean 'hold'"):
        houghtrack.Tracker(hld=1)
