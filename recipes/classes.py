"""The packaged classes, and the names that label files give them."""

from codebook.arrays import Box
from codebook.detection.object_class import ObjectClass
from codebook.imaging import boxes


def _packaged(name: str, size: tuple[float, float], walks: bool = False, kinds: tuple[str, ...] = ()) -> ObjectClass:
    return ObjectClass(name, size, 1.0, 0.6, "fit", "walking" if walks else "driving", walks, 0.3, kinds)


CLASSES = [
    _packaged("person", (40.0, 68.0), walks=True),
    _packaged("vehicle", (56.0, 40.0), kinds=("car", "bus", "truck")),
    _packaged("cycle", (40.0, 52.0)),
    _packaged("animal", (56.0, 52.0)),
]
NAMES = [each.name for each in CLASSES]
PERSON, VEHICLE, CYCLE, ANIMAL = range(4)
KINDS = CLASSES[VEHICLE].kinds
SMALLEST, LARGEST = 0.55, 1.45  # the objects that one scale answers for, relative to the usual size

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
