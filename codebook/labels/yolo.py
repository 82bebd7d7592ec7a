"""YOLO's text files."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from codebook.errors import InputError
from codebook.files import IMAGE_SUFFIXES
from codebook.labels.dataset import LabelledImage, Mark
from codebook.labels.files import Tree, bounds, label_text, lines, reading

NUMBERS = re.compile(r'\s*"?\d+(\.0*)?"?([\s,;]+"?-?[\d.,e-]+"?){4,}\s*$')  # how a label file starts


class Row(NamedTuple):
    where: str
    entry: LabelledImage
    number: int  # of the class
    values: list[float]


def _settings(tree: Tree) -> tuple[Path, dict[str, Any]]:
    """The first YAML file that names classes."""
    for path in tree.having(".yaml", ".yml"):
        try:
            content = yaml.safe_load(label_text(path))
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{path}: is not valid YAML: {error}") from None
        if isinstance(content, dict) and isinstance(content.get("names"), list | dict):
            return path, content
    return tree.root, {}


def _class_names(tree: Tree, path: Path, settings: dict[str, Any]) -> dict[int, str] | None:
    if settings:
        with reading(path, "YOLO"):
            names = settings["names"]
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(str(n)): str(name) for n, name in pairs if not isinstance(name, list | dict)}
    for listing in tree.files:
        if listing.suffix.lower() == ".names" or listing.name.lower() == "classes.txt":
            return dict(enumerate(line.strip() for line in label_text(listing).strip().splitlines()))
    return None


def _pair_up(tree: Tree) -> list[tuple[Path, Path | None]]:
    """Each image and its label file: the one with its name, in the same folder once `images` and `labels` are left out.

    A label file that has no image is given the one that it would have, so that it is reported missing.
    """

    def key(path: Path) -> tuple[str, ...]:
        parts = (part.casefold() for part in path.with_suffix("").relative_to(tree.root).parts)
        return tuple(part for part in parts if part not in ("images", "labels", "jpegimages", "annotations"))

    texts, images = {key(path): path for path in tree.having(".txt")}, tree.having(*IMAGE_SUFFIXES)
    pairs: dict[Path, Path | None] = {image: texts.get(key(image)) for image in images}
    unpaired, paired = defaultdict(list), set(pairs.values())
    for image in images:
        if not pairs[image]:
            unpaired[image.stem.casefold()].append(image)
    for text in texts.values():
        if text not in paired and NUMBERS.match(next(lines(text), ("", ""))[1]):
            alike = unpaired.pop(text.stem.casefold(), [])
            if len(alike) > 1:
                raise InputError(f"{text}: could be the labels of {alike[0]} or of {alike[1]}")
            pairs[alike[0] if alike else text.with_suffix(".jpg")] = text
    return list(pairs.items())


def _could_be_pose(values: list[float], terms: int) -> bool:
    """Whether a box is followed by key points of so many numbers each, which lie in it or are left at 0."""
    (x, y, w, h), rest = values[:4], values[4:]
    if not rest or len(rest) % terms:
        return False
    if terms == 3:
        return set(rest[2::3]) <= {0, 1, 2}
    points = zip(rest[::2], rest[1::2], strict=True)
    inside = all(point == (0, 0) or (abs(point[0] - x) <= 0.6 * w and abs(point[1] - y) <= 0.6 * h) for point in points)
    return inside and min(x - w / 2, y - h / 2, 1 - x - w / 2, 1 - y - h / 2) > -0.02


def _are_poses(rows: list[Row], settings: dict[str, Any]) -> bool:
    """The numbers of a long row are either an outline, or a box and its key points."""
    long = [row for row in rows if len(row.values) > 5]
    if "kpt_shape" in settings or settings.get("task") in ("pose", "segment", "obb"):
        return "kpt_shape" in settings or settings["task"] == "pose"
    if len({len(row.values) for row in long}) != 1:
        return False
    if all(_could_be_pose(row.values, 3) for row in long):
        return True
    if all(_could_be_pose(row.values, 2) for row in long):
        raise InputError(
            f"{long[0].where}: could be an outline, or a box with key points; "
            "say which with 'task: segment' or 'task: pose' beside the names in data.yaml"
        )
    return False


def _box(values: list[float], poses: bool) -> tuple[float, float, float, float]:
    outline = len(values) > 5 and not poses  # a fifth number is a score or a track's id
    fractions = values if outline else values[:4]
    if len(values) < 4 or not all(-1 <= value <= 2 for value in fractions):
        raise ValueError("it needs a class, then x, y, width and height as fractions of the image")
    if outline and len(values) % 2:
        raise ValueError("an outline needs an x and a y for each point")
    if outline:
        return bounds(values[::2], values[1::2])
    x, y, w, h = fractions
    return bounds((x - w / 2, x + w / 2), (y - h / 2, y + h / 2))


def read_yolo(tree: Tree) -> list[LabelledImage]:
    """Every image under the folder."""
    path, settings = _settings(tree)
    names, entries, rows = _class_names(tree, path, settings), [], []
    for image, label in _pair_up(tree):
        entries.append(entry := LabelledImage(str(image.relative_to(tree.root)), image, [], (1, 1)))
        for where, line in lines(label) if label else ():
            with reading(where, "YOLO"):
                number, *values = (float(field.strip('"')) for field in line.split())
                if number % 1 or number < 0:
                    raise ValueError("it must start with the number of a class")
                if names is not None and int(number) not in names:
                    raise ValueError(f"class {int(number)} is not among the {len(names)} that are named")
                rows.append(Row(where, entry, int(number), values))
    poses = _are_poses(rows, settings)
    for where, entry, number, values in rows:
        with reading(where, "YOLO"):
            entry.marks.append(Mark(names[number] if names else str(number), _box(values, poses)))
    return entries
