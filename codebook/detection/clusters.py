"""Cluster, merge and prune: how the exemplar paper turns hypotheses into detections."""

from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Box, Boxes, Indices
from codebook.imaging.boxes import iou, pairwise_iou
from codebook.jit import kernel

AGREEING = 0.6  # the overlap from which a hypothesis bears a box out


class Clusters(NamedTuple):
    """Best first: by QD, the count of merged hypotheses, then by QH, their mean quality."""

    boxes: Boxes
    counts: Array
    qualities: Array


def cluster_merge_prune(boxes: Boxes, qualities: Array, merge: float, prune: float, limit: int) -> Clusters:
    """At most `limit` detections. `merge` and `prune` are the paper's overlaps θm and θp."""
    order = np.argsort(boxes[:, 0], kind="stable")
    merged, counts, means = merge_largest(boxes[order], qualities[order], merge, prune, limit)
    ranks = np.lexsort((-means, -counts))
    return Clusters(merged[ranks], counts[ranks], means[ranks])


def consensus(hypotheses: Boxes, box: Box) -> tuple[Box, int]:
    """Where the hypotheses near a box are densest, by mean shift, and how many agree there.

    Unlike single links, it cannot drift along a chain.
    """
    for _ in range(4):
        weights = (pairwise_iou(box[None], hypotheses)[0] - AGREEING).clip(0)
        box = weights @ hypotheses / weights.sum() if weights.any() else box
    return box, int((pairwise_iou(box[None], hypotheses) > AGREEING).sum())


@kernel
def link(boxes: Boxes, members: Indices, merge: float, labels: Array, sizes: Array) -> None:
    """Single-link clustering of `members`, which are sorted by their left edges. Its first labels a cluster."""
    for i in members:
        labels[i], sizes[i] = i, 0
    for n, i in enumerate(members):
        limit = boxes[i, 0] + (1 - merge) * boxes[i, 2]  # a box that starts further right cannot overlap enough
        for j in members[n + 1 :]:
            if boxes[j, 0] > limit:
                break
            if labels[i] != labels[j] and iou(boxes[i], boxes[j]) >= merge:
                a, b = i, j
                while labels[a] != a:
                    a = labels[a]
                while labels[b] != b:
                    b = labels[b]
                labels[a] = labels[b] = labels[i] = labels[j] = min(a, b)
    for i in members:
        labels[i] = labels[labels[i]]
        sizes[labels[i]] += 1


@kernel
def merge_largest(boxes: Boxes, qualities: Array, merge: float, prune: float, limit: int) -> tuple[Boxes, Array, Array]:
    """Merge the largest cluster into a detection, prune the hypotheses that overlap it, and repeat."""
    labels, sizes = np.empty(len(boxes), np.int64), np.empty(len(boxes), np.int64)
    alive, broken = np.ones(len(boxes), np.bool_), np.zeros(len(boxes), np.bool_)
    merged, counts, means = np.zeros((limit, 4)), np.zeros(limit, np.int64), np.zeros(limit)
    link(boxes, np.arange(len(boxes)), merge, labels, sizes)
    found = 0
    while found < limit and alive.any():
        largest = np.argmax(sizes)
        if broken[largest]:  # pruning only shrinks a cluster, so it is linked again only when its turn comes
            broken[largest], sizes[largest] = False, 0
            link(boxes, np.nonzero(alive & (labels == largest))[0], merge, labels, sizes)
            continue
        counts[found], sizes[largest] = sizes[largest], 0
        for i in range(len(boxes)):
            if alive[i] and labels[i] == largest:
                for side in range(4):
                    merged[found, side] += boxes[i, side] / counts[found]
                means[found] += qualities[i] / counts[found]
                alive[i] = False
        for i in range(len(boxes)):
            if alive[i] and iou(boxes[i], merged[found]) > prune:
                alive[i], broken[labels[i]] = False, True
        found += 1
    return merged[:found], counts[:found], means[:found]
