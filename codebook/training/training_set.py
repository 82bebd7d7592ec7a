"""What is kept of labelled images: described patches, in amounts that are bounded however many images there are."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Box, Boxes, Codes, Flags, Placement, Points, Words
from codebook.detection.descriptor import Descriptor, Window
from codebook.detection.detector import detect, pyramid
from codebook.detection.exemplars import Exemplars, as_words
from codebook.detection.model import Model
from codebook.detection.object_class import ObjectClass
from codebook.detection.voting import Codebook
from codebook.errors import InputError
from codebook.imaging.boxes import pairwise_iou
from codebook.imaging.patches import BOX_UNIT, STRIDE
from codebook.imaging.picture import Picture
from codebook.imaging.windows import centred
from codebook.labels.dataset import Example
from codebook.training.views import views

MAX_EXEMPLARS = 60_000  # of the class; a random share of more is kept
MAX_BACKGROUND = 100_000
MAX_EMPTY = 30_000  # more, from images without boxes
VIEWS = 2400  # close-ups of objects to learn votes from
SCENERY_CELLS = 2_000_000
OFF_TARGET = 0.3  # a box that overlaps every object by less is a false alarm
ALARMING = 0.35  # the score from which an unlabelled detection is studied
SWAP = 0.5  # the share of close-ups whose surroundings are replaced by other scenery
MISFIT = 0.4, 1.0  # octaves more than a scale answers for, at which an object is shown as a false alarm
LOW, FREE = -2.0, 99.0  # the ceilings of background, and of what may be an object
WRONG_SCALE = 0.8  # octaves off, beyond which its patches are background


class Scenery(NamedTuple):
    codes: Codes  # of one window
    ceiling: Array  # by cell, the log-odds above which an object centred there is a false alarm


def patch_middles(shape: tuple[int, ...], placement: Placement) -> Points:
    """Where in the picture each patch of a window lies, as [row, column, x or y]."""
    return np.asarray((np.indices(shape[:2])[::-1].transpose(1, 2, 0) + 0.5) * STRIDE * placement[2] + placement[:2])


def inside(points: Points, boxes: Boxes) -> Flags:
    """Whether each point is in any of the boxes."""
    result = np.zeros(points.shape[:-1], bool)
    for box in boxes:
        result |= ((points >= box[:2]) & (points < box[:2] + box[2:])).all(-1)
    return result


class TrainingSet:
    def __init__(self, object_class: ObjectClass, descriptor: Descriptor, boxes: list[int]) -> None:
        """`boxes` says how many each image will have, so that each gets its share of the room."""
        self.object_class, self.descriptor = object_class, descriptor
        self.random = np.random.default_rng(0)
        self._views = min(VIEWS / max(sum(boxes), 1), 60)
        # Images without boxes have a room of their own, so they crowd out nothing that the others teach.
        self._with_boxes, self._without = max(sum(map(bool, boxes)), 1), max(boxes.count(0), 1)
        self.centred: list[Codes] = []  # the codes round objects' centres
        self.nearby: list[Codes] = []  # those round cells near the centres
        self.terms: list[Array] = []  # and the box that each of these should vote for
        self.scenery: list[Scenery] = []
        self._elsewhere = np.empty(0)
        self._codes: list[Array] = []
        self._boxes: list[Array] = []
        self._background: list[Array] = []
        self._empty: list[Words] = []  # from images without boxes
        self._old = Exemplars.none(descriptor.bits)

    def add(self, example: Example, cap: Codebook | None = None) -> None:
        """In ignored boxes, the votes may stay as high as those of `cap`, but not rise."""
        for box in example.boxes:
            count = int(self._views + self.random.random())
            for picture, placed in islice(views(example.image, box, self.object_class.usual, self.random), count):
                self.add_view(picture, placed)
                octaves = (self.object_class.octaves + self.random.uniform(*MISFIT)) * self.random.choice((-1, 1))
                self._add_wrong(picture, placed, np.array([[2**octaves]]))
        self._add_scenery(Picture.from_bgr(example.image), example, cap)

    def add_alarms(self, example: Example, model: Model) -> None:
        """Close-ups of what a model finds where nothing is labelled, as varied as those of objects."""
        picture = Picture.from_bgr(example.image)
        boxes, scores = detect(model, picture)
        labelled = np.vstack([example.boxes, example.ignored])
        wrong = boxes[(scores > ALARMING) & (pairwise_iou(boxes, labelled).max(1, initial=0) == 0)]
        for box in wrong[~inside(wrong[:, :2] + wrong[:, 2:] / 2, labelled)][:10]:
            zooms = 2 ** self.random.uniform(
                -0.5, 0.5, (max(2, min(30, VIEWS // (self._with_boxes + self._without) // 4)), 1)
            )
            self._add_wrong(picture, box, zooms**self.object_class.octaves)

    def add_described(self, windows: Codes) -> None:
        """Windows of nothing but background."""
        self._elsewhere = windows
        self.scenery += [Scenery(codes, np.full(codes.shape[:2], LOW, np.float32)) for codes in windows]
        self._background.append(as_words(windows[:, ::2, ::2]).reshape(-1, self.descriptor.bits // 64))

    def add_exemplars(self, old: Exemplars) -> None:
        """Those of a model that is being extended. However many are added, these keep half of the room."""
        self._old = old

    def add_view(self, picture: Picture, box: Box) -> None:
        """A close-up, a little off in scale and position, as a search would meet the object."""
        object_class, random = self.object_class, self.random
        (tall, wide), cells = object_class.reach, (object_class.reach[0] + 2, object_class.reach[1] + 2)
        zoom = 2 ** (random.uniform(-0.5, 0.5) * object_class.octaves)
        [(codes, placement)] = self._close_ups(
            picture, np.r_[box[:2] + box[2:] * (1 - zoom) / 2, box[2:] * zoom][None], cells
        )
        middles = patch_middles(codes.shape, placement)
        chosen = inside(middles, box[None])
        if len(self._elsewhere) and random.random() < SWAP:  # so that the votes do not lean on the surroundings
            other = self._elsewhere[random.integers(len(self._elsewhere))]
            other = np.pad(np.roll(other, random.integers(99), 1), ((0, cells[0]), (0, cells[1]), (0, 0)), "wrap")
            codes = np.where(chosen[..., None], codes, other[: cells[0], : cells[1]])
        self.centred.append(codes[1:-1, 1:-1].copy())
        for row, column in ((1, 1), random.integers(0, 3, 2)):
            offset = box[:2] + box[2:] / 2 - middles[row + tall // 2, column + wide // 2]
            self.nearby.append(codes[row : row + tall, column : column + wide].copy())
            self.terms.append(
                np.r_[offset / placement[2] / BOX_UNIT, np.log(box[2:] / placement[2] / object_class.size)]
            )
        # One exemplar for each patch inside the box.
        seen = np.hstack([box[:2] - middles[chosen], np.tile(box[2:], (chosen.sum(), 1))]) / placement[2]
        self._codes.append(as_words(codes)[chosen])
        self._boxes.append(np.hstack([seen[:, :2], seen[:, 2:].clip(1)]).round().clip(-9999, 9999).astype(np.int16))

    def _close_ups(self, picture: Picture, boxes: Boxes, cells: tuple[int, int]) -> list[Window]:
        """A window round each box, up to half a cell off its middle."""
        placements = centred(boxes, self.object_class.usual, cells)
        placements[:, :2] += self.random.uniform(-0.5, 0.5, (len(boxes), 2)) * STRIDE * placements[:, 2:]
        return list(self.descriptor.describe(picture, placements, cells).each())

    def _add_wrong(self, picture: Picture, box: Box, zooms: Array) -> None:
        """A box at several times its size, each of which would be a false alarm."""
        random, (tall, wide), count = self.random, self.object_class.reach, len(zooms)
        boxes = np.hstack([box[:2] + box[2:] * (1 - zooms) * random.uniform(0.1, 0.9, (count, 2)), box[2:] * zooms])
        ceiling = np.pad(np.full((3, 3), LOW, np.float32), ((tall // 2,), (wide // 2,)), constant_values=FREE)
        for codes, placement in self._close_ups(picture, boxes, ceiling.shape):
            self.scenery.append(Scenery(codes, ceiling))
            self._background.append(as_words(codes)[inside(patch_middles(codes.shape, placement), box[None])][::2])

    def _add_scenery(self, picture: Picture, example: Example, cap: Codebook | None) -> None:
        everything = np.vstack([example.boxes, example.ignored])
        levels = [level.at(0) for level in pyramid(self.object_class, self.descriptor, picture, 0.5)]
        # An image's share of the room is spread over its scales, the coarse ones first since they are small.
        alike = self._with_boxes if len(example.boxes) else self._without
        room = max(SCENERY_CELLS // alike, 1000)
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
            # An object's parts, at a scale far from its own, are background too: they would propose wrong boxes.
            fitting = abs(np.log2(everything[:, 2:].prod(1).clip(1) / size.prod())) < 2 * WRONG_SCALE
            words = as_words(codes)[~inside(middles, np.vstack([everything[fitting], example.ignored]))]
            kept, most = (self._background, MAX_BACKGROUND) if len(example.boxes) else (self._empty, MAX_EMPTY)
            kept.append(words[self.random.permutation(len(words))[: math.ceil(most / alike / len(levels))]])

    def _sample(self, old: Array, new: list[Array], room: int) -> tuple[Array, Array]:
        """Old and new codes in one array, and the numbers of those that are kept."""
        codes = np.vstack([old, *new])
        distinct = self.random.permutation(np.unique(codes, axis=0, return_index=True)[1])
        fresh = distinct[distinct >= len(old)][: max(room - len(old), room // 2)]
        return codes, np.sort(np.r_[fresh, distinct[distinct < len(old)][: room - len(fresh)]])

    def exemplars(self) -> Exemplars:
        old = self._old
        codes, kept = self._sample(old.codes, self._codes, MAX_EXEMPLARS)
        if not len(kept):
            raise InputError("no box is large enough to learn from")
        background, others = self._sample(old.background, self._background, MAX_BACKGROUND)
        empty, chosen = self._sample(old.background[:0], self._empty, MAX_EMPTY)
        background = np.vstack([background[others], empty[chosen]])
        return Exemplars(codes[kept], np.vstack([old.boxes, *self._boxes])[kept], background)
