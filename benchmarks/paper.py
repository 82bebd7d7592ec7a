"""The exemplar paper's own settings: python -m benchmarks.paper IMAGES

Dense SIFT at a stride of 8 with patches of 32, 48 and 64 pixels, θm 0.8 and θp 0, on tud-motorbikes. FLANN's k-d
trees stand in for the paper's LSH, and 300 pictures of `backgrounds` for its 300 of PASCAL VOC.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from benchmarks.classes import examples
from benchmarks.measuring import row
from codebook.arrays import Array
from codebook.detection.clusters import cluster_merge_prune
from codebook.detection.scoring import judge
from codebook.labels.dataset import Example
from codebook.training.training_set import inside

STRIDE, PATCHES = 8, (32, 48, 64)


def dense_sift(image: Array) -> tuple[Array, Array, Array]:
    """Descriptors, their middles and their patches' sizes: 8 directions in 4 by 4 cells, clipped at 0.2."""
    grey, found = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32), []
    for size in PATCHES:
        cell, smooth = size // 4, cv2.GaussianBlur(grey, (0, 0), size / 32)
        length, angle = cv2.cartToPolar(cv2.Sobel(smooth, -1, 1, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 1, ksize=1))
        planes = length[..., None] * (
            1 - abs((angle[..., None] * np.float32(4 / np.pi) - np.arange(8, dtype="f") + 4) % 8 - 4)
        ).clip(0)
        pooled = cv2.blur(cv2.blur(planes, (cell, cell)), (cell, cell))
        ys, xs = (
            each.ravel() for each in np.mgrid[tuple(slice(size // 2, side - size // 2, STRIDE) for side in grey.shape)]
        )
        offsets = (np.arange(4) * cell - 3 * cell // 2).tolist()
        vectors = np.hstack([pooled[ys + down, xs + across] for down in offsets for across in offsets])
        for limit in (0.2, 1.0):
            vectors = (vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-3)).clip(0, limit)
        found.append((vectors, np.column_stack([xs, ys]), np.full((len(xs), 1), size)))
    vectors, middles, sizes = map(np.vstack, zip(*found, strict=True))
    return vectors, middles, sizes


def main(images: Path) -> None:
    own, boxes, other = [], [], []
    for example in (
        examples(images / "tud-motorbikes/train.json", "motorbike") + examples(images / "backgrounds/train.json")[:300]
    ):
        vectors, middles, sizes = dense_sift(example.image)
        other.append(vectors[~inside(middles, example.boxes)])
        for box in example.boxes:
            chosen = inside(middles, box[None])
            own.append(vectors[chosen])
            boxes.append((box - np.pad(middles[chosen], ((0, 0), (0, 2)))) / sizes[chosen])
    sets, exemplars = [np.vstack(own), np.vstack(other)], np.vstack(boxes)
    indexes = [cv2.flann.Index(each, {"algorithm": 1, "trees": 4}) for each in sets]
    voted: list[tuple[Array, Array, Example]] = []
    for test in examples(images / "tud-motorbikes/test.json", "motorbike"):
        vectors, middles, sizes = dense_sift(test.image)
        (nearest, near), (_, far) = (index.knnSearch(vectors, 1, params={"checks": 128}) for index in indexes)
        near, far = np.sqrt(near[:, 0], dtype=float) + 1e-6, np.sqrt(far[:, 0], dtype=float)
        hypotheses = exemplars[nearest[:, 0]] * sizes + np.pad(middles, ((0, 0), (0, 2)))
        voted.append((hypotheses[near <= far], ((far - near) / near)[near <= far], test))
    row("class and background patches; hypotheses an image", *map(len, sets), np.mean([len(each[0]) for each in voted]))
    for merge in (0.8, 0.85, 0.9):
        found = ((cluster_merge_prune(boxes, qualities, merge, 0.0, 20), test) for boxes, qualities, test in voted)
        curve = judge((d.boxes, d.counts + d.qualities / (1 + d.qualities), test) for d, test in found)
        row(f"θm {merge}", curve.average_precision, curve.equal_error)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
