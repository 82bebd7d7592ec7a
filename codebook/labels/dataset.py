"""What every format is read into."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from codebook.arrays import Boxes, Image
from codebook.errors import InputError
from codebook.imaging.boxes import cut_to
from codebook.imaging.images import read_image, turn_as_exif


class Mark(NamedTuple):
    name: str  # of the class
    box: tuple[float, float, float, float]
    ignored: bool = False  # it counts neither for nor against


@dataclass
class LabelledImage:
    """One image of a dataset, with the marks of every class."""

    id: int | str
    path: Path
    marks: list[Mark] = field(default_factory=list)
    size: tuple[float, float] | None = None  # of the image that was labelled; 1 x 1 where boxes are fractions


class Example(NamedTuple):
    """An image, the boxes of one class in it, and the boxes that count neither for nor against."""

    image: Image
    boxes: Boxes
    ignored: Boxes = np.empty((0, 4))


Lazy = Callable[[], Example]  # images are loaded one at a time, so that memory does not grow with their number


def clipped(image: Image, boxes: Boxes, ignored: Boxes) -> Example:
    """Boxes are cut to the picture. One that is mostly outside it, or under two pixels across, is ignored."""
    inside = cut_to(boxes, *image.shape[1::-1])
    whole = (inside[:, 2:].prod(1) >= 0.5 * boxes[:, 2:].prod(1)) & (inside[:, 2:] >= 2).all(1)
    return Example(image, inside[whole], np.vstack([ignored, inside[~whole]]))


def load(entry: LabelledImage, names: Collection[str]) -> Example:
    """The entry's image, upright, with its boxes of these classes in its pixels."""
    image = read_image(entry.path)
    table = np.array([(*mark.box, mark.ignored) for mark in entry.marks if mark.name in names], float).reshape(-1, 5)
    boxes, actual = table[:, :4], np.array(image.shape[1::-1], float)
    if entry.size and min(entry.size) > 0 and tuple(actual) != entry.size and len(boxes):
        scale = actual / entry.size
        if entry.size == (1, 1) or abs(scale[0] / scale[1] - 1) < 0.02:
            boxes = boxes * np.tile(scale, 2)
        elif tuple(actual[::-1]) != entry.size or (turned := turn_as_exif(entry.path, boxes)) is None:
            sizes = "{:g}x{:g}, but was labelled as {:g}x{:g}".format(*actual, *entry.size)
            raise InputError(f"{entry.path}: is {sizes}")
        else:
            boxes = turned
    return clipped(image, boxes[table[:, 4] == 0], boxes[table[:, 4] != 0])


@dataclass
class Dataset:
    path: Path
    entries: list[LabelledImage]
    categories: dict[str, int | str] = field(default_factory=dict)  # COCO's ids
    label_files: list[Path] = field(default_factory=list)

    @property
    def files(self) -> list[Path]:
        return [self.path, *self.label_files, *(entry.path for entry in self.entries)]

    def choose(self, names: Collection[str], likely: str | None = None) -> list[str]:
        """The classes asked for; or else `likely` if it is here; or else the only one that has boxes."""
        present = sorted({mark.name for entry in self.entries for mark in entry.marks if not mark.ignored})
        if not present:
            raise InputError(f"{self.path}: holds no boxes")
        spelling = {name.casefold(): name for name in present} | {name: name for name in present}
        wanted = list(names) or ([likely] if likely and likely.casefold() in spelling else present)
        unknown = [name for name in wanted if name.casefold() not in spelling]
        if unknown or (not names and len(wanted) > 1):
            problem = f"has no box of class {unknown[0]!r}" if unknown else "holds several classes"
            raise InputError(f"{self.path}: {problem}; choose from {', '.join(present[:50])} with --class")
        return [spelling.get(name) or spelling[name.casefold()] for name in wanted]

    def drop_missing(self, allowed: bool) -> str | None:
        """Says which images are missing, if any are. That is an error unless it is `allowed`."""
        missing = [entry.path for entry in self.entries if not entry.path.is_file()]
        if not missing:
            return None
        listed = ", ".join(map(str, missing[:3])) + (", ..." if len(missing) > 3 else "")
        report = f"{self.path}: {len(missing)} of {len(self.entries)} images are missing: {listed}"
        if len(missing) == len(self.entries):
            raise InputError(report)
        if not allowed:
            raise InputError(f"{report}; --skip-missing goes on without them")
        self.entries = [entry for entry in self.entries if entry.path.is_file()]
        return report
