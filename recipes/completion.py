"""A photograph's own labels, completed from the labelling model's proposals."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from codebook.arrays import Array, Box
from codebook.imaging.boxes import iou, nms, shared_area
from recipes.classes import CLASSES, CYCLE, PERSON, VEHICLE
from recipes.photos import FEWEST_PIXELS, Label, Photo

SURE = 0.92  # the score from which a proposal is trusted
LARGE = 40  # pixels along a box's longer side, from which the model draws it better than most sets do
CROWD = 40  # proposals of people, from which the model has probably missed others
STANDING = 2.6  # a whole body's height over its width


def distinct(proposals: Array) -> Iterator[Label]:
    """One label for each object. It is trusted if the model is sure of it."""
    for number in np.unique(proposals["number"]).tolist():
        own = proposals[proposals["number"] == number]
        boxes, scores = own["box"].astype(float), own["score"].astype(float)
        for n in nms(boxes, scores, 0.5):
            if number >= len(CLASSES):
                yield from (Label(boxes[n], each, trust=0) for each in range(len(CLASSES)) if each != PERSON)
            elif scores[n] > SURE and max(boxes[n, 2:]) >= FEWEST_PIXELS:
                yield Label(boxes[n], number, int(own["kind"][n]) if number == VEHICLE else -1)
            else:
                yield Label(boxes[n], number, trust=0)


def explains(old: Label, box: Box, number: int) -> bool:
    """Whether a proposal is only another view of a labelled object: a part of it, or the same by another name."""
    if old.number == number:
        return iou(old.box, box) > 0.4 or shared_area(old.box, box) > 0.85 * max(box[2:].prod(), old.box[2:].prod() / 4)
    return {old.number, number} != {PERSON, CYCLE} and bool(old.trust) and iou(old.box, box) > 0.6


def merged(own: list[Label], proposed: list[Label]) -> list[Label]:
    labels, untouched = list(own), set(range(len(own)))
    for new in proposed:
        overlaps = {n: iou(own[n].box, new.box) for n in untouched if own[n].number == new.number and own[n].trust}
        if overlaps and overlaps[best := max(overlaps, key=overlaps.__getitem__)] > 0.5:
            untouched.remove(best)
            if new.trust and max(new.box[2:]) >= LARGE:
                labels[best] = own[best]._replace(box=new.box)
        elif not any(explains(old, new.box, new.number) for old in own):
            labels.append(new)
    return labels


def whole_body(label: Label, others: Array, height: int) -> Label:
    """Labels cover what is visible. Lengthen a standing person whose legs are behind somebody, or out of view."""
    x, y, w, h = label.box
    (left, top), (right, bottom) = others[:, :2].T, (others[:, :2] + others[:, 2:]).T
    in_front = (top < y + h) & (bottom > y + 1.15 * h) & (np.minimum(right, x + w) - np.maximum(left, x) > 0.5 * w)
    if 1.5 * w < h < 2.4 * w and (y + h > height - 3 or in_front.any()):
        return label._replace(box=np.array([x, y, w, STANDING * w]), trust=0.3)
    return label


def completed(photo: Photo, proposals: Array) -> Photo:
    labels, height = merged(photo.labels, list(distinct(proposals))), len(photo.levels[0])
    if photo.source.standing:
        people = np.reshape([label.box for label in labels if label.number == PERSON], (-1, 4))
        labels = [whole_body(each, people, height) if each.number == PERSON and each.trust else each for each in labels]
    absent = photo.absent.copy()
    if (proposals["number"] == PERSON).sum() > CROWD:
        absent[PERSON] = min(absent[PERSON], 0.3)
    return replace(photo, labels=labels, absent=absent)
