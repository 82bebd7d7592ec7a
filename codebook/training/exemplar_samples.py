"""The patches that a model's exemplars are chosen from."""

import math

import numpy as np

from codebook.arrays import Array, Box, Boxes, Points, Words
from codebook.detection.descriptor import Descriptor
from codebook.detection.detector import steps
from codebook.detection.exemplars import Exemplars, as_words
from codebook.detection.object_class import ObjectClass
from codebook.errors import InputError
from codebook.imaging.patches import STRIDE
from codebook.imaging.picture import Picture
from codebook.labels.dataset import Example
from codebook.training.patch_places import inside, patch_middles, roughly_centred

MAX_EXEMPLARS = 60_000  # of the class; a random share of more is kept
MAX_BACKGROUND = 100_000
MAX_EMPTY = 30_000  # more, from images without boxes
WRONG_SCALE = 0.8  # octaves off, beyond which an object's patches are background
FEWEST_CELLS = 10  # along a side of a piece of scenery


class ExemplarSamples:
    def __init__(self, object_class: ObjectClass, descriptor: Descriptor, random: np.random.Generator) -> None:
        self._object_class, self._descriptor, self._random = object_class, descriptor, random
        self.old = Exemplars.none(descriptor.bits)  # of a model that is being extended, which keep half of the room
        self.background: list[Words] = []
        self._empty: list[Words] = []  # from images without boxes, which so crowd out nothing that the others teach
        self._codes: list[Words] = []
        self._boxes: list[Array] = []

    def _patches(self, picture: Picture, box: Box, seen_as: Box) -> tuple[Words, Points, float]:
        """The codes and middles of the patches inside `box`, in a close-up of `seen_as`; and that one's step."""
        cells = self._object_class.close_up
        placements = roughly_centred(seen_as[None], self._object_class, cells, self._random)
        codes, placement = self._descriptor.describe(picture, placements, cells).at(0)
        middles = patch_middles(codes.shape, placement)
        chosen = inside(middles, box[None])
        return as_words(codes)[chosen], middles[chosen], placement[2]

    def add_object(self, picture: Picture, box: Box, seen_as: Box) -> None:
        """One exemplar for each patch inside the box."""
        codes, middles, step = self._patches(picture, box, seen_as)
        boxes = np.hstack([(box[:2] - middles) / step, np.tile((box[2:] / step).clip(1), (len(codes), 1))])
        self._codes.append(codes)
        self._boxes.append(boxes.round().clip(-9999, 9999).astype(np.int16))

    def add_wrong(self, picture: Picture, box: Box, seen_as: Box) -> None:
        self.background.append(self._patches(picture, box, seen_as)[0])

    def add_scenery(self, picture: Picture, example: Example, share: float) -> None:
        """Pieces of a picture at several scales, which fill about this share of the room."""
        everything: Boxes = np.vstack([example.boxes, example.ignored])
        kept, room = (self.background, MAX_BACKGROUND) if len(example.boxes) else (self._empty, MAX_EMPTY)
        scales = list(steps(self._object_class, picture, 0.5))
        side = max(FEWEST_CELLS, round(math.sqrt(share * room / len(scales))))
        for step in self._random.permutation(scales)[: math.ceil(share * room / side**2)]:
            whole = np.array([picture.width, picture.height]) / step / STRIDE
            columns, rows = np.minimum(side, whole + 2).astype(int)
            corner = self._random.random(2) * (whole - (columns, rows)) * step * STRIDE
            codes, placement = self._descriptor.describe(picture, np.array([[*corner, step]]), (rows, columns)).at(0)
            # An object's parts, at a scale far from its own, are background too: they would propose wrong boxes.
            area = np.prod(self._object_class.size) * step**2
            fitting = abs(np.log2(everything[:, 2:].prod(1).clip(1) / area)) < 2 * WRONG_SCALE
            objects = np.vstack([everything[fitting], example.ignored])
            kept.append(as_words(codes)[~inside(patch_middles(codes.shape, placement), objects)])

    def _sample(self, old: Words, new: list[Words], room: int) -> tuple[Words, Array]:
        """Old and new codes in one array, and the numbers of those that are kept."""
        codes = np.vstack([old, *new])
        distinct = self._random.permutation(np.unique(codes, axis=0, return_index=True)[1])
        fresh = distinct[distinct >= len(old)][: max(room - len(old), room // 2)]
        return codes, np.sort(np.r_[fresh, distinct[distinct < len(old)][: room - len(fresh)]])

    def added_to_old(self) -> Exemplars:
        """All of them, for when the new are few."""
        old = self.old
        codes, boxes = np.vstack([old.codes, *self._codes]), np.vstack([old.boxes, *self._boxes])
        return Exemplars(codes, boxes, np.vstack([old.background, *self.background]))

    def exemplars(self) -> Exemplars:
        old = self.old
        codes, kept = self._sample(old.codes, self._codes, MAX_EXEMPLARS)
        if not len(kept):
            raise InputError("no box is large enough to learn from")
        background, others = self._sample(old.background, self.background, MAX_BACKGROUND)
        empty, chosen = self._sample(old.background[:0], self._empty, MAX_EMPTY)
        background = np.vstack([background[others], empty[chosen]])
        return Exemplars(codes[kept], np.vstack([old.boxes, *self._boxes])[kept], background)
