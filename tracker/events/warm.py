"""Compiling or loading the kernels before the first frame, so that no frame waits for one."""

from collections.abc import Sequence

import numpy as np

from codebook.model import Model
from codebook.picture import Picture
from tracker.core.flock import covered
from tracker.core.settings import Settings
from tracker.events.analysis import Analysis
from tracker.events.places import Places

CREDULOUS = Settings(
    floor=1e-9,
    candidate_score=1e-9,
    birth_score=0.0,
    birth_hypotheses=0.0,
    strong=0.0,
    unseen_density=1e-30,
    glance_score=0,
)


def warm_up(models: Sequence[Model], places: Places, counts: bool) -> None:
    """Track noise, with thresholds so low that targets are born, followed and counted."""
    random = np.random.default_rng(0)
    y, u, v = (random.integers(16, 236, (side, side), np.uint8) for side in (64, 32, 32))
    y.flags.writeable = u.flags.writeable = v.flags.writeable = False
    picture, analysis = Picture(y, u, v, 64, 64), Analysis(models, places, counts, CREDULOUS)
    analysis.step(picture, 0)
    for box in ([40.0, 2, 20, 60], [2.0, 50, 5, 10]):
        analysis.tracker.follow(picture, np.array(box), 0)
    for step in range(1, 9):
        analysis.step(picture, step / 10)
    covered(np.ones(4), np.ones((1, 4)))
