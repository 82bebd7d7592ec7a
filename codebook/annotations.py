"""Labelled images, read from a COCO file that lies beside its `images/` folder."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from codebook.boxes import Array
from codebook.errors import InputError

MAX_FILE_BYTES = 1 << 30


class _Image(msgspec.Struct):
    id: int | str
    file_name: str


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    iscrowd: bool | int = 0


class _Coco(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category] = []
    annotations: list[_Annotation] = []


@dataclass(frozen=True)
class Labelled:
    """One image, the boxes of one class in it, and the boxes that count neither for nor against."""

    id: int | str
    path: Path
    boxes: Array
    ignored: Array


class Annotations:
    """A COCO file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MB")
        try:
            self._coco = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Coco, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"{path}: not a COCO file in UTF-8: {error}") from None
        self.classes = {category.name: category.id for category in self._coco.categories}

    def choose_class(self, name: str | None) -> str:
        """The class asked for, or the only one that has boxes."""
        used = {annotation.category_id for annotation in self._coco.annotations}
        present = [known for known, number in self.classes.items() if number in used]
        if name in present or (name is None and len(present) == 1):
            return name or present[0]
        if not present:
            raise InputError(f"{self.path}: holds no boxes")
        problem = f"has no box of class {name!r}" if name else "holds several classes"
        raise InputError(f"{self.path}: {problem}; choose one of {', '.join(present)} with --class")

    def images(self, name: str) -> list[Labelled]:
        """Every image, with its boxes of the class `name`."""
        rows: dict[int | str, list[tuple[float, ...]]] = {image.id: [] for image in self._coco.images}
        if len(rows) < len(self._coco.images):
            raise InputError(f"{self.path}: two images have the same id")
        for label in self._coco.annotations:
            if label.image_id not in rows:
                raise InputError(f"{self.path}: a box refers to image id {label.image_id!r}, which is not listed")
            if label.category_id == self.classes.get(name) and min(label.bbox[2:]) > 0:
                rows[label.image_id].append((*label.bbox, label.iscrowd))
        result = []
        for image in self._coco.images:
            table = np.array(rows[image.id], float).reshape(-1, 5)
            crowd = table[:, 4] != 0
            path = self.path.parent / "images" / image.file_name.replace("\\", "/")
            result.append(Labelled(image.id, path, table[~crowd, :4], table[crowd, :4]))
        return result
