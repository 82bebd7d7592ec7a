"""The lines, zones and masks of a camera, as the config gives them. Points are fractions of the frame."""

from typing import Annotated, Literal

import msgspec
import numpy as np

from codebook.arrays import Array

MAX_PLACES = 200  # of each kind, for one camera
MAX_POINTS = 100
_Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Metres = Annotated[float, msgspec.Meta(ge=-1e7, le=1e7)]
Point = tuple[_Fraction, _Fraction]
Anchor = Literal["feet", "middle", "head"]  # the point of a box that counts


class Place(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    points: Annotated[tuple[Point, ...], msgspec.Meta(max_length=MAX_POINTS)]
    classes: tuple[str, ...] = ()  # none means all

    def concerns(self, name: str) -> bool:
        return not self.classes or name in self.classes


class Line(Place, frozen=True, kw_only=True):
    def __post_init__(self) -> None:
        if len(self.points) != 2 or self.points[0] == self.points[1]:
            raise ValueError("a line needs two different points")


class Mask(Place, frozen=True, kw_only=True):
    def __post_init__(self) -> None:
        if len(self.points) < 3 or np.linalg.matrix_rank(np.subtract(self.points, self.points[0]), 1e-6) < 2:
            raise ValueError("an area needs three or more points, not all in a line")


class Zone(Mask, frozen=True, kw_only=True):
    linger: Annotated[float, msgspec.Meta(gt=0, le=1e7)] = 30.0  # seconds


class Ground(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Four points on the ground, and where they lie on a plan of it."""

    points: tuple[Point, Point, Point, Point]
    metres: Annotated[tuple[tuple[_Metres, _Metres], ...], msgspec.Meta(min_length=4, max_length=4)]

    def __post_init__(self) -> None:
        self.homography()

    def homography(self) -> Array:
        """From the frame to the plan, signed so that its last row is positive below the horizon."""

        def basis(points: tuple[tuple[float, float], ...]) -> tuple[Array, Array]:
            corners = np.vstack([np.transpose(points), np.ones(4)])
            centred = corners - np.r_[corners[:2].mean(1), 0][:, None]
            areas = np.array([np.linalg.det(np.delete(centred, n, 1)) for n in range(4)])
            if abs(areas).min() <= 1e-3 * abs(areas).max():
                raise ValueError("no three of the four points may lie in a line")
            weights = np.linalg.solve(corners[:, :3], corners[:, 3])
            return corners[:, :3] * weights, np.sign(weights)

        (frame, signs), (plan, same_signs) = basis(self.points), basis(self.metres)
        if (signs != same_signs).any():
            raise ValueError("points and metres must list the corners in the same order")
        return np.asarray(plan @ np.linalg.inv(frame))


class Places(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    lines: dict[str, Line] = {}
    zones: dict[str, Zone] = {}
    masks: dict[str, Mask] = {}
    ground: Ground | None = None
    anchor: Anchor = "feet"

    def counts_in(self, zone: str, name: str) -> bool:
        """Whether there is such a zone, and it is for this class."""
        return zone in self.zones and self.zones[zone].concerns(name)
