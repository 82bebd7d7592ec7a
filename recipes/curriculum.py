"""Where training crops are taken."""

from collections import defaultdict
from itertools import accumulate
from random import Random
from typing import NamedTuple

import numpy as np
import torch

from codebook.arrays import Array
from recipes.classes import ANIMAL, CYCLE, PERSON, VEHICLE, scale_of
from recipes.crops import Spot
from recipes.photos import Label, Photo

ON_OBJECTS, ON_MISTAKES = 0.58, 0.18  # the shares of crops that are put round an object, and round a false alarm
OFF_CENTRE = 0.34  # how far that may be from a crop's middle, in its sides
OTHER_CLASSES = 0.2  # how likely a crop is to be put round an object of another class than its batch is for
KEPT_MISTAKES = 50_000


class Layout(NamedTuple):
    """Of a batch."""

    shape: tuple[int, int]
    crops: int
    classes: tuple[int, ...] = (PERSON, VEHICLE, CYCLE, ANIMAL)  # of the objects that crops are put round


# The network can see a window's edges, so it learns on the shapes that it will be given.
LAYOUTS = (
    Layout((128, 128), 22),  # tiles of a search
    Layout((104, 56), 48, (PERSON,)),  # close-ups
    Layout((104, 104), 30),  # looks at blobs
    Layout((72, 88), 44, (VEHICLE, CYCLE, ANIMAL)),
    Layout((104, 56), 48, (PERSON, CYCLE)),
    Layout((192, 224), 10),  # whole pictures
    Layout((88, 88), 38),
)


class Mistakes:
    """The spots of the network's latest false alarms, in memory that the processes which make crops share."""

    def __init__(self) -> None:
        self._spots = torch.zeros(KEPT_MISTAKES, len(Spot._fields), dtype=torch.float64).share_memory_().numpy()
        self._added = torch.zeros(1, dtype=torch.int64).share_memory_().numpy()

    def __len__(self) -> int:
        return min(KEPT_MISTAKES, int(self._added[0]))

    def add(self, spots: Array) -> None:
        self._spots[(self._added + np.arange(len(spots))) % KEPT_MISTAKES] = spots
        self._added += len(spots)

    def draw(self, random: Random) -> Spot:
        photo, x, y, scale, seed, _ = self._spots[random.randrange(len(self))].tolist()
        return Spot(int(photo), x, y, scale, int(seed))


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

    def __init__(self, photos: list[Photo]) -> None:
        self._photos, self.mistakes = photos, Mistakes()
        self._objects = [(n, label) for n, photo in enumerate(photos) for label in photo.labels if label.trust]
        worths = [worth(photos[n], label) for n, label in self._objects]
        totals: defaultdict[int, float] = defaultdict(float)
        for (n, _), each in zip(self._objects, worths, strict=True):
            totals[id(photos[n].source)] += each
        shares = [photos[n].source.share / totals[id(photos[n].source)] for n, _ in self._objects]
        numbers = [label.number for _, label in self._objects]
        self._object_chances = {
            layout.classes: np.cumsum(
                np.where(np.isin(numbers, layout.classes), 1, OTHER_CLASSES) * shares * worths
            ).tolist()
            for layout in LAYOUTS
        }
        self._photo_chances = list(
            accumulate(photo.absent[0] ** 2 * (1 if photo.labels else 2) + 0.1 for photo in photos)
        )

    def spot(self, layout: Layout, random: Random) -> Spot:
        between, draw = random.uniform, random.random()
        # An object may be anywhere in a crop, or the network would learn to find one in the middle of every close-up.
        leeway, seed = OFF_CENTRE * np.array(layout.shape[::-1]), random.getrandbits(32)
        if draw < ON_OBJECTS:
            n, (box, number, *_) = random.choices(self._objects, cum_weights=self._object_chances[layout.classes])[0]
            octaves = 0.42 if layout.shape[1] > 100 else 0.3
            scale = min(2.6, 2 ** random.gauss(-0.03, octaves) / scale_of(box, number))
            x, y = box[:2] + box[2:] / 2
        elif draw < ON_OBJECTS + ON_MISTAKES and len(self.mistakes) > 200:
            n, x, y, scale, its_seed, _ = self.mistakes.draw(random)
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
        x, y = x + between(-1, 1) * leeway[0] / scale, y + between(-1, 1) * leeway[1] / scale
        return Spot(n, x, y, scale, seed, is_repeat=draw >= ON_OBJECTS)
