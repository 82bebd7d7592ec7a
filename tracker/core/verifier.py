"""The exemplar detector's verdict on a box. It costs several close-ups, so it is asked sparingly."""

from codebook.arrays import Box
from codebook.detection.model import Model
from codebook.imaging.boxes import iou
from codebook.imaging.picture import Picture
from tracker.core.settings import Settings

BURST = 30  # verdicts that may be saved up
FULL_SUPPORT = 0.2
REFUSED_FOR = 1.0  # seconds in which a refused box is not asked about again
SAME_BOX = 0.7  # IoU


class Verifier:
    def __init__(self, model: Model, settings: Settings) -> None:
        self._model, self._settings = model, settings
        self._credit = float(BURST)
        self._refused: list[tuple[Box, float]] = []  # each with the seconds since

    def advance(self, elapsed: float) -> None:
        self._credit = min(BURST, self._credit + elapsed * self._settings.verdicts_a_second)
        self._refused = [(box, age + elapsed) for box, age in self._refused if age + elapsed < REFUSED_FOR]

    def support(self, picture: Picture, box: Box) -> float | None:
        """Over the class's usual, and at most FULL_SUPPORT; None if it cannot be asked now."""
        if not self._settings.exemplars:
            return 0.0
        if self._credit < 1 or any(iou(box, old) > SAME_BOX for old, _ in self._refused):
            return None
        self._credit -= 1
        close_up = self._model.look_for_exemplars(picture, box[None]).at(0)
        return min(
            FULL_SUPPORT, self._model.exemplars.verdict(close_up, box).support - self._model.object_class.usual_support
        )

    def refuse(self, box: Box) -> None:
        self._refused.append((box, 0.0))

    def accept(self) -> None:
        """A birth costs no credit, so that a crowd is not kept waiting."""
        self._credit += 1
