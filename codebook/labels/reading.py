"""Telling which format a dataset is in."""

from dataclasses import replace
from pathlib import Path

from codebook.errors import InputError
from codebook.files import IMAGE_SUFFIXES
from codebook.imaging.images import list_images
from codebook.labels.dataset import Dataset, LabelledImage
from codebook.labels.files import Tree
from codebook.labels.json_formats import json_keys, read_coco, read_labelme
from codebook.labels.xml_formats import read_xml
from codebook.labels.yolo import read_yolo

YOLO_LISTS = ".yaml", ".yml", ".data", ".names", "classes.txt"
LABEL_SUFFIXES = {".json", ".xml", ".txt", ".yaml", ".yml", ".data", ".names"}


def read_dataset(path: Path) -> Dataset:
    """A label file, or a folder that a labelling tool wrote."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    folder = path if path.is_dir() else path.parent
    tree = Tree(folder.absolute().parent if folder.absolute().name.lower() == "annotations" else folder)
    files = [file for file in tree.files if folder.absolute() in file.absolute().parents] if path.is_dir() else [path]
    keys = {file: json_keys(file) for file in files if file.suffix.lower() == ".json"}
    if coco := [file for file in keys if "images" in keys[file]]:
        if len(coco) > 1:
            raise InputError(f"{path}: holds several COCO files; name one, such as {coco[0]}")
        return replace(read_coco(coco[0], tree), label_files=coco)
    entries = [read_labelme(file, tree) for file in keys if "shapes" in keys[file]]
    entries = entries or [entry for file in files if file.suffix.lower() == ".xml" for entry in read_xml(file, tree)]
    if is_yolo := not entries and (path.is_dir() or path.name.lower().endswith(YOLO_LISTS)):
        entries = read_yolo(tree)
    if not entries:
        raise InputError(f"{path}: holds no labels in COCO, Pascal VOC, YOLO, CVAT or LabelMe format")
    read = [file for file in (tree.files if is_yolo else files) if file.suffix.lower() in LABEL_SUFFIXES]
    return Dataset(path, entries, label_files=read)


def read_images(path: Path) -> Dataset:
    """An image, a folder of them, or those that a label file lists."""
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return Dataset(
            path, [LabelledImage(image.name, image) for image in (list_images(path) if path.is_dir() else [path])]
        )
    return read_dataset(path)
