"""New classes: python -m benchmarks.classes IMAGES [PART ...], where IMAGES holds the sets that the docs name."""

import json
import math
import sys
import time
import timeit
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measuring import command, row, scratch
from codebook.arrays import Array
from codebook.detection.detector import detect, pyramid
from codebook.detection.exemplars import as_words
from codebook.detection.lsh import exact, planes
from codebook.detection.model import Model
from codebook.detection.scoring import Curve, score
from codebook.imaging.picture import Picture
from codebook.labels.dataset import Example, LabelledImage, Mark, load
from codebook.labels.reading import read_dataset
from codebook.training.trainer import train

HELD_OUT = "jamcam", "atl", "clips", "sbi"  # the sources in `pool` that no packaged model learned from
VEHICLES = "car", "truck", "bus"


def examples(path: Path, *names: str) -> list[Example]:
    return [load(entry, names) for entry in read_dataset(path).entries]


def trained(images: list[Example], exemplars_only: bool = False) -> Model:
    lazy = [partial(lambda image: image, image) for image in images]
    return train("object", lazy, exemplars_only=exemplars_only, hold_out=False).model


def drawn(given: list[Example], seed: int) -> list[Example]:
    """Pictures with twenty boxes between them."""
    chosen: list[Example] = []
    for n in np.random.default_rng(seed).permutation(len(given)):
        if 0 < len(given[n].boxes) <= 20 - sum(len(each.boxes) for each in chosen):
            chosen.append(given[n])
    return chosen


def quickest(search: Callable[[], tuple[Array, Array]]) -> tuple[Array, float]:
    """The distances that a search finds, and its time."""
    return search()[1], min(timeit.repeat(search, timer=time.process_time, number=1, repeat=3))


def motorbikes(images: Path) -> None:
    given, tests = (examples(images / f"tud-motorbikes/{part}.json", "motorbike") for part in ("train", "test"))
    for only in (False, True):
        curve = score(trained(given, only), tests)
        row("motorbikes, " + ("exemplars only" if only else "codebook"), curve.average_precision, curve.equal_error)


def hashing(images: Path) -> None:
    given, tests = (examples(images / f"tud-motorbikes/{part}.json", "motorbike") for part in ("train", "test"))
    for model, pictures in ((trained(given, True), tests), (Model.load(), examples(images / "inria/test.json"))):
        levels = (
            pyramid(model.object_class, model.exemplar_descriptor, Picture.from_bgr(each.image), 1)
            for each in pictures[::10]
        )
        queries = np.vstack([np.vstack(as_words(codes[0])) for level in levels for codes, _ in level])
        sets = {"class": model.exemplars.codes, "background": model.exemplars.background}
        for (name, codes), index in zip(sets.items(), model.exemplars.indexes, strict=True):
            truth, slow = quickest(partial(exact, planes(queries), planes(codes)))
            found, quick = quickest(partial(index.nearest, queries))
            times = 1e6 * slow / len(queries), 1e6 * quick / len(queries), slow / quick
            row(
                f"{model.name}, {len(codes)} {name} codes: recall, µs, µs, ratio",
                f"{np.mean(found == truth):.1%}",
                *times,
            )


def uiuc(images: Path) -> None:
    """By the set's own measure: a hit lies within an ellipsoid of a quarter of the true box's size."""
    model = trained(examples(images / "uiuc-cars/train.json", "car"))
    for part in ("test", "test_scale"):
        verdicts, count = [], 0
        for entry in read_dataset(images / f"uiuc-cars/{part}.json").entries:
            left, count = [mark.box for mark in entry.marks], count + len(entry.marks)
            for box, merit in zip(*detect(model, Picture.from_bgr(load(entry, ()).image)), strict=True):
                for x, y, w, h in left:
                    off = (box[:2] + box[2:] / 2 - (x + w / 2, y + h / 2)) / (w, h)
                    if hit := math.hypot(*off, (box[2] / w - 1) * (part == "test_scale")) <= 0.25:
                        left.remove((x, y, w, h))
                        break
                else:
                    hit = False
                verdicts.append((-merit, hit))
        row(f"uiuc-cars {part}", Curve(np.array([hit for _, hit in sorted(verdicts)]), count).equal_error)


def twenty(images: Path) -> None:
    faces = examples(images / "faces-cmu-mit/all.json", "face")
    sets = {
        "motorbikes": [examples(images / f"tud-motorbikes/{part}.json", "motorbike") for part in ("train", "test")],
        "cars": [examples(images / f"uiuc-cars/{part}.json", "car") for part in ("train", "test")],
        "faces": [faces[::2], faces[1::2]],
    }
    for name, (given, tests) in sets.items():
        scores, slowest = [], 0.0
        for seed in range(5):
            start, model = time.process_time(), trained(drawn(given, seed))
            slowest = max(slowest, time.process_time() - start)
            scores.append(score(model, tests).average_precision)
        row(f"20 {name}", np.mean(scores), " ".join(f"{each:.0f}" for each in scores), f"{slowest:.1f} s")


def held_out(images: Path) -> list[LabelledImage]:
    entries = read_dataset(images / "pool/model-labelled.json").entries
    return [entry for entry in entries if entry.path.name.startswith(HELD_OUT)]


def vehicles(images: Path) -> None:
    model, held = Model.load("vehicle"), held_out(images)
    for least in (0, 16):  # pixels: smaller vehicles count neither way
        kept = [
            replace(e, marks=[Mark(m.name, m.box, m.ignored or m.box[2] * m.box[3] < least**2) for m in e.marks])
            for e in held
        ]
        curve = score(model, (load(entry, VEHICLES) for entry in kept))
        row(f"vehicle, from {least} pixels", curve.average_precision, f"{curve.objects} boxes in {len(held)} images")


def kinds(images: Path) -> None:
    """What one close-up makes of each held-out vehicle's labelled box. A track adds up many."""
    model, told = Model.load("vehicle"), Counter[tuple[str, str]]()
    assert model.kinds
    for entry in held_out(images):
        picture = Picture.from_bgr(load(entry, ()).image)
        for mark in (mark for mark in entry.marks if mark.name in VEHICLES and not mark.ignored):
            box = np.array(mark.box, float)
            chances = model.kinds.probabilities(model.look_closely(picture, box[None]).at(0), box)
            told[mark.name, model.object_class.kinds[chances.argmax()]] += 1
    for name in VEHICLES:
        row(f"{name}, taken for", *(f"{kind}: {told[name, kind]}" for kind in VEHICLES))


def scaling(images: Path) -> None:
    coco = json.loads((images / "pool/model-labelled.json").read_text())
    order = np.random.default_rng(0).permutation(len(coco["images"]))
    for count in (20, 200, 2000):
        chosen = [coco["images"][n] for n in order[:count]]
        ids = {image["id"] for image in chosen}
        with scratch() as folder:
            (folder / "images").symlink_to((images / "pool/images").absolute())
            boxes = [box for box in coco["annotations"] if box["image_id"] in ids]
            (folder / "a.json").write_text(json.dumps(coco | {"images": chosen, "annotations": boxes}))
            row(
                f"train on {count} images, s and MB",
                *command("train", folder / "a.json", "--class", "person", "-o", folder / "m"),
            )


if __name__ == "__main__":
    for part in sys.argv[2:] or ["motorbikes", "hashing", "uiuc", "twenty", "vehicles", "kinds", "scaling"]:
        globals()[part](Path(sys.argv[1]))
