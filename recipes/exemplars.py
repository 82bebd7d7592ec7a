"""The packaged exemplars: patches of objects, and as background those of what the class's votes mistake for one."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from codebook.arrays import Box, Boxes, Codes, Words
from codebook.detection.descriptor import Windows
from codebook.detection.exemplars import Exemplars
from codebook.detection.model import Model
from codebook.imaging.boxes import pairwise_iou
from codebook.imaging.picture import Picture
from codebook.training.exemplar_samples import ExemplarSamples
from codebook.training.trainer import KEPT_EXAMPLES
from codebook.training.vote_samples import VoteSamples
from recipes.classes import CYCLE, PERSON, scale_of
from recipes.crops import Crop

OBJECTS, ALARMS = 4000, 2500  # of each class
ALARM = 0.15  # the score from which a false maximum is kept
AT_ORIGIN = np.array([[0.0, 0, 1]])


class Case(NamedTuple):
    picture: Picture
    box: Box
    score: float = 0.0  # of a false alarm


class Cases(NamedTuple):
    objects: list[Case]
    alarms: list[Case]


def in_crop(box: Box, crop: Crop) -> bool:
    sides = 2 * np.array(crop.pixels.shape[1::-1])
    return bool(min(box[:2]) > 0 and min(sides - box[:2] - box[2:]) > 0)


def boxes_of(crop: Crop, numbers: set[int], trusted: bool) -> Boxes:
    """Those of these classes, if they are not far too large for the crop's scale."""
    chosen = [each for each in crop.labels if each.number in numbers and (each.trust or not trusted)]
    return np.reshape([each.box for each in chosen if scale_of(each.box, each.number) < 2.5], (-1, 4))


def is_false(box: Box, number: int, crop: Crop) -> bool:
    """Whether a box is on none of its class, where the set's labels can show that."""
    if pairwise_iou(box[None], boxes_of(crop, {number}, False)).max(initial=0) > 0.05:
        return False
    others = set(range(len(crop.absent))) - ({PERSON, CYCLE} if number in (PERSON, CYCLE) else {number})
    return bool(crop.absent[number] == 1 or pairwise_iou(box[None], boxes_of(crop, others, True)).max(initial=0) > 0.4)


def gather(models: list[Model], crops: Iterable[Crop]) -> list[Cases]:
    """For each class, a random share of its objects, and its worst false alarms."""
    found, random = [Cases([], []) for _ in models], np.random.default_rng(0)
    for crop in crops:
        windows, shift = Windows(models[0].descriptor.encode(crop.pixels[None]), AT_ORIGIN), np.r_[crop.corner, 0, 0]
        for box, number, _, trust in crop.labels:
            if trust == 1 and 0.6 < scale_of(box, number) < 1.5 and in_crop(box, crop):
                found[number].objects.append(Case(crop.picture, box - shift))
        for number, model in enumerate(models):
            maxima = model.maxima(windows, ALARM)
            for box, score in zip(maxima.boxes, maxima.scores, strict=True):
                if in_crop(box, crop) and is_false(box, number, crop):
                    found[number].alarms.append(Case(crop.picture, box - shift, score))
    return [
        Cases(
            [objects[n] for n in random.permutation(len(objects))[:OBJECTS]],
            sorted(alarms, key=lambda case: -case.score)[:ALARMS],
        )
        for objects, alarms in found
    ]


def make_exemplars(model: Model, cases: Cases, scenery: Words) -> Exemplars:
    samples = ExemplarSamples(model.object_class, model.exemplar_descriptor, np.random.default_rng(0))
    for picture, box, _ in cases.objects:
        samples.add_object(picture, box, box)
    for picture, box, _ in cases.alarms:
        samples.add_wrong(picture, box, box)
    samples.background.append(scenery)
    return samples.exemplars()


def make_examples(model: Model, cases: Cases) -> Codes:
    """The quick codes of some objects, which a model keeps so that extending it forgets nothing."""
    samples = VoteSamples(model.object_class, model.descriptor, np.random.default_rng(0))
    for picture, box, _ in cases.objects[:KEPT_EXAMPLES]:
        samples.add_object(picture, box, box)
    return np.array(samples.centred)
