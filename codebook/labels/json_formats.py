"""COCO and LabelMe."""

import math
from pathlib import Path

import msgspec

from codebook.labels.dataset import Dataset, LabelledImage, Mark
from codebook.labels.files import Tree, bounds, label_text, reading


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    iscrowd: bool | int | None = 0


class _Coco(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category] = []
    annotations: list[_Annotation] = []


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = "polygon"


class _LabelMe(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str
    image_width: float | None = None
    image_height: float | None = None


def json_keys(path: Path) -> set[str]:
    with reading(path, "JSON"):
        top = msgspec.json.decode(label_text(path), type=dict[str, msgspec.Raw] | list[msgspec.Raw])
    return set(top) if isinstance(top, dict) else set()


def read_coco(path: Path, tree: Tree) -> Dataset:
    with reading(path, "COCO"):
        coco = msgspec.json.decode(label_text(path), type=_Coco, strict=False)
        names = {str(category.id): category.name.strip() for category in coco.categories}
        entries = {
            str(image.id): LabelledImage(
                image.id, tree.image(image.file_name, path), [], (image.width or 0, image.height or 0)
            )
            for image in coco.images
        }
        if len(entries) < len(coco.images):
            raise ValueError("two images have the same id")
        for label in coco.annotations:
            if str(label.image_id) not in entries or str(label.category_id) not in names:
                raise ValueError(f"a box's image {label.image_id} or category {label.category_id} is not listed")
            x, y, w, h = label.bbox
            mark = Mark(names[str(label.category_id)], bounds((x, x + w), (y, y + h)), bool(label.iscrowd))
            entries[str(label.image_id)].marks.append(mark)
    return Dataset(path, list(entries.values()), {category.name.strip(): category.id for category in coco.categories})


def read_labelme(path: Path, tree: Tree) -> LabelledImage:
    with reading(path, "LabelMe"):
        file = msgspec.json.decode(label_text(path), type=_LabelMe, strict=False)
        image = tree.image(file.image_path, path)
        entry = LabelledImage(image.name, image, [], (file.image_width or 0, file.image_height or 0))
        for shape in file.shapes:
            points = shape.points
            if shape.shape_type == "circle":
                (x, y), radius = points[0], math.dist(*points[:2])
                points = [(x - radius, y - radius), (x + radius, y + radius)]
            if shape.shape_type not in ("point", "points", "line", "linestrip"):
                entry.marks.append(Mark(shape.label.strip(), bounds((x for x, _ in points), (y for _, y in points))))
    return entry
