"""Images are rows x columns x 3 of uint8, in OpenCV's order: blue, green, red. Boxes are left, top, width, height."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from codebook.arrays import Boxes, Image
from codebook.detection import detector
from codebook.detection.model import Model
from codebook.errors import InputError
from codebook.imaging.picture import MAX_PIXELS, Picture, check_image
from codebook.labels.dataset import clipped
from codebook.training import trainer
from tracker.config.tables import convert
from tracker.core import tracker
from tracker.core.settings import Settings
from tracker.core.target import Track
from tracker.core.tuning import Tuning
from tracker.learning.teacher import teach_from

__all__ = ["Detection", "InputError", "Model", "Track", "Tracker", "detect", "train"]


class Detection(NamedTuple):
    box: tuple[float, ...]
    score: float


def _model(model: Model | str | Path) -> Model:
    if not isinstance(model, Model | str | Path):
        raise InputError(f"a model must be a name, a path or a Model, not {type(model).__name__}")
    return model if isinstance(model, Model) else Model.load(model)


def _number(value: object, name: str) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r:.40}")
    return float(value)


def _boxes(given: ArrayLike) -> Boxes:
    with suppress(TypeError, ValueError):
        boxes = np.array(given, float, ndmin=2) if np.size(given) else np.empty((0, 4))
        if boxes.shape[1:] == (4,) and np.isfinite(boxes).all():
            return boxes
    raise InputError("each box must be four finite numbers: left, top, width, height")


def train(
    name: str,
    examples: Iterable[tuple[Image, ArrayLike]],
    *,
    exemplars_only: bool = False,
    extend: Model | str | Path | None = None,
) -> Model:
    """A model from images and the boxes of every object of the class in each. An image without a box is background."""
    try:
        pairs = [(image, boxes) for image, boxes in examples]
    except (TypeError, ValueError) as error:
        raise InputError("examples must be pairs of an image and its boxes") from error
    for image, _ in pairs:
        check_image(image)
    images = [partial(clipped, image, _boxes(boxes), np.empty((0, 4))) for image, boxes in pairs]
    base = None if extend is None else _model(extend)
    return trainer.train(name, images, exemplars_only=exemplars_only, base=base, hold_out=False).model


def detect(model: Model | str | Path, image: Image, least: float = 0.5) -> list[Detection]:
    """The objects that score at least `least`, best first. A model that is given by name is loaded each time."""
    least, picture = _number(least, "least"), Picture.from_bgr(image)
    boxes, scores = detector.detect(_model(model), picture)
    return [
        Detection(tuple(box.tolist()), float(score)) for box, score in zip(boxes, scores, strict=True) if score >= least
    ]


class Tracker:
    """Tracks one camera's frames. At most `rate` a second are analysed, and tracks coast through the others."""

    def __init__(
        self, *models: Model | str | Path, rate: float = 10.0, lessons: str | Path | None = None, **tuning: float
    ) -> None:
        """`lessons` is a file. `tuning` takes the config's `sensitivity`, `min_size`, `max_size` and `hold`."""
        if not isinstance(lessons, str | Path | None):
            raise InputError(f"lessons must be a path, not {type(lessons).__name__}")
        if not 0 < _number(rate, "the rate") <= 1000:
            raise InputError("the rate must be above 0, and at most 1000")
        numbers = {key: _number(value, key) for key, value in tuning.items()}
        settings = convert(numbers, Tuning, "Tracker").applied_to(Settings(rate=rate))
        taught = teach_from([_model(model) for model in models or ["person"]], Path(lessons) if lessons else None)
        self._tracker = tracker.Tracker(taught.models, settings)
        self._tracker.attend_to(taught.places)
        self._time, self._shape = -math.inf, tuple[int, ...]()

    def update(self, image: Image, time: float) -> list[Track]:
        """The tracks in the next frame. `time` is in seconds, from any start. A refused frame changes nothing."""
        time = _number(time, "a frame's time")
        if time <= self._time:
            raise InputError(f"each frame's time must be later than the last, but {time} follows {self._time}")
        check_image(image, MAX_PIXELS)
        resized, self._time, self._shape = image.shape != self._shape, time, image.shape
        if resized or self._tracker.due(time):
            return self._tracker.step(Picture.from_bgr(image), time)
        return self._tracker.tracks(time)

    def follow(self, image: Image, box: Sequence[float]) -> int:
        """Follow what is in this box of the image last given to `update`. Returns its track's id."""
        picture, boxes = Picture.from_bgr(image), _boxes(box)
        if image.shape != self._shape or len(boxes) != 1:
            raise InputError("follow needs one box of four numbers, in the image that update last took")
        return self._tracker.follow(picture, boxes[0], self._time)
