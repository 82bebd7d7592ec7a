"""Precision and recall of a model against labels, counted the PASCAL way."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Boxes, Flags, Scores
from codebook.detection.detector import detect
from codebook.detection.model import Model
from codebook.imaging.boxes import pairwise_iou
from codebook.imaging.picture import Picture
from codebook.labels.dataset import Example

MATCH = 0.5


class Curve(NamedTuple):
    hits: Flags  # whether each detection was right, best first
    objects: int

    @property
    def precision(self) -> Array:
        return np.asarray(self.hits.cumsum() / np.arange(1, len(self.hits) + 1))

    @property
    def recall(self) -> Array:
        return np.asarray(self.hits.cumsum() / max(self.objects, 1))

    @property
    def average_precision(self) -> float:
        return 100 * float(np.maximum.accumulate(self.precision[::-1])[::-1] @ self.hits) / max(self.objects, 1)

    @property
    def equal_error(self) -> float:
        """The recall at which precision equals it."""
        return 100 * float(self.hits[: self.objects].sum()) / max(self.objects, 1)


def judge(found: Iterable[tuple[Boxes, Scores, Example]]) -> Curve:
    """From each image's boxes and scores, best first, and its labels."""
    verdicts, objects = [], 0
    for boxes, scores, example in found:
        objects += len(example.boxes)
        taken: set[int] = set()
        excused = pairwise_iou(boxes, example.ignored).max(1, initial=0) >= MATCH
        for row, score, excuse in zip(pairwise_iou(boxes, example.boxes), scores, excused, strict=True):
            if hit := row.max(initial=0) >= MATCH and row.argmax() not in taken:
                taken.add(int(row.argmax()))
            if hit or not excuse:
                verdicts.append((score, hit))
    return Curve(np.array([hit for _, hit in sorted(verdicts, key=lambda verdict: -verdict[0])], bool), objects)


def score(model: Model, examples: Iterable[Example]) -> Curve:
    return judge((*detect(model, Picture.from_bgr(example.image)), example) for example in examples)
