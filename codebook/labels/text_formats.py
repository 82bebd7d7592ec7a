"""YOLO's text files, and MOTChallenge's rows."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from codebook.errors import InputError
from codebook.images import SUFFIXES
from codebook.labels.dataset import Entry, Mark
from codebook.labels.files import Tree, bounds, read_text, reading


def _rows(path: Path, separator: str) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip(" \t,;") and not line.lstrip().startswith("#"):
            yield f"{path}, line {number}", re.split(separator, re.sub(r'"([-\w.]*)"', r"\1", line.strip(" \t,;")))


def _class_names(tree: Tree) -> dict[int, str] | None:
    for path in tree.having(".yaml", ".yml"):
        try:
            content = yaml.safe_load(read_text(path))
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{path}: is not valid YAML: {error}") from None
        if isinstance(content, dict) and isinstance(names := content.get("names"), list | dict):
            with reading(path, "YOLO"):
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(str(n)): str(name) for n, name in pairs if not isinstance(name, list | dict)}
    for path in tree.files:
        if path.suffix == ".names" or path.name == "classes.txt":
            return dict(enumerate(line.strip() for line in read_text(path).strip().splitlines()))
    return None


def read_yolo(tree: Tree) -> list[Entry]:
    """Every image under the folder. Its labels lie beside it, or in a `labels` folder that mirrors `images`."""
    names, entries = _class_names(tree), []
    for image in tree.having(*SUFFIXES):
        mirror = Path(re.sub(r"(.*)/images/", r"\1/labels/", str(image.absolute())))
        entries.append(entry := Entry(str(image.relative_to(tree.root)), image, [], (1, 1)))
        label = next((file for path in (image, mirror) if (file := path.with_suffix(".txt")).is_file()), None)
        for where, fields in _rows(label, r"\s+") if label else ():
            with reading(where, "YOLO"):
                number, values = int(float(fields[0]) // 1), [float(field) for field in fields[1:]]
                if len(values) < 4 or not all(-1 <= value <= 2 for value in values):
                    raise ValueError("it needs a class, then x, y, width and height as fractions of the image")
                if names is not None and number not in names:
                    raise ValueError(f"class {number} is not among the {len(names)} that are named")
                x, y, w, h = values[:4]
                outline = len(values) >= 6 and len(values) % 2 == 0
                box = bounds(values[::2], values[1::2]) if outline else (x - w / 2, y - h / 2, w, h)
                entry.marks.append(Mark(names[number] if names else str(number), box))
    return entries


def read_mot(path: Path) -> dict[int, list[Mark]]:
    """Marks by frame, counted from 1. A row whose flag is 0, or that is mostly hidden, is ignored."""
    frames: dict[int, list[Mark]] = {}
    for n, (where, fields) in enumerate(_rows(path, r"\s*[,;]\s*|\s+")):
        if n == 0 and fields[0].lower().startswith("frame"):
            continue
        with reading(where, "MOT"):
            values = [float(field) for field in fields]
            if not 6 <= len(values) <= 10 or not 1 <= values[0] < 1e9 or values[0] % 1:
                raise ValueError("it needs a frame counted from 1, an id, then left, top, width and height")
            x, y, w, h = values[2:6]
            ignored = values[6:7] == [0] or (len(values) == 9 and 0 <= values[8] < 0.3)
            mark = Mark("object", bounds((x - 1, x - 1 + w), (y - 1, y - 1 + h)), ignored)
            frames.setdefault(int(values[0]), []).append(mark)
    return frames
