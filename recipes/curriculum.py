"""Where training crops are taken."""

from collections import defaultdict, deque
from itertools import accumulate
from random import Random
from typing import NamedTuple

import numpy as np
from torch import Tensor

from codebook.imaging.patches import STRIDE
from recipes.classes import ANIMAL, CYCLE, PERSON, VEHICLE, scale_of
from recipes.crops import Crop, Spot
from recipes.photos import Label, Photo

ON_OBJECTS, ON_MISTAKES = 0.56, 0.22  # the shares of crops that are put round an object, and round a false alarm
OFF_CENTRE = 0.34  # how far that may be from a crop's middle, in its sides
OTHER_CLASSES = 0.2  # how likely a crop is to be put round an object of another class than its batch is for


class Batch(NamedTuple):
    shape: tuple[int, int]
    crops: int
    classes: tuple[int, ...] = (PERSON, VEHICLE, CYCLE, ANIMAL)  # of the objects that crops are put round


# The network can see a window's edges, so it learns on the shapes that it will be given.
BATCHES = (
    Batch((128, 128), 20),  # tiles of a search
    Batch((104, 56), 52, (PERSON,)),  # close-ups
    Batch((104, 104), 28),  # looks at blobs
    Batch((72, 88), 44, (VEHICLE, CYCLE, ANIMAL)),
    Batch((104, 56), 52, (PERSON, CYCLE)),
    Batch((192, 224), 8),  # whole pictures
    Batch((88, 88), 38),
)


def worth(photo: Photo, label: Label) -> float:
    """How often an object is drawn, beside the others of its set.

    A small one has few pixels to teach with, and a crowd must not outweigh many other photographs. One that fills its
    photograph is mostly a portrait, which would teach that a head is a whole animal. Vehicles seen from the side are
    rare in the sets, and common on cameras.
    """
    size = np.array(photo.levels[0].shape[1::-1])
    edges = (label.box[:2] < 0.02 * size).sum() + (label.box[:2] + label.box[2:] > 0.98 * size).sum()
    by_size = min(1, 1.5 * scale_of(label.box, label.number)) ** 2 * (0.15 if edges > 1 else 1)
    is_side_view = label.number == VEHICLE and label.box[2] > 2 * label.box[3]
    return by_size / len(photo.labels) ** 0.3 * (2.5 if is_side_view else 1)


class Curriculum:
    """Chooses where to crop: round objects, round the network's recent mistakes, and at random."""

    def __init__(self, photos: list[Photo], random: Random) -> None:
        self._photos, self._random = photos, random
        self._objects = [(n, label) for n, photo in enumerate(photos) for label in photo.labels if label.trust]
        worths = [worth(photos[n], label) for n, label in self._objects]
        totals: defaultdict[int, float] = defaultdict(float)
        for (n, _), each in zip(self._objects, worths, strict=True):
            totals[id(photos[n].source)] += each
        shares = [photos[n].source.share / totals[id(photos[n].source)] for n, _ in self._objects]
        numbers = [label.number for _, label in self._objects]
        self._object_chances = {
            batch.classes: np.cumsum(
                np.where(np.isin(numbers, batch.classes), 1, OTHER_CLASSES) * shares * worths
            ).tolist()
            for batch in BATCHES
        }
        self._photo_chances = list(
            accumulate(photo.absent[0] ** 2 * (1 if photo.labels else 2) + 0.1 for photo in photos)
        )
        self._mistakes: deque[Spot] = deque(maxlen=10_000)

    def spot(self, batch: Batch) -> Spot:
        random, between, draw = self._random, self._random.uniform, self._random.random()
        # An object may be anywhere in a crop, or the network would learn to find one in the middle of every close-up.
        leeway, seed = OFF_CENTRE * np.array(batch.shape[::-1]), random.getrandbits(32)
        if draw < ON_OBJECTS:
            n, (box, number, *_) = random.choices(self._objects, cum_weights=self._object_chances[batch.classes])[0]
            octaves = 0.42 if batch.shape[1] > 100 else 0.3
            scale = min(2.6, 2 ** random.gauss(-0.03, octaves) / scale_of(box, number))
            x, y = box[:2] + box[2:] / 2
        elif draw < ON_OBJECTS + ON_MISTAKES and len(self._mistakes) > 200:
            n, x, y, scale, its_seed = random.choice(self._mistakes)
            scale, leeway, seed = scale * between(0.9, 1.1), leeway / 2, random.choice((seed, its_seed))
        else:
            (n,) = random.choices(range(len(self._photos)), cum_weights=self._photo_chances)
            rows, columns = self._photos[n].levels[0].shape[:2]
            # Now and then the whole picture is about one object's size, or it could pass for one.
            scale = (
                60
                / min(rows, columns)
                * 2 ** (between(-0.6, 1) if random.random() < 0.15 else random.triangular(0, 4.6, 3.5))
            )
            return Spot(n, between(0.05, 0.95) * columns, between(0.05, 0.95) * rows, min(scale, 3), seed)
        return Spot(n, x + between(-1, 1) * leeway[0] / scale, y + between(-1, 1) * leeway[1] / scale, scale, seed)

    def review(self, spots: list[Spot], crops: list[Crop], false_alarms: Tensor) -> None:
        """Remember false alarms far from any label, where the set's labels can be relied on."""
        worst, cells = false_alarms.flatten(1).max(1)
        for n in (worst > 0.05).nonzero()[:, 0].tolist():
            number, row, column = map(int, np.unravel_index(int(cells[n]), false_alarms.shape[1:]))
            photo = self._photos[spots[n].photo]
            x, y = crops[n].back @ ((column + 0.5) * STRIDE, (row + 0.5) * STRIDE, 1)
            within = 0 <= x < photo.levels[0].shape[1] and 0 <= y < photo.levels[0].shape[0]
            own = any(label.number == number and scale_of(label.box, number) < 2.3 for label in crops[n].labels)
            if within and photo.absent[number] >= 0.6 and not own:
                self._mistakes.append(spots[n]._replace(x=x, y=y))
