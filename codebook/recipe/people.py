"""The training photographs, with their boxes grown to whole bodies, and people cut out of them."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from codebook.annotations import Annotations, Labelled
from codebook.boxes import Array, overlaps

# darmstadt-street is left out, because it shows the street of one benchmark sequence.
SETS = {
    "pool": "model-labelled",
    "inria": "model-labelled",
    "ccp-people": "model-labelled",
    "vehicles-highway": "model-labelled",
    "caltech-ped": "train",
    "coco-people": "train",
    "backgrounds": "train",
}
STANDING = 2.6  # a whole body's height over its width
CUTOUT_HEIGHT = 112


@dataclass(frozen=True)
class Photo:
    labels: Labelled
    levels: list[Array]  # BGR, each half the size of the one before
    people: Array  # left, top, width, height, and how far the box's size can be trusted
    ignored: Array
    thorough: bool  # false where many people have no box


def whole_bodies(labels: Labelled, width: int, height: int) -> tuple[Array, Array]:
    """Labels cover what is visible. Lengthen those whose legs are hidden, and set aside the unclear."""
    everyone = np.vstack([labels.boxes, labels.ignored])
    left, top, right, bottom = *everyone[:, :2].T, *(everyone[:, :2] + everyone[:, 2:]).T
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


def load_photos(folder: Path) -> list[Photo]:
    photos = []
    for name, file in SETS.items():
        for labels in Annotations(folder / name / f"{file}.json").images("person"):
            levels = [np.asarray(cv2.imread(str(labels.path)))]
            for _ in range(3):
                levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
            people, ignored = whole_bodies(labels, levels[0].shape[1], levels[0].shape[0])
            photos.append(Photo(labels, levels, people, ignored, not labels.path.name.startswith("shtechb")))
    return photos


def cut_out(image: Array, box: Array) -> Array | None:
    """A person as BGRA, by GrabCut from a body-shaped guess; None if the outline is implausible."""
    scale, margin = CUTOUT_HEIGHT / box[3], 8
    width = round(box[2] * scale)
    shift = np.array([[scale, 0, margin - box[0] * scale], [0, scale, margin - box[1] * scale]])
    size = (width + 2 * margin, CUTOUT_HEIGHT + 2 * margin)
    crop = cv2.warpAffine(image, shift, size, borderMode=cv2.BORDER_REPLICATE)
    marks = np.full(crop.shape[:2], cv2.GC_BGD, np.uint8)
    body, middle = marks[margin:-margin, margin:-margin], width // 2
    body[:] = cv2.GC_PR_BGD
    body[18:, width // 6 : -width // 6] = body[:18, middle - 6 : middle + 6] = cv2.GC_PR_FGD
    body[7:62, middle - 2 : middle + 2] = cv2.GC_FGD
    cv2.grabCut(crop, marks, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    inside = body & 1
    if not 0.4 < inside.mean() < 0.72 or inside[4:-4].sum(1).min() < 3:
        return None
    alpha = cv2.GaussianBlur(inside * np.uint8(255), (3, 3), 0.7)
    return np.dstack([crop[margin:-margin, margin:-margin], alpha])


def cut_outs(photos: list[Photo]) -> list[Array]:
    """Everyone tall, whole and clear of other people."""
    found = []
    for photo in photos:
        for person in photo.people:
            tall = person[4] == 1 and person[3] > max(85, 2.1 * person[2])
            if tall and (overlaps(person[None, :4], photo.labels.boxes) > 0.08).sum() == 1:
                found.append(cut_out(photo.levels[0], person))
    return [cutout for cutout in found if cutout is not None]
