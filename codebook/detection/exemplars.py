"""The codebook-free exemplar detector: each patch that is nearer the class than the background proposes a box."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Box, Boxes, Codes, Indices, Words
from codebook.detection.clusters import Clusters, cluster_merge_prune, consensus
from codebook.detection.descriptor import Window
from codebook.detection.lsh import Index
from codebook.imaging.patches import STRIDE

MERGE = 0.8  # θm
PRUNE = 0.4  # θp. The paper's 0 would remove whoever overlaps somebody else.
CLEAR_LEAD, MAX_LEAD = 10.0, 20  # bits by which a patch is nearer the class than the background


class Verdict(NamedTuple):
    box: Box  # that the hypotheses agree on
    agreeing: int  # QD: how many do
    support: float  # about 0 for clutter and 0.5 for a clear object: QD for each patch, with how far the class leads


def quality(near: Array, far: Array) -> Array:
    """QH = (d- - d+) / d+. Hamming distances can be 0, which counts as half a bit."""
    return np.asarray((far - near) / np.maximum(near, 0.5))


def as_words(codes: Codes) -> Words:
    """Each patch's code in 64-bit words."""
    return np.ascontiguousarray(codes).view("<u8")


def within(window: Window, box: Box) -> Window:
    """The part of a window whose patches are centred in a box."""
    corner, cell = window.placement[:2], STRIDE * window.placement[2]
    corners = np.array([box[:2], box[:2] + box[2:]])
    (left, top), (right, bottom) = ((corners - corner) / cell + 0.5).astype(int).clip(0)
    return Window(window.codes[top:bottom, left:right], window.placement + np.array([left * cell, top * cell, 0]))


class Exemplars:
    """The codes of the class's patches, the box that each saw from its middle, and the background's codes."""

    def __init__(self, codes: Words, boxes: Boxes, background: Words) -> None:
        self.codes, self.boxes, self.background = codes, boxes, background
        self.indexes = Index(codes), Index(background)

    @staticmethod
    def none(bits: int) -> Exemplars:
        codes = np.empty((0, bits // 64), np.uint64)
        return Exemplars(codes, np.empty((0, 4), np.int16), codes)

    def _neighbours(self, window: Window) -> tuple[Indices, Array, Array]:
        """For each patch, its nearest exemplar, the distance to that, and the distance to the nearest background."""
        words = as_words(window.codes).reshape(-1, self.codes.shape[1])
        (neighbours, near), (_, far) = (index.nearest(words) for index in self.indexes)
        return neighbours, near, far

    def hypotheses(self, window: Window) -> tuple[Boxes, Array]:
        """The boxes that a window's patches propose, in the picture's pixels, and the quality of each."""
        return self._proposed(window, *self._neighbours(window))

    def _proposed(self, window: Window, neighbours: Indices, near: Array, far: Array) -> tuple[Boxes, Array]:
        voters = np.flatnonzero((near <= far) & (neighbours >= 0))
        boxes, columns = self.boxes[neighbours[voters]].astype(float), window.codes.shape[1]
        boxes[:, 0] += (voters % columns + 0.5) * STRIDE
        boxes[:, 1] += (voters // columns + 0.5) * STRIDE
        boxes *= window.placement[2]
        boxes[:, :2] += window.placement[:2]
        return boxes, quality(near[voters], far[voters])

    def verdict(self, close_up: Window, box: Box) -> Verdict:
        """What the patches inside a box make of it."""
        inside = within(close_up, box)
        neighbours, near, far = self._neighbours(inside)
        agreed, count = consensus(self._proposed(inside, neighbours, near, far)[0], box)
        lead = (far - near).clip(-MAX_LEAD, MAX_LEAD).sum() / CLEAR_LEAD
        return Verdict(agreed, count, float(count / 2 + lead) / max(len(near), 1))

    def detect(self, windows: Iterable[Window], limit: int, merge: float = MERGE, prune: float = PRUNE) -> Clusters:
        """What the hypotheses of several windows add up to."""
        boxes, qualities = zip(*map(self.hypotheses, windows), strict=True)
        return cluster_merge_prune(np.concatenate(boxes), np.concatenate(qualities), merge, prune, limit)
