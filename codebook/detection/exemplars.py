"""The codebook-free exemplar detector: each patch that is nearer the class than the background proposes a box."""

from collections.abc import Iterable, Sequence

import numpy as np

from codebook.arrays import Array, Box, Boxes, Codes, Words
from codebook.detection.clusters import Clusters, cluster_merge_prune, consensus
from codebook.detection.descriptor import Window
from codebook.detection.lsh import Index
from codebook.imaging.patches import STRIDE

MERGE = 0.8  # θm
PRUNE = 0.4  # θp. The paper's 0 would remove whoever overlaps somebody else.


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
    def none(bits: int) -> "Exemplars":
        codes = np.empty((0, bits // 64), np.uint64)
        return Exemplars(codes, np.empty((0, 4), np.int16), codes)

    def hypotheses(self, window: Window) -> tuple[Boxes, Array]:
        """The boxes that a window's patches propose, in the picture's pixels, and the quality of each."""
        words = as_words(window.codes).reshape(-1, self.codes.shape[1])
        (neighbours, near), (_, far) = (index.nearest(words) for index in self.indexes)
        voters = np.flatnonzero((near <= far) & (neighbours >= 0))
        boxes, columns = self.boxes[neighbours[voters]].astype(float), window.codes.shape[1]
        boxes[:, 0] += (voters % columns + 0.5) * STRIDE
        boxes[:, 1] += (voters // columns + 0.5) * STRIDE
        boxes *= window.placement[2]
        boxes[:, :2] += window.placement[:2]
        return boxes, quality(near[voters], far[voters])

    def support(self, close_ups: Sequence[Window], box: Box) -> tuple[Box, float]:
        """The box that the patches inside `box` agree on, and QD: how many of them agree, in each close-up."""
        hypotheses = np.vstack([self.hypotheses(within(window, box))[0] for window in close_ups])
        agreed, count = consensus(hypotheses, box)
        return agreed, count / len(close_ups)

    def detect(self, windows: Iterable[Window], limit: int, merge: float = MERGE, prune: float = PRUNE) -> Clusters:
        """What the hypotheses of several windows add up to."""
        boxes, qualities = zip(*map(self.hypotheses, windows), strict=True)
        return cluster_merge_prune(np.concatenate(boxes), np.concatenate(qualities), merge, prune, limit)
