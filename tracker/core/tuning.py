"""The few settings that a user may change, for a camera or for one class on it."""

from dataclasses import replace
from typing import Annotated

import msgspec

from tracker.core.settings import Settings

SCORE_RANGE = 0.5  # by how much the least and the greatest sensitivity differ in the scores that they ask for
_Height = Annotated[float, msgspec.Meta(ge=0, le=10)]


class Tuning(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What is None is left as it is."""

    sensitivity: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None  # one half changes nothing
    min_size: _Height | None = None  # a box's longer side, in heights of the frame
    max_size: _Height | None = None
    hold: Annotated[float, msgspec.Meta(ge=0, le=600)] | None = None  # seconds for which a hidden track keeps its id

    def __post_init__(self) -> None:
        if self.max_size is not None and self.max_size <= (self.min_size or 0):
            raise ValueError("max_size must be more than min_size")

    def applied_to(self, settings: Settings) -> Settings:
        lower = 0.0 if self.sensitivity is None else SCORE_RANGE * (self.sensitivity - 0.5)
        return replace(
            settings,
            weak=settings.weak - lower / 2,
            birth_score=settings.birth_score - lower,
            keeping_score=settings.keeping_score - lower / 2,
            min_size=settings.min_size if self.min_size is None else self.min_size,
            max_size=settings.max_size if self.max_size is None else self.max_size,
            keep=settings.keep if self.hold is None else self.hold,
        )
