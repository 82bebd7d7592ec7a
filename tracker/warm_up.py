"""Compiling or loading the kernels before the first frame, so that no frame waits for one."""

import gc
from collections.abc import Sequence

import numpy as np

from codebook.detection.model import Model
from codebook.imaging.boxes import covered
from codebook.imaging.picture import Picture
from tracker.core.blob_search import take_turns
from tracker.core.settings import Settings
from tracker.events.counter import Counter
from tracker.events.places import Line, Mask, Places, Zone
from tracker.pipeline import Pipeline

CREDULOUS = Settings(
    floor=1e-9, candidate_score=1e-9, birth_score=0.0, birth_support=0.0, strong=0.0, miss_density=1e-30, glance_score=0
)
CORNER = (0, 0), (0.01, 0), (0, 0.01)
PLACES = Places({"line": Line(points=CORNER[1:])}, {"zone": Zone(points=CORNER)}, {"mask": Mask(points=CORNER)})


def warm_up(models: Sequence[Model], counts: bool) -> None:
    """Track noise, with thresholds so low that targets are born, followed and, if wanted, counted."""
    random = np.random.default_rng(0)
    picture = Picture.of([random.integers(16, 236, (side, side), np.uint8) for side in (64, 32, 32)], 64, 64)
    pipeline = Pipeline(models, CREDULOUS, Counter(PLACES if counts else Places()), counts)
    pipeline.step(picture, 0)
    for box in ([40.0, 2, 20, 60], [2.0, 50, 5, 10]):
        pipeline.follow(picture, box, 0)
    for step in range(1, 9):
        pipeline.step(picture, step / 10)
    take_turns(np.ones((1, 4)), np.ones((3, 3), np.float32), np.ones((3, 3), np.float32), 1)
    covered(np.ones(4), np.ones((1, 4)))
    gc.freeze()  # or each full collection would walk Numba's hundreds of thousands of objects
