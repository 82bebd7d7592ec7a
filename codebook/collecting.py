"""Exemplars from labelled images. There is no training in this: patches are described and kept."""

import numpy as np

from codebook.boxes import Array
from codebook.descriptor import Descriptor
from codebook.errors import InputError
from codebook.exemplars import Exemplars, as_words
from codebook.geometry import STRIDE
from codebook.picture import Picture
from codebook.windows import cut

MAX_EXEMPLARS = 60_000  # of the class; a random share of more is kept
MAX_BACKGROUND = 120_000


def patch_middles(shape: tuple[int, ...], place: Array) -> Array:
    """Where in the picture each patch of a window lies, as [row, column, x or y]."""
    return np.asarray((np.indices(shape[:2])[::-1].transpose(1, 2, 0) + 0.5) * STRIDE * place[2] + place[:2])


def inside(points: Array, boxes: Array) -> Array:
    """Whether each point is in any of the boxes."""
    offsets = points[..., None, :] - boxes[:, :2]
    return np.asarray(((offsets >= 0) & (offsets < boxes[:, 2:4])).all(-1).any(-1))


class Collection:
    def __init__(self, descriptor: Descriptor, random: np.random.Generator) -> None:
        self._descriptor, self._random = descriptor, random
        self._codes: list[Array] = []
        self._boxes: list[Array] = []
        self._background: list[Array] = []

    def add_object(self, codes: Array, place: Array, box: Array) -> None:
        """One exemplar for each patch of a window that falls inside the object's box."""
        middles = patch_middles(codes.shape, place)
        chosen = inside(middles, box[None])
        seen = np.hstack([box[:2] - middles[chosen], np.tile(box[2:4], (chosen.sum(), 1))]) / place[2]
        seen[:, 2:] = seen[:, 2:].clip(1)
        self._codes.append(as_words(codes)[chosen])
        self._boxes.append(seen.round().astype(np.int16))

    def add_background(self, codes: Array, place: Array, objects: Array, limit: int) -> None:
        """At most `limit` of a window's patches that fall outside every object."""
        words = as_words(codes)[~inside(patch_middles(codes.shape, place), objects)]
        self._background.append(self._random.permutation(words)[:limit].copy())

    def exemplars(self) -> Exemplars:
        codes, first = np.unique(np.concatenate(self._codes), return_index=True)
        background = np.unique(np.concatenate(self._background))
        if len(background) < 100:
            raise InputError("the images show too little background; name a folder of some with --backgrounds")
        kept = np.sort(self._random.permutation(len(codes))[:MAX_EXEMPLARS])
        background = np.sort(self._random.permutation(background)[:MAX_BACKGROUND])
        return Exemplars(codes[kept], np.concatenate(self._boxes)[first[kept]], background)
