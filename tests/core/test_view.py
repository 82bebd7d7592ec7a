"""Telling a camera that is turned or tampered with from one whose light has changed."""

import cv2
import numpy as np
import pytest

from codebook.imaging.picture import Picture
from harness.videos import BLUE, RED, YELLOW
from tracker.core.frame_difference import FrameDifference
from tracker.core.pose import Pose
from tracker.core.settings import Settings
from tracker.core.tamper import TamperDetector
from tracker.events.counter import Counter
from tracker.events.places import Line, Places, Zone
from tracker.pipeline import Pipeline
from tracker.video.demo import DEMO
from tracker.video.synthetic import SyntheticScene, Walker

NOISE = np.random.default_rng(0)


def dark_and_noisy(image):
    return (0.03 * image + NOISE.normal(20, 14, (*image.shape[:2], 1))).clip(0, 255).astype(np.uint8)


def watch(change, restart=False):
    """The faults after 45 s, in the last 35 of which the picture is changed."""
    tamper, pose, difference = TamperDetector(), Pose(), FrameDifference(640, 360)
    for second in range(45):
        if restart and second == 10:
            tamper, pose = TamperDetector(tamper.edges), Pose()
        image = DEMO.render(second % 20)
        difference.observe(Picture.from_bgr(change(image) if second > 9 else image))
        pose.observe(difference, second)
        tamper.observe(difference.thumbnail, second, not pose.turned)
        assert second > 9 or not (tamper.fault or pose.turned)
    return "turned" if pose.turned else tamper.fault


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    ("fault", "change"),
    [
        (None, lambda image: image // 2),
        (None, lambda image: 255 - image),
        ("covered", lambda image: image // 30),
        ("dark", dark_and_noisy),
        ("blinded", lambda image: cv2.add(image, (200,) * 3)),
        ("frozen", lambda _: DEMO.render(0)),
        ("turned", lambda image: np.roll(image, (70, 150), (0, 1))),
    ],
)
def test_a_fault_of_the_view_is_told_from_a_change_of_light(fault, change, restart):
    assert watch(change, restart) == fault


@pytest.mark.parametrize("seconds", [0.05, 1, 6])
def test_a_pan_to_a_preset_and_back_counts_nothing_and_counting_then_resumes(person, seconds):
    standing = [
        Walker(((0, x, 0.8), (99, x, 0.8)), 0.36, coat) for x, coat in ((0.2, RED), (0.3, BLUE), (0.42, YELLOW))
    ]
    back = 5 + 2 * seconds
    scene = SyntheticScene(
        (*standing, Walker(((back + 2, 0.1, 0.95), (back + 6, 0.45, 0.95)), 0.3, BLUE)), 0, (1000, 360)
    )
    zone = Zone(points=((0.2, 0.5), (0.55, 0.5), (0.55, 0.85), (0.2, 0.85)))
    places = Places({"gate": Line(points=((0.38, 0), (0.38, 1)))}, {"queue": zone})
    pipeline, events, paused = Pipeline([person], Settings(), Counter(places), True), [], []
    for time in np.arange(0, back + 6, 0.1):
        left = round(np.interp(time, [2, 2 + seconds, back - seconds, back], [0, 200, 200, 0]))
        events += pipeline.step(Picture.from_bgr(scene.render(time)[:, left : left + 640]), time)[1]
        paused.append(pipeline.pose.turned)
    assert [event["type"] for event in events if event["type"] not in ("start", "end")] == ["enter", "enter", "cross"]
    assert all(paused[round(10 * (2 + seconds)) + 1 : round(10 * (back - seconds)) - 1])
    assert not any(paused[:20] + paused[-55:])
