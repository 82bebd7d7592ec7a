"""The training photographs, and their boxes made fit to learn from."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from codebook.arrays import Array, Boxes, Image
from codebook.imaging.boxes import nms, pairwise_iou
from codebook.labels.dataset import Example, LabelledImage, load
from codebook.labels.reading import read_dataset
from recipes.classes import PERSON, Recipe

STANDING = 2.6  # a whole body's height over its width
LIKELY = 0.65  # the labelling model's score


@dataclass(frozen=True)
class Photo:
    path: Path
    labelled: Boxes  # the boxes as they were given
    levels: list[Image]  # BGR, each half the size of the one before
    objects: Array  # left, top, width, height, and how far the box's size can be trusted
    ignored: Boxes
    complete: bool  # false where many objects have no box


def whole_bodies(labels: Example) -> tuple[Array, Array]:
    """Labels cover what is visible. Lengthen those whose legs are hidden, and set aside the unclear."""
    height, width = labels.image.shape[:2]
    everyone = np.vstack([labels.boxes, labels.ignored])
    (left, top), (right, bottom) = everyone[:, :2].T, (everyone[:, :2] + everyone[:, 2:]).T
    people, ignored = [], list(labels.ignored)
    for x, y, w, h in labels.boxes:
        in_front = (top < y + h) & (bottom > y + 1.15 * h) & (np.minimum(right, x + w) - np.maximum(left, x) > 0.5 * w)
        cut = h < 2.4 * w and (y + h > height - 3 or in_front.any())
        if h < 26 or h < 1.5 * w or x < 1.5 or x + w > width - 1.5 or y < 1:
            ignored.append(np.array([x, y, w, h]))
        else:
            people.append((x, y, w, STANDING * w, 0.3) if cut else (x, y, w, h, 1.0))
    ignored += [np.array([x, y, w, STANDING * w]) for x, y, w, h in ignored if h < 2 * w]
    return np.reshape(people, (-1, 5)), np.reshape(ignored, (-1, 4))


def one_box_each(labels: Example, likely: Boxes) -> tuple[Array, Array]:
    """The labelling model often boxes a vehicle twice, or doubts only whether it is a car or a truck."""
    boxes = np.vstack([labels.boxes, likely])
    trust = np.where(np.arange(len(boxes)) < len(labels.boxes), 1, 0.5)
    kept = nms(boxes, trust, 0.5)
    spanning = (boxes[:, 2:] > 0.9 * np.array(labels.image.shape[1::-1])).any(1)  # these teach the picture's border
    large = kept[(boxes[kept, 2:].prod(1) >= 11**2) & ~spanning[kept]]
    ignored = np.vstack([labels.ignored, boxes])
    return np.column_stack([boxes, trust])[large], ignored[pairwise_iou(ignored, boxes[large]).max(1, initial=0) < 0.6]


def likely_boxes(entry: LabelledImage, classes: tuple[str, ...]) -> Boxes:
    """The labelling model's doubtful boxes that are more often right than not, best first."""
    marks = [mark for mark in entry.marks if mark.ignored and mark.name in classes and mark.score >= LIKELY]
    return np.reshape([mark.box for mark in sorted(marks, key=lambda mark: -mark.score)], (-1, 4))


def load_photos(folder: Path, recipe: Recipe) -> list[Photo]:
    photos = []
    for name, file in recipe.sets.items():
        for entry in read_dataset(folder / name / f"{file}.json").entries:
            if entry.path.name.startswith(recipe.held_out):
                continue
            labels = load(entry, recipe.classes)
            levels = [labels.image]
            for _ in range(3):
                levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
            extra = likely_boxes(entry, recipe.classes)
            objects, ignored = whole_bodies(labels) if recipe is PERSON else one_box_each(labels, extra)
            crowded = recipe is PERSON and entry.path.name.startswith("shtechb")
            photos.append(Photo(entry.path, labels.boxes, levels, objects, ignored, not crowded))
    return photos
