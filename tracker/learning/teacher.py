"""A camera's models, as its lessons change them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from codebook.arrays import Boxes
from codebook.detection.model import Model
from codebook.errors import InputError
from codebook.imaging.boxes import pairwise_iou, scale_of
from codebook.imaging.picture import Picture
from codebook.training.teaching import Shown, corrected, new_model
from tracker.core.search import smallness
from tracker.core.settings import Settings
from tracker.core.target import Track
from tracker.core.tracker import RIDING
from tracker.learning.kept_frames import decode
from tracker.learning.lessons import Lesson, classes_of, load

MAX_NEW_CLASSES = 4
SAME_OBJECT = 0.5  # IoU
FINEST = 0.3  # that a small object's lesson can make a model's search


class Taught(NamedTuple):
    models: list[Model]
    places: dict[str, Boxes]  # by class, where its objects were shown, in fractions of the picture


def teach(models: Sequence[Model], lessons: Sequence[Lesson]) -> Taught:
    """The same models and lessons always give the same result. A model that no lesson concerns is passed on."""
    given, classes = {model.name: model for model in models}, classes_of(models, lessons)
    if len(classes) - len(given) > MAX_NEW_CLASSES:
        raise InputError(f"lessons can add at most {MAX_NEW_CLASSES} classes to a camera")
    taught = Taught([], {})
    for name in classes:
        objects = [_shown(lesson) for lesson in lessons if lesson.name == name]
        model, missed = (given[name], objects) if name in given else (new_model(name, objects), [])
        against = [lesson for lesson in lessons if contradicts(lesson, name)]
        wrong = [_shown(each) for each in against if each.name is None or _is_fooled(model, _shown(each))]
        taught.models.append(_seeking(corrected(model, missed, wrong), lessons) if missed or wrong else model)
        if objects:
            taught.places[name] = np.array([each.box for each in objects])
    return taught


def teach_from(models: Sequence[Model], path: Path | None) -> Taught:
    return teach(models, load(path) if path else [])


def spelled(name: str | None, classes: list[str]) -> str | None:
    """As the class is spelled already, so that a phone's capital letter does not make a second one."""
    if name is None or name in classes:
        return name
    return {each.casefold(): each for each in classes}.get(name.strip().casefold(), name.strip())


def contradicts(lesson: Lesson, name: str) -> bool:
    """Whether it says that its box holds no object of this class."""
    return lesson.name != name and {lesson.name, name} not in RIDING


def mistaken(tracks: list[Track], picture: Picture, lesson: Lesson) -> set[int]:
    """The ids of the tracks that a lesson on this picture shows to be wrong."""
    box = lesson.box_in(picture.width, picture.height)
    overlaps = pairwise_iou(box[None], np.reshape([track.box for track in tracks], (-1, 4)))[0]
    return {
        track.id
        for track, overlap in zip(tracks, overlaps, strict=True)
        if overlap > SAME_OBJECT and contradicts(lesson, track.name)
    }


def _shown(lesson: Lesson) -> Shown:
    return Shown(partial(decode, lesson.jpeg), lesson.box_in(1, 1))


def _is_fooled(model: Model, shown: Shown) -> bool:
    image, box = shown.load()
    maxima = model.maxima(model.look_closely(Picture.from_bgr(image), box[None]), Settings.floor)
    return bool((pairwise_iou(box[None], maxima.boxes) > SAME_OBJECT).any())


def _seeking(model: Model, lessons: Sequence[Lesson]) -> Model:
    """It looks for objects as small as any that it was shown."""
    usual, finest = model.object_class.usual, model.object_class.finest
    scales = [
        scale_of(np.array(each.box), usual) / smallness(*each.size) for each in lessons if each.name == model.name
    ]
    finest = min([finest, *(max(FINEST, scale) for scale in scales)])
    return replace(model, object_class=msgspec.structs.replace(model.object_class, finest=finest))
