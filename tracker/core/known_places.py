"""Where a user has pointed at an object. The search is slow to reach what is small and still, so these are added."""

from collections.abc import Mapping

import numpy as np

from codebook.arrays import Boxes
from tracker.core.search import novel

EVERY = 2.0  # seconds


class KnownPlaces:
    def __init__(self, places: Mapping[str, Boxes]) -> None:
        """By class, in fractions of the picture."""
        self._places, self._wait, self._is_due = places, 0.0, False

    def advance(self, elapsed: float) -> None:
        self._is_due = self._wait <= elapsed
        self._wait = EVERY if self._is_due else self._wait - elapsed

    def added_to(self, candidates: Boxes, name: str, size: tuple[int, int], tracked: Boxes) -> Boxes:
        if not self._is_due or name not in self._places:
            return candidates
        boxes = self._places[name] * (size * 2)
        return np.vstack([candidates, novel(boxes, np.ones(len(boxes)), tracked)])
