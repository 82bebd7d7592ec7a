"""The codes that a codebook's votes are learned from."""

import math
from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Box, Codes
from codebook.detection.descriptor import Descriptor, Window
from codebook.detection.detector import pyramid
from codebook.detection.object_class import ObjectClass
from codebook.detection.voting import Codebook
from codebook.imaging.boxes import pairwise_iou
from codebook.imaging.patches import BOX_UNIT
from codebook.imaging.picture import Picture
from codebook.labels.dataset import Example
from codebook.training.patch_places import inside, patch_middles, roughly_centred

SCENERY_CELLS = 2_000_000
OFF_TARGET = 0.3  # a box that overlaps every object by less is a false alarm
SWAP = 0.5  # the share of close-ups whose surroundings are replaced by other scenery
LOW, FREE = -2.0, 99.0  # the ceilings of background, and of what may be an object


class Scenery(NamedTuple):
    codes: Codes  # of one window
    ceiling: Array  # by cell, the log-odds above which an object centred there is a false alarm


class VoteSamples:
    def __init__(self, object_class: ObjectClass, descriptor: Descriptor, random: np.random.Generator) -> None:
        self.object_class, self.descriptor, self.random = object_class, descriptor, random
        self.centred: list[Codes] = []  # the codes round objects' centres
        self.nearby: list[Codes] = []  # those round cells near the centres
        self.terms: list[Array] = []  # and the box that each of these should vote for
        self.scenery: list[Scenery] = []
        self._elsewhere = np.empty(0)

    def add_described(self, windows: Codes, cap: Codebook | None = None) -> None:
        """Windows of nothing but background. Their votes may stay as high as those of `cap`."""
        self._elsewhere = windows
        ceilings = cap.vote(windows).clip(LOW) if cap else np.full(windows.shape[:3], LOW, np.float32)
        self.scenery += map(Scenery, windows, ceilings, strict=True)

    def _close_up(self, picture: Picture, box: Box, cells: tuple[int, int]) -> Window:
        placements = roughly_centred(box[None], self.object_class, cells, self.random)
        return self.descriptor.describe(picture, placements, cells).at(0)

    def add_object(self, picture: Picture, box: Box, seen_as: Box) -> None:
        object_class, random = self.object_class, self.random
        (tall, wide), cells = object_class.reach, (object_class.reach[0] + 2, object_class.reach[1] + 2)
        codes, placement = self._close_up(picture, seen_as, cells)
        middles = patch_middles(codes.shape, placement)
        if len(self._elsewhere) and random.random() < SWAP:  # so that the votes do not lean on the surroundings
            other = self._elsewhere[random.integers(len(self._elsewhere))]
            other = np.pad(np.roll(other, random.integers(99), 1), ((0, cells[0]), (0, cells[1]), (0, 0)), "wrap")
            codes = np.where(inside(middles, box[None])[..., None], codes, other[: cells[0], : cells[1]])
        self.centred.append(codes[1:-1, 1:-1].copy())
        for row, column in ((1, 1), random.integers(0, 3, 2)):
            offset = box[:2] + box[2:] / 2 - middles[row + tall // 2, column + wide // 2]
            self.nearby.append(codes[row : row + tall, column : column + wide].copy())
            self.terms.append(
                np.r_[offset / placement[2] / BOX_UNIT, np.log(box[2:] / placement[2] / object_class.size)]
            )

    def add_wrong(self, picture: Picture, seen_as: Box) -> None:
        tall, wide = self.object_class.reach
        ceiling = np.pad(np.full((3, 3), LOW, np.float32), ((tall // 2,), (wide // 2,)), constant_values=FREE)
        self.scenery.append(Scenery(self._close_up(picture, seen_as, ceiling.shape).codes, ceiling))

    def add_scenery(self, picture: Picture, example: Example, share: float, cap: Codebook | None) -> None:
        """In ignored boxes, the votes may stay as high as those of `cap`, but not rise."""
        levels = [level.at(0) for level in pyramid(self.object_class, self.descriptor, picture, 0.5)]
        # An image's share of the room is spread over its scales, the coarse ones first since they are small.
        room = max(int(share * SCENERY_CELLS), 1000)
        for n, (codes, placement) in reversed(list(enumerate(levels))):
            part = min(1, math.sqrt(room / (n + 1) / (codes.shape[0] * codes.shape[1])))
            rows, columns = (
                max(min(codes.shape[a], self.object_class.reach[a]), int(part * codes.shape[a])) for a in (0, 1)
            )
            row, column = self.random.integers(np.subtract(codes.shape[:2], (rows - 1, columns - 1)))
            window = np.s_[row : row + rows, column : column + columns]
            codes, middles = codes[window].copy(), patch_middles(codes.shape, placement)[window]
            size, room = np.multiply(self.object_class.size, placement[2]), max(room - rows * columns, 0)
            guesses = np.hstack([(middles - size / 2).reshape(-1, 2), np.tile(size, (rows * columns, 1))])
            clear = pairwise_iou(guesses, example.boxes).max(1, initial=0).reshape(rows, columns) < OFF_TARGET
            allowed = np.where(inside(middles, example.ignored), cap.vote(codes[None])[0] if cap else FREE, LOW)
            self.scenery.append(Scenery(codes, np.where(clear, allowed.clip(LOW), FREE).astype(np.float32)))
