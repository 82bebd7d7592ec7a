"""Pascal VOC, and CVAT for images."""

import math
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from codebook.labels.dataset import LabelledImage, Mark
from codebook.labels.files import Tree, bounds, label_text, reading


def read_xml(path: Path, tree: Tree) -> list[LabelledImage]:
    with reading(path, "Pascal VOC or CVAT"):
        root = ElementTree.fromstring(label_text(path).lstrip())
        if root.tag == "annotation":
            return [_voc(root, path, tree)]
        if root.find("track") is not None:
            raise ValueError("it holds a video's tracks; export it as 'CVAT for images' or as MOT")
        if root.tag != "annotations":
            raise ValueError(f"it starts with <{root.tag}>")
        return [_cvat(image, path, tree) for image in root.iterfind("image")]


def _text(parent: Element, name: str) -> str:
    if not (text := parent.findtext(name, "").strip()):
        raise KeyError(name)
    return text


def _voc(root: Element, path: Path, tree: Tree) -> LabelledImage:
    # Files get renamed in pairs, and the name inside is then stale.
    named = PureWindowsPath(root.findtext("filename", "").strip())
    image = tree.image(named.name if named.stem == path.stem else path.stem, path)
    image = image if image.is_file() else tree.image(path.stem, path)
    image = image if image.is_file() else tree.image(_text(root, "filename"), path)
    width, height = (float(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
    entry = LabelledImage(image.name, image, [], (width, height))
    for thing in root.iterfind("object"):
        xs, ys = ([_text(thing, f"bndbox/{axis}{end}") for end in ("min", "max")] for axis in "xy")
        entry.marks.append(
            Mark(_text(thing, "name"), bounds(xs, ys), thing.findtext("difficult", "").strip().lower() in ("1", "true"))
        )
    return entry


def _cvat(image: Element, path: Path, tree: Tree) -> LabelledImage:
    name, size = image.attrib["name"], (float(image.get("width", 0)), float(image.get("height", 0)))
    entry = LabelledImage(name, tree.image(name, path), [], size)
    for shape in image:
        given = shape.attrib
        if shape.tag == "box":
            x, y, w, h = bounds((given["xtl"], given["xbr"]), (given["ytl"], given["ybr"]))
        elif shape.tag == "polygon":
            x, y, w, h = bounds(*zip(*(point.split(",") for point in given["points"].split(";")), strict=True))
        elif shape.tag == "ellipse":
            x, y, w, h = bounds(*([float(given[f"c{a}"]) + s * float(given[f"r{a}"]) for s in (-1, 1)] for a in "xy"))
        elif shape.tag == "mask":
            x, y, w, h = (float(given[key]) for key in ("left", "top", "width", "height"))
        else:
            continue
        angle = math.radians(float(given.get("rotation", 0)))
        spans = [(abs(a * math.cos(angle)), abs(b * math.sin(angle))) for a, b in ((w, h), (h, w))]
        wide, tall = (math.hypot(*span) if shape.tag == "ellipse" else sum(span) for span in spans)
        entry.marks.append(Mark(given["label"].strip(), (x + (w - wide) / 2, y + (h - tall) / 2, wide, tall)))
    return entry
