"""The packaged exemplars: patches of objects, and as background those of what the class's votes mistake for one."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from codebook.arrays import Box, Boxes, Codes, Words
from codebook.detection.descriptor import Windows
from codebook.detection.exemplars import Exemplars
from codebook.detection.model import Model
from codebook.imaging.boxes import covered, pairwise_iou
from codebook.imaging.picture import Picture
from codebook.training.exemplar_samples import ExemplarSamples
from codebook.training.trainer import KEPT_EXAMPLES
from codebook.training.vote_samples import VoteSamples
from recipes.classes import CYCLE, PERSON, scale_of
from recipes.crops import Crop

OBJECTS, ALARMS = 4000, 2500  # of each class
ALARM = 0.15  # the score from which a false maximum is kept
MISFIT = 0.2  # the IoU with an object up to which a maximum is false
AT_ORIGIN = np.array([[0.0, 0, 1]])


class Case(NamedTuple):
    picture: Picture
    box: Box
    seen_as: Box  # the box that the votes gave it, if they found it
    score: float


class Cases(NamedTuple):
    objects: list[Case]
    alarms: list[Case]


def in_crop(box: Box, crop: Crop) -> bool:
    sides = 2 * np.array(crop.pixels.shape[1::-1])
    return bool(min(box[:2]) > 0 and min(sides - box[:2] - box[2:]) > 0)


def boxes_of(crop: Crop, numbers: set[int], trusted: bool) -> Boxes:
    return np.reshape(
        [each.box for each in crop.labels if each.number in numbers and bool(each.trust) == trusted], (-1, 4)
    )


def is_false(box: Box, number: int, crop: Crop) -> bool:
    """Whether a box fits none of its class, where the set's labels can show that. It may be a part of one."""
    if pairwise_iou(box[None], boxes_of(crop, {number}, True)).max(initial=0) > MISFIT:
        return False
    if covered(box, boxes_of(crop, {number}, False)) > 0.1:
        return False
    others = set(range(len(crop.absent))) - ({PERSON, CYCLE} if number in (PERSON, CYCLE) else {number})
    return bool(crop.absent[number] == 1 or pairwise_iou(box[None], boxes_of(crop, others, True)).max(initial=0) > 0.4)


def gather(models: list[Model], crops: Iterable[Crop]) -> list[Cases]:
    """For each class, its objects and its false alarms."""
    found = [Cases([], []) for _ in models]
    for crop in crops:
        windows, shift = Windows(models[0].descriptor.encode(crop.pixels[None]), AT_ORIGIN), np.r_[crop.corner, 0, 0]
        for number, (model, (objects, alarms)) in enumerate(zip(models, found, strict=True)):
            boxes, scores, *_ = model.maxima(windows, ALARM)
            for box, its_number, _, trust in crop.labels:
                if its_number == number and trust == 1 and 0.6 < scale_of(box, number) < 1.5 and in_crop(box, crop):
                    fitting = scores * (pairwise_iou(box[None], boxes)[0] > 0.5)
                    seen_as = boxes[fitting.argmax()] if fitting.any() else box
                    objects.append(Case(crop.picture, box - shift, seen_as - shift, fitting.max(initial=0)))
            for box, score in zip(boxes, scores, strict=True):
                if in_crop(box, crop) and is_false(box, number, crop):
                    alarms.append(Case(crop.picture, box - shift, box - shift, score))
    return found


def make_exemplars(model: Model, cases: Cases, scenery: Words) -> Exemplars:
    samples = ExemplarSamples(model.object_class, model.exemplar_descriptor, np.random.default_rng(0))
    for picture, box, *_ in cases.objects[:OBJECTS]:
        samples.add_object(picture, box, box)
    for picture, box, *_ in sorted(cases.alarms, key=lambda case: -case.score)[:ALARMS]:
        samples.add_wrong(picture, box, box)
    samples.background.append(scenery)
    return samples.exemplars()


def make_examples(model: Model, cases: Cases) -> Codes:
    """The quick codes of some objects, which a model keeps so that extending it forgets nothing."""
    samples = VoteSamples(model.object_class, model.descriptor, np.random.default_rng(0))
    for picture, box, *_ in cases.objects[:KEPT_EXAMPLES]:
        samples.add_object(picture, box, box)
    return np.array(samples.centred)
