"""Compiling or loading every kernel before the cameras are forked, so that they share the result and start at once."""

from dataclasses import replace

import numpy as np

from codebook.picture import Picture
from tracker.core.settings import Settings
from tracker.daemon.plan import Plan
from tracker.events.analysis import Analysis


def warm_up(plan: Plan) -> None:
    """Track noise, with thresholds so low that targets are born, followed and counted."""
    random = np.random.default_rng(0)
    planes = [random.integers(16, 236, (side, side), np.uint8) for side in (64, 32, 32)]
    for plane in planes:
        plane.flags.writeable = False
    picture = Picture(planes[0], planes[1], planes[2], 64, 64)
    credulous = replace(Settings(), floor=1e-9, cand=1e-9, birth=0.0, strong=0.0, miss=1e-30)
    analysis = Analysis(plan.models, plan.places, plan.camera.counts, credulous)
    for step in range(3):
        analysis.step(picture, step / 10)
        analysis.tracker.follow(picture, np.array([40.0 - 18 * step, 2, 20, 60]), step / 10)
