"""The packaged classes, and the names that label files give them."""

from typing import Literal

from codebook.arrays import Box
from codebook.detection.object_class import ObjectClass
from codebook.imaging import boxes

SUPPORT_RANGE = 0.43  # wider than a user's class has, since the strong descriptor was trained on these


def _packaged(name: str, size: tuple[float, float], support: float, kinds: tuple[str, ...] = ()) -> ObjectClass:
    walks, weight = name == "person", 0.1 if name == "vehicle" else 0.25
    motion: Literal["walking", "driving"] = "walking" if walks else "driving"
    return ObjectClass(name, size, 1.0, 0.6, "fit", motion, walks, weight, support, SUPPORT_RANGE, kinds)


CLASSES = [
    _packaged("person", (40.0, 68.0), 0.42),
    _packaged("vehicle", (56.0, 40.0), 0.52, ("car", "bus", "truck")),
    _packaged("cycle", (40.0, 52.0), 0.3),
    _packaged("animal", (56.0, 52.0), 0.45),
]
NAMES = [each.name for each in CLASSES]
PERSON, VEHICLE, CYCLE, ANIMAL = range(4)
KINDS = CLASSES[VEHICLE].kinds
SMALLEST, LARGEST = 0.55, 1.7  # the objects that one scale answers for, relative to the usual size

# By our class or kind, its usual names in label files. What is "unsure" counts neither for nor against.
USUAL_NAMES = {
    "person": ["person"],
    "vehicle": ["vehicle"],
    "car": ["car"],
    "bus": ["bus"],
    "truck": ["truck"],
    "cycle": ["bicycle", "motorbike", "motorcycle"],
    "animal": ["cat", "dog", "horse", "sheep", "cow", "bear", "zebra"],
    "unsure": ["cyclist", "elephant", "giraffe", "teddy bear", "train", "bird"],
}


def scale_of(box: Box, number: int) -> float:
    return boxes.scale_of(box, CLASSES[number].usual)
