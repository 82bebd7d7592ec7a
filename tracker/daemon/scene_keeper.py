"""A running camera's knowledge of its scene: recalled at the start, watched for faults, and saved now and then."""

import math
import time

from codebook.errors import InputError
from tracker.config.plan import Plan
from tracker.core.scale_prior import ScalePrior
from tracker.core.tamper import TamperDetector
from tracker.daemon import scene_store
from tracker.pipeline import Pipeline

SAVE_EVERY = 300.0
LOOK_EVERY = 1.0


class SceneKeeper:
    """A recording starts afresh each time, so that it always gives the same tracks."""

    def __init__(self, plan: Plan) -> None:
        self.priors: dict[str, ScalePrior] = {}
        self.tamper = TamperDetector()
        self.warning: str | None = None
        self._path = plan.scene_file if plan.address.live else None
        self._source = f"{plan.address.fingerprint} {plan.options.rotate}"
        self._saved, self._looked, self._adoptions = time.monotonic(), -math.inf, 0
        if self._path and self._path.exists():
            try:
                scene = scene_store.load(self._path)
                if scene.source in (None, self._source):
                    self.priors, self.tamper = scene.priors, TamperDetector(scene.edges)
            except (InputError, OSError) as error:
                self.warning = f"{error}; the scene is being learned again"
                scene_store.set_aside(self._path)

    def observe(self, pipeline: Pipeline, when: float) -> None:
        """Call after each analysed frame."""
        if when - self._looked < LOOK_EVERY:
            return
        self._looked, self.priors = when, pipeline.tracker.priors
        if not pipeline.counts:  # otherwise it has seen every frame
            pipeline.pose.observe(pipeline.tracker.difference, when)
        self.tamper.observe(pipeline.tracker.difference.thumbnail, when, not pipeline.pose.turned)
        if (adoptions := self.tamper.adoptions + pipeline.pose.adoptions) != self._adoptions:
            self._adoptions = adoptions
            for prior in self.priors.values():
                prior.heights[:] = 0
        if time.monotonic() - self._saved > (SAVE_EVERY / 10 if self.warning else SAVE_EVERY):
            self.save()

    def save(self) -> None:
        self._saved = time.monotonic()
        if self._path and self._looked > -math.inf:
            try:
                scene_store.save(self._path, scene_store.Scene(self.priors, self.tamper.edges, self._source))
                self.warning = None
            except (InputError, OSError) as error:
                self.warning = f"what was learned of the scene cannot be saved: {error}"
