"""What a model says of the class that it finds."""

import math
from functools import cached_property
from typing import Annotated, Literal

import msgspec
import numpy as np

from codebook.arrays import Array, Scores
from codebook.imaging.boxes import BY_AREA, BY_FIT, BY_HEIGHT, UsualBox
from codebook.imaging.patches import STRIDE

MEASURES = {"height": BY_HEIGHT, "area": BY_AREA, "fit": BY_FIT}
_Side = Annotated[float, msgspec.Meta(ge=8, le=256)]
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class ObjectClass(msgspec.Struct, frozen=True, dict=True):
    name: _Name
    size: tuple[_Side, _Side]  # a usual object's width and height, at the scale that windows are cut at
    octaves: Annotated[float, msgspec.Meta(ge=0.25, le=1)]  # the range of sizes that one scale answers for
    finest: Annotated[float, msgspec.Meta(ge=0.25, le=1)]  # a picture's pixels to a window's, for the smallest objects
    measure: Literal["height", "area", "fit"]  # what sets a box's scale: "fit" is the zoom at which it just fits `size`
    motion: Literal["walking", "driving"]  # the tracker's motion model
    whole_body: bool  # boxes cover hidden parts, and may pass the picture's edge
    exemplar_weight: _Share  # the exemplars' share of a detection in a still image; the codebook has the rest
    usual_support: _Share = 0.3  # that the exemplars give a doubtful object; more counts for it, and less against
    support_range: Annotated[float, msgspec.Meta(ge=0.01, le=2)] = 0.2  # how much more they give a clear object
    kinds: Annotated[tuple[_Name, ...], msgspec.Meta(max_length=32)] = ()  # that it tells apart within the class

    @cached_property
    def usual(self) -> UsualBox:
        return UsualBox(float(self.size[0]), float(self.size[1]), MEASURES[self.measure])

    @cached_property
    def reach(self) -> tuple[int, int]:
        """The rows and columns of patches that vote for one object: its box and a cell all round."""
        wide, tall = (2 * math.ceil((side / STRIDE - 1) / 2) + 3 for side in self.size)
        return tall, wide

    @property
    def close_up(self) -> tuple[int, int]:
        """The rows and columns of cells in a window round one object."""
        tall, wide = self.reach
        return tall + 2, wide + 2 if self.size[0] > self.size[1] else wide

    @property
    def patches(self) -> float:
        """In a usual object's box."""
        return self.size[0] * self.size[1] / STRIDE**2

    def score(self, hypotheses: Array) -> Scores:
        """Counts of merged hypotheses, on the scale of a codebook's scores."""
        return np.asarray(hypotheses**2 / (hypotheses**2 + (self.patches / 3) ** 2))


def traits_of_shape(width: float, height: float) -> dict[str, object]:
    """For a class of which only the usual shape is known. One over twice as tall as wide is taken to be like a person.

    Its limbs swing, so its height tells its scale best. Anything else may be as fast as a vehicle.
    """
    if height > 2 * width:
        return {"measure": "height", "motion": "walking", "whole_body": True}
    return {"measure": "area", "motion": "driving", "whole_body": False}
