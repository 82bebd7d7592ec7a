"""How far a box is to be believed: its class score, adjusted by the exemplars' support and by the scene round it."""

import math
from typing import NamedTuple

from codebook.arrays import Box, Boxes
from codebook.detection.model import Model
from codebook.imaging.boxes import iou, scale_of, shared_area
from codebook.imaging.picture import Picture
from codebook.jit import kernel
from tracker.core.background import Background
from tracker.core.search import smallness
from tracker.core.settings import Settings
from tracker.core.target import State, Target

STANDS_OUT = 0.4  # the share of a box that must be foreground, for the whole bonus
CROWDED = 0.4  # and that others must overlap, for none
ENOUGH_PIXELS = 0.85  # of a usual object's size, at the finest scale
# A verdict of the exemplars costs several close-ups, so they are asked sparingly.
BURST = 30  # verdicts that may be saved up
WAIT_TENTATIVE, WAIT_DOUBTFUL, WAIT_SURE = 0.15, 0.5, 2.0  # seconds between those on one target
REFUSED_FOR = 1.0  # and before a refused box is asked about again
SAME_BOX = 0.7  # IoU


class Context(NamedTuple):
    """What the scene round a box says of it."""

    stands_out: float  # from the background, from 0 to 1
    crowding: float  # by other targets, from 0 to 1
    penalty: float  # for being crowded or small

    def adjustment(self, support: float, settings: Settings) -> float:
        """What is added to the class's score."""
        # In a crowd everything stands out, and a box between two neighbours is half like an exemplar.
        for_standing_out = settings.bonus_if_foreground * self.stands_out * (1 - self.crowding)
        for_support = settings.support_weight * min(support, support * (1 - self.crowding / 2))
        return for_standing_out + for_support - self.penalty


class Judge:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._credit = float(BURST)
        self._refused: list[tuple[Box, float]] = []  # each with the seconds since

    def observe(self, model: Model, picture: Picture, background: Background, elapsed: float) -> None:
        self._model, self._picture, self._background = model, picture, background
        self._credit = min(BURST, self._credit + elapsed * self._settings.verdicts_a_second)
        self._refused = [(box, age + elapsed) for box, age in self._refused if age + elapsed < REFUSED_FOR]

    def birth(self, box: Box, score: float, others: Boxes) -> float | None:
        """The exemplars' support for a maximum, if it is enough to start a target."""
        settings, context = self._settings, self.context(box, others)
        needed = settings.birth_score - score
        if context.adjustment(1.0, settings) < needed:
            return None
        if self._credit < (1 - BURST if context.adjustment(0.0, settings) >= needed else 1):
            return None  # a likely one may borrow, so that clutter cannot keep it waiting
        if any(iou(box, old) > SAME_BOX for old, _ in self._refused):
            return None
        if context.adjustment(support := self._support(box), settings) >= needed:
            return support  # a birth costs no credit, so that a crowd is not kept waiting
        self._credit -= 1
        self._refused.append((box, 0.0))
        return None

    def review(self, target: Target, time: float) -> None:
        """Ask the exemplars again when that is due, which is soonest for a target that is in doubt."""
        if target.state is State.TENTATIVE:
            wait = WAIT_TENTATIVE
        elif (
            target.mean_score < self._settings.birth_score or target.confidence < self._settings.greatest_confidence / 2
        ):
            wait = WAIT_DOUBTFUL
        else:
            wait = WAIT_SURE
        if time - target.verified_at > wait and self._credit >= 1:
            self._credit -= 1
            target.support, target.verified_at = (target.support + self._support(target.box)) / 2, time

    def context(self, box: Box, others: Boxes) -> Context:
        """For a box among these other targets."""
        object_class, settings = self._model.object_class, self._settings
        crowding = min(1.0, overlapped(box, others) / CROWDED)
        enough = ENOUGH_PIXELS * object_class.finest * smallness(self._picture.width, self._picture.height)
        too_small = max(0, math.log2(enough / scale_of(box, object_class.usual)))
        penalty = settings.penalty_if_crowded * crowding + settings.penalty_if_small * too_small
        return Context(min(1.0, self._background.share(box) / STANDS_OUT), crowding, penalty)

    def _support(self, box: Box) -> float:
        return self._model.support(self._picture, box) if self._settings.exemplars else 0.0


@kernel
def overlapped(box: Box, others: Boxes) -> float:
    """The share of a box that others overlap."""
    shared = 0.0
    for other in others:
        shared += shared_area(box, other)
    return float(shared / (box[2] * box[3]))
