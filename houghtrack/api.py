"""Images are rows x columns x 3 of uint8, in OpenCV's order: blue, green, red. Boxes are left, top, width, height."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codebook import detection
from codebook.errors import InputError
from codebook.labels.dataset import clipped
from codebook.model import Model
from codebook.picture import Picture
from codebook.training import trainer
from tracker.core import tracker
from tracker.core.settings import Settings
from tracker.core.target import Track

__all__ = ["Detection", "InputError", "Model", "Track", "Tracker", "detect", "train"]
Image = NDArray[np.uint8]


class Detection(NamedTuple):
    box: tuple[float, ...]
    score: float


def _model(model: Model | str | Path) -> Model:
    return model if isinstance(model, Model) else Model.load(model)


def train(
    name: str, examples: Iterable[tuple[Image, ArrayLike]], *, exemplars_only: bool = False, extend: Model | None = None
) -> Model:
    """A model from images and the boxes of every object of the class in each. An image without a box is background."""
    images = []
    for image, given in examples:
        Picture.from_bgr(image)  # for its checks
        boxes = np.array(given, float, ndmin=2) if np.size(given) else np.empty((0, 4))
        if boxes.shape[1:] != (4,) or not np.isfinite(boxes).all():
            raise InputError("each box must be four finite numbers: left, top, width, height")
        images.append(partial(clipped, image, boxes, boxes[:0]))
    return trainer.train(name, images, exemplars_only=exemplars_only, base=extend, hold_out=False).model


def detect(model: Model, image: Image, least: float = 0.5) -> list[Detection]:
    """The objects that score at least `least`, best first."""
    boxes, scores = detection.detect(model, Picture.from_bgr(image))
    return [
        Detection(tuple(box), score)
        for box, score in zip(boxes.tolist(), scores.tolist(), strict=True)
        if score >= least
    ]


class Tracker:
    """Tracks one camera's frames. At most `rate` a second are analysed, and tracks coast through the others."""

    def __init__(self, *models: Model | str | Path, rate: float = 10.0) -> None:
        if not 0 < rate <= 1000:
            raise InputError("the rate must be above 0, and at most 1000")
        self._tracker = tracker.Tracker([_model(model) for model in models or ["person"]], Settings(rate=rate))
        self._time = -math.inf

    def update(self, image: Image, time: float) -> list[Track]:
        """The tracks in the next frame. `time` is in seconds, from any start."""
        if not self._time < time < math.inf:
            raise InputError(f"each frame's time must be later than the last, but {time} follows {self._time}")
        self._time = time = float(time)
        return (
            self._tracker.step(Picture.from_bgr(image), time) if self._tracker.due(time) else self._tracker.tracks(time)
        )

    def follow(self, image: Image, box: Sequence[float]) -> int:
        """Follow what is in this box of the image last given to `update`. Returns its track's id."""
        if self._time == -math.inf or len(box) != 4:
            raise InputError("follow needs a box of four numbers, in an image that update has been given")
        return self._tracker.follow(Picture.from_bgr(image), np.array(box, float), self._time)
