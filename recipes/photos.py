"""The training photographs, and their boxes made fit to learn from."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import msgspec
import numpy as np
from tqdm import tqdm

from codebook.arrays import Array, Box
from codebook.imaging.boxes import iou
from codebook.labels.dataset import LabelledImage, load
from codebook.labels.reading import read_dataset
from recipes.classes import CLASSES, KINDS, NAMES, PERSON, USUAL_NAMES, VEHICLE, scale_of

SOURCES = Path(__file__).with_name("sources.toml")
STANDING = 2.6  # a whole body's height over its width
LONGEST = 720  # pixels that a photograph is kept at, at most
FEWEST_PIXELS = 13  # along a box's longer side, to be learned from


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One table of sources.toml, which explains the keys."""

    absent: dict[str, float]
    share: float
    git: str | None = None
    labels: tuple[str, ...] = (".",)
    names: dict[str, list[str]] = msgspec.field(default_factory=USUAL_NAMES.copy)
    standing: bool = False
    any_angle: float = 0.0
    skip: tuple[str, ...] = ()


class Label(NamedTuple):
    box: Box
    number: int  # of its class
    kind: int = -1  # its place in KINDS, if it is a vehicle of a known kind
    trust: float = 1.0  # in the box's size; 0 for a box that counts neither for nor against


@dataclass(frozen=True)
class Photo:
    name: str
    source: Source
    levels: list[Array]  # BGR, each half the size of the one before
    labels: list[Label]
    absent: Array  # by class, how surely it is nowhere but in the labels


def read_sources(path: Path = SOURCES) -> dict[str, Source]:
    return msgspec.convert(tomllib.loads(path.read_text()), dict[str, Source])


def whole_body(label: Label, others: Array, height: int) -> Label:
    """Labels cover what is visible. Lengthen a standing person whose legs are behind somebody, or out of view."""
    x, y, w, h = label.box
    (left, top), (right, bottom) = others[:, :2].T, (others[:, :2] + others[:, 2:]).T
    in_front = (top < y + h) & (bottom > y + 1.15 * h) & (np.minimum(right, x + w) - np.maximum(left, x) > 0.5 * w)
    if 1.5 * w < h < 2.4 * w and (y + h > height - 3 or in_front.any()):
        return label._replace(box=np.array([x, y, w, STANDING * w]), trust=0.3)
    return label


def read_labels(entry: LabelledImage, source: Source) -> tuple[Array, list[Label]]:
    labels: list[Label] = []
    ours = {theirs: name for name, names in source.names.items() for theirs in names}
    image = load(entry, []).image
    zoom = np.tile(
        np.divide(image.shape[1::-1], entry.size if entry.size and min(entry.size) else image.shape[1::-1]), 2
    )
    for mark in sorted(entry.marks, key=lambda mark: mark.ignored):
        name, box = ours.get(mark.name), np.multiply(mark.box, zoom)
        if name is None or min(box[2:]) < 2:
            continue
        if name == "unsure":
            labels += [Label(box, number, trust=0) for number in range(len(CLASSES))]
            continue
        label = Label(box, VEHICLE, KINDS.index(name)) if name in KINDS else Label(box, NAMES.index(name))
        # A labelling model often boxes one object twice, as when it doubts whether it is a car or a truck.
        if not any(
            old.number == label.number and iou(old.box, box) > (0.55 if mark.ignored else 0.8) for old in labels
        ):
            labels.append(label._replace(trust=0) if mark.ignored or max(box[2:]) < FEWEST_PIXELS else label)
    if source.standing:
        people = np.reshape([label.box for label in labels if label.number == PERSON], (-1, 4))
        labels = [
            whole_body(each, people, len(image)) if each.number == PERSON and each.trust else each for each in labels
        ]
    return image, labels


def make_photo(entry: LabelledImage, source: Source) -> Photo:
    """Shrunk as far as its smallest object allows, to spare memory."""
    image, labels = read_labels(entry, source)
    smallest = min((scale_of(label.box, label.number) for label in labels if label.trust), default=0)
    zoom = min(1, LONGEST / max(image.shape), max(1.6 / max(smallest, 0.1), 260 / max(image.shape)))
    levels = [cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)]
    for _ in range(3):
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    absent = np.array([source.absent.get(name, 0) for name in NAMES], np.float32)
    if entry.path.name.startswith("shtechb"):  # the labelling model missed many at the back of these crowds
        absent[PERSON] = 0.3
    return Photo(entry.path.name, source, levels, [label._replace(box=label.box * zoom) for label in labels], absent)


def distinct_entries(folder: Path, source: Source) -> Iterator[LabelledImage]:
    """Roboflow's exports hold each picture several times, under names that differ only after `.rf.`."""
    seen = set()
    for labels in source.labels:
        for entry in read_dataset(folder / labels).entries:
            name = entry.path.name.partition(".rf.")[0]
            unlabelled = source.git and not entry.marks
            if name not in seen and not name.startswith(source.skip) and entry.path.is_file() and not unlabelled:
                seen.add(name)
                yield entry


def load_photos(folder: Path, sources: dict[str, Source]) -> list[Photo]:
    photos = []
    for name, source in sources.items():
        for entry in tqdm(list(distinct_entries(folder / name, source)), name, mininterval=30):
            photos.append(make_photo(entry, source))
    return photos
