"""Writing labelled images as a COCO folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from codebook.imaging.boxes import cut_to
from codebook.labels.dataset import Mark


class Labelled(NamedTuple):
    id: int
    jpeg: bytes
    width: int
    height: int
    marks: list[Mark]


def write_coco(folder: Path, labelled: Sequence[Labelled], description: str) -> None:
    """As `labels.json` beside `images/`. Boxes are cut to their image."""
    names = sorted({mark.name for each in labelled for mark in each.marks})
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    (folder / "images").mkdir(parents=True)
    for number, jpeg, width, height, marks in labelled:
        (folder / "images" / (file_name := f"{number:06}.jpg")).write_bytes(jpeg)
        images.append({"id": number, "file_name": file_name, "width": width, "height": height})
        for mark in marks:
            box = cut_to(np.array([mark.box]), width, height)[0].round(1).tolist()
            if area := round(box[2] * box[3], 1):
                ids = {"id": len(annotations) + 1, "image_id": number, "category_id": names.index(mark.name) + 1}
                annotations.append(ids | {"bbox": box, "area": area, "iscrowd": int(mark.ignored)})
    categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
    coco = {
        "info": {"description": description},
        "categories": categories,
        "images": images,
        "annotations": annotations,
    }
    (folder / "labels.json").write_text(json.dumps(coco))
