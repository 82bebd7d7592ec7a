"""Compiling or loading the kernels before the first frame, so that no frame waits for one."""

import gc
from collections.abc import Sequence

import cv2
import numpy as np

from codebook.detection.model import Model
from codebook.imaging.boxes import iou, shared_area
from codebook.imaging.picture import Picture
from tracker.core.first_velocity import first_velocity
from tracker.core.motion_model import DRIVING
from tracker.core.settings import Settings
from tracker.events.counter import Counter
from tracker.events.places import Line, Mask, Places, Zone
from tracker.pipeline import Pipeline

CREDULOUS = Settings(
    max_targets=6,
    tiles_a_second=0.0,
    floor=1e-9,
    weak=1e-9,
    birth_score=-9.0,
    strong=0.0,
    miss_density=1e-30,
    confirming_confidence=-99.0,
    least_confidence=-99.0,
)
INCREDULOUS = Settings(floor=0.99, weak=0.99)
CORNER = (0, 0), (0.01, 0), (0, 0.01)
PLACES = Places({"line": Line(points=CORNER[1:])}, {"zone": Zone(points=CORNER)}, {"mask": Mask(points=CORNER)})


def warm_up(models: Sequence[Model], counts: bool) -> None:
    """Track noise until it turns blank: with thresholds so low that targets are born, then with a moving square."""
    random = np.random.default_rng(0)
    y, u, v = (random.integers(16, 236, (side, side), np.uint8) for side in (64, 32, 32))
    for settings, speed in ((CREDULOUS, 0), (INCREDULOUS, 4)):
        pipeline = Pipeline(models, settings, Counter(PLACES if counts else Places()), counts)
        for step in range(10):
            square = (speed * step, 30, 12, 12) if step < 9 else (0, 0, 64, 64)
            picture = Picture.of([cv2.rectangle(y.copy(), square, [235], -1), u, v], 64, 64)
            pipeline.step(picture, step / 10)
            if step == 0 and speed:
                pipeline.follow(picture, [2.0, 50, 5, 10], 0)
    # Noise gives these no occasion.
    box, thumbnail = np.array([0.0, 0, 8, 8]), pipeline.tracker.difference.thumbnail
    iou(box, box)
    shared_area(box, box)
    first_velocity(4 * box, pipeline.tracker.difference, np.ones(thumbnail.shape, np.uint8), DRIVING, 0.1)
    gc.freeze()  # or each full collection would walk Numba's hundreds of thousands of objects
