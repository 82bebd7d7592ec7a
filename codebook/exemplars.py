"""The codebook-free exemplar detector: each patch that is nearer the class than the background proposes a box."""

import numpy as np

from codebook.boxes import Array
from codebook.clusters import Detections, cluster_merge_prune
from codebook.geometry import STRIDE
from codebook.lsh import Index

MERGE = 0.7  # θm
PRUNE = 0.4  # θp. The paper's 0 would remove whoever overlaps somebody else.


def quality(near: Array, far: Array) -> Array:
    """QH = (d- - d+) / d+. Hamming distances can be 0, which counts as half a bit."""
    return np.asarray((far - near) / np.maximum(near, 0.5))


def as_words(codes: Array) -> Array:
    """Each patch's code in 64-bit words."""
    return np.ascontiguousarray(codes).view("<u8")


class Exemplars:
    """The codes of the class's patches, the box that each saw from its middle, and the background's codes."""

    def __init__(self, codes: Array, boxes: Array, background: Array) -> None:
        self.codes, self.boxes, self.background = codes, boxes, background
        self.indexes = Index(codes), Index(background)

    def hypotheses(self, codes: Array, place: Array) -> tuple[Array, Array]:
        """The boxes that one window's patches propose, in the picture's pixels, and the quality of each."""
        words = as_words(codes).reshape(-1, self.codes.shape[1])
        (neighbours, near), (_, far) = (index.nearest(words) for index in self.indexes)
        voters = np.flatnonzero((near <= far) & (neighbours >= 0))
        boxes = self.boxes[neighbours[voters]].astype(float)
        boxes[:, 0] += (voters % codes.shape[1] + 0.5) * STRIDE
        boxes[:, 1] += (voters // codes.shape[1] + 0.5) * STRIDE
        boxes *= place[2]
        boxes[:, :2] += place[:2]
        return boxes, quality(near[voters], far[voters])

    def detect(self, windows: list[tuple[Array, Array]], limit: int) -> Detections:
        """What the hypotheses of several windows, each given by its codes and place, add up to."""
        boxes, qualities = zip(*(self.hypotheses(*window) for window in windows), strict=True)
        return cluster_merge_prune(np.concatenate(boxes), np.concatenate(qualities), MERGE, PRUNE, limit)
