"""Batches of crops and what they teach, made by other processes while the networks learn."""

import sys
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from multiprocessing.queues import Queue
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from codebook.arrays import Array
from codebook.imaging.patches import STRIDE
from recipes.classes import CLASSES
from recipes.crops import make_crop
from recipes.curriculum import LAYOUTS, Curriculum, Layout
from recipes.photos import Photo
from recipes.targets import make_targets

REPLAYED = 100  # recent batches, that are used again when no new one is ready
PATIENCE = 300  # seconds without a new batch, after which the processes that make them must have failed
MIRRORED_CHANNELS = [1, 0, 3, 2, 4, 5, 6, 7]  # of a packed window


class Batch(NamedTuple):
    pixels: Tensor
    centres: Tensor  # these two as in Targets, for each crop
    elsewhere: Tensor
    cells: Tensor  # the crop, row and column of each box's target, class by class
    kinds: Tensor
    terms: Tensor
    trusts: Tensor
    ends: tuple[int, ...]  # of each class's boxes
    classes: tuple[int, ...]  # that the crops were put round
    spots: Array | None  # each crop's Spot; None once the batch has been used
    backs: Array  # and its map back to the photograph

    def boxes_of(self, number: int) -> slice:
        return slice(self.ends[number - 1] if number else 0, self.ends[number])

    def to(self, device: torch.device) -> "Batch":
        return self._replace(**{key: part.to(device) for key, part in self._asdict().items() if torch.is_tensor(part)})

    def mirrored(self) -> "Batch":
        cells, terms = self.cells.clone(), self.terms.clone()
        cells[:, 2], terms[:, 0] = self.centres.shape[3] - 1 - cells[:, 2], -terms[:, 0]
        pixels = self.pixels.flip(2)[..., MIRRORED_CHANNELS]
        centres, elsewhere = self.centres.flip(3), self.elsewhere.flip(3)
        return self._replace(pixels=pixels, centres=centres, elsewhere=elsewhere, cells=cells, terms=terms, spots=None)

    def spots_at(self, cells: Array) -> Array:
        """Those of these cells. A repeated mistake is left out, or a wrong label would be repeated for ever."""
        assert self.spots is not None
        crop, row, column = cells.T
        middles = np.column_stack([(column + 0.5) * STRIDE, (row + 0.5) * STRIDE, np.ones(len(cells))])
        spots = self.spots[crop]
        spots[:, 1:3] = np.einsum("nij,nj->ni", self.backs[crop], middles)
        return spots[spots[:, -1] == 0]


class Crops(NamedTuple):
    """All that crops are made from."""

    photos: list[Photo]
    cutouts: list[Array]
    curriculum: Curriculum

    def batch(self, layout: Layout, random: Random) -> Batch:
        spots = [self.curriculum.spot(layout, random) for _ in range(layout.crops)]
        crops = [make_crop(self.photos, self.cutouts, spot, layout.shape) for spot in spots]
        centres, elsewhere, targets = zip(*(make_targets(crop, random) for crop in crops), strict=True)
        boxes = [(n, box) for n, own in enumerate(targets) for box in own]
        boxes.sort(key=lambda pair: (pair[1].number, random.random()))
        return Batch(
            pixels=torch.from_numpy(np.stack([crop.pixels for crop in crops])),
            centres=torch.from_numpy(np.stack(centres)),
            elsewhere=torch.from_numpy(np.stack(elsewhere)),
            cells=torch.tensor([(n, box.row, box.column) for n, box in boxes], dtype=torch.int64).view(-1, 3),
            kinds=torch.tensor([box.kind for _, box in boxes], dtype=torch.int64),
            terms=torch.tensor([box.terms for _, box in boxes], dtype=torch.float32).view(-1, 4),
            trusts=torch.tensor([box.trust for _, box in boxes], dtype=torch.float32),
            ends=tuple(sum(box.number <= number for _, box in boxes) for number in range(len(CLASSES))),
            classes=layout.classes,
            spots=np.array(spots, float),
            backs=np.stack([crop.back for crop in crops]),
        )


def supply(crops: Crops, size: int, number: int, queue: "Queue[Batch]") -> None:
    """The work of one process."""
    torch.set_num_threads(1)
    sys.setswitchinterval(2e-4)  # or the thread that hands batches over would wait long for its turns
    random = Random()
    for layout in islice(cycle(LAYOUTS), number, None):
        queue.put(crops.batch(layout._replace(crops=size * layout.crops), random))


def batches(crops: Crops, size: int, processes: int, device: torch.device) -> Generator[Batch]:
    """Without end, each `size` times as large as its layout says."""
    context = torch.multiprocessing.get_context("fork")
    queue, used = context.Queue(processes), deque[Batch](maxlen=REPLAYED)
    workers = [context.Process(target=supply, args=(crops, size, n, queue), daemon=True) for n in range(processes)]
    for worker in workers:
        worker.start()
    receiver = ThreadPoolExecutor(1)

    def receive() -> Batch:
        return queue.get(timeout=PATIENCE).to(device)

    try:
        coming = receiver.submit(receive)
        while True:
            if coming.done() or len(used) <= len(LAYOUTS):
                used.append(coming.result())
                coming = receiver.submit(receive)
            else:
                used.append(used.popleft().mirrored())
            yield used[-1]
    finally:
        receiver.shutdown()
        for worker in workers:
            worker.kill()
