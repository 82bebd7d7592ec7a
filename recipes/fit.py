"""The training loop."""

import time
from collections import defaultdict, deque
from itertools import accumulate, cycle
from multiprocessing import get_context
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from codebook.arrays import Array
from codebook.imaging.patches import BOX_TERMS, BOX_UNIT, STRIDE
from recipes.classes import ANIMAL, CLASSES, CYCLE, PERSON, VEHICLE, scale_of
from recipes.crops import Crop, Spot, make_crop
from recipes.network import Network
from recipes.optimiser import Optimiser
from recipes.photos import Label, Photo
from recipes.targets import Targets, make_targets

LOOKS_WEIGHT = 0.2
EDGE_WEIGHTS = 8.0, 14.0  # of a box's error across and down
SOFT_NOISE, HARD_NOISE = 1.0, 0.08  # added to what each bit is the sign of
ON_OBJECTS, ON_MISTAKES = 0.56, 0.22  # the shares of crops that are put round an object, and round a false alarm
OFF_CENTRE = 0.34  # how far that may be from a crop's middle, in its sides
# From this share of the schedule, the network runs as it will in use: with true signs, and fixed batch norms.
AS_IN_USE = 0.2
BATCHES_A_STEP = 2  # whose gradients are added up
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
    photograph is mostly a portrait, which would teach that a head is a whole animal.
    """
    size = np.array(photo.levels[0].shape[1::-1])
    edges = (label.box[:2] < 0.02 * size).sum() + (label.box[:2] + label.box[2:] > 0.98 * size).sum()
    return min(1, 1.5 * scale_of(label.box, label.number)) ** 2 / len(photo.labels) ** 0.3 * (0.15 if edges > 1 else 1)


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


def box_loss(voted: Tensor, truth: Tensor, size: tuple[float, float]) -> Tensor:
    """For each box, the error of its edges, and a Laplace likelihood that teaches the votes how large that will be."""
    error, sides = voted[:, :4] - truth, truth[:, 2:].exp() * torch.tensor(size)
    shift, growth = error[:, :2] * BOX_UNIT / sides, error[:, 2:] / 2
    miss = ((shift + growth).abs() + (shift - growth).abs()) / 2  # across and down, in the box's own width and height
    spread = voted[:, 4:BOX_TERMS].clamp(-5, 0)
    surprise = (miss * sides / sides[:, 1:]).detach() * (-spread).exp() + spread  # which is in heights
    return (miss * torch.tensor(EDGE_WEIGHTS) + 0.1 * surprise).sum(1)


def soft_bits(shades: Tensor, hard: bool) -> Tensor:
    """Noise makes small values useless, so the descriptor learns to give clear signs."""
    soft = torch.tanh(shades + (HARD_NOISE if hard else SOFT_NOISE) * (2 * torch.rand_like(shades) - 1))
    if not hard:
        return soft
    return soft + (soft.sign() - soft).detach()  # the true signs go forward, and the soft ones' gradient comes back


def losses(network: Network, crops: list[Crop], targets: list[Targets], hard: bool) -> tuple[Tensor, Tensor]:
    """The losses of the centres, the boxes and the looks; and each cell's share of the false alarms."""
    shades, early = network.descriptor(torch.from_numpy(np.stack([crop.pixels for crop in crops])))
    bits = soft_bits(shades.float(), hard)
    centres, elsewhere = (torch.from_numpy(np.stack([each[n] for each in targets])) for n in range(2))
    scores = torch.stack([votes.scores(bits) for votes in network.classes], 1)
    chance = scores.sigmoid()
    false_alarms = -functional.logsigmoid(-scores) * chance**2 * elsewhere
    misses = -functional.logsigmoid(scores) * (1 - chance) ** 2 * centres
    focal = (false_alarms.sum() + misses.sum()) / centres.sum().clamp(1)
    box_losses = [torch.zeros(1)]
    for number, votes in enumerate(network.classes):
        if own := [(n, box) for n, each in enumerate(targets) for box in each.boxes if box.number == number]:
            crop, row, column, kinds = torch.tensor([(n, box.row, box.column, box.kind) for n, box in own]).T
            truth = torch.tensor([(*box.terms, box.trust) for _, box in own], dtype=torch.float32)
            voted = votes.boxes(bits, crop, row, column)
            loss = box_loss(voted, truth[:, :4], CLASSES[number].size) * truth[:, 4]
            if number == VEHICLE:
                loss = loss + 0.3 * functional.cross_entropy(
                    voted[:, BOX_TERMS:], kinds, ignore_index=-1, reduction="none"
                )
            box_losses.append(loss)
    looks = functional.smooth_l1_loss(
        network.looks(bits.flatten(0, 2)), network.usual_looks(early.float().flatten(0, 2))
    )
    return torch.stack([focal, torch.cat(box_losses).mean(), LOOKS_WEIGHT * looks]), false_alarms.detach()


class Schedule(NamedTuple):
    minutes: float
    processes: int = 2  # that train at once, on shared weights
    first: float = 0.0  # the share of a whole schedule to start at. Above 0, the checkpoint's weights are taken up.
    bfloat16: bool = False


def train(
    network: Network, photos: list[Photo], cutouts: list[Array], schedule: Schedule, start: float, seed: int
) -> None:
    """Take steps until the schedule is over. It began at `start`, in Unix seconds."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    random, mean = Random(f"{seed} {schedule.first}"), torch.zeros(3)
    curriculum = Curriculum(photos, random)
    optimiser = Optimiser(network)
    precision = torch.autocast("cpu", torch.bfloat16, schedule.bfloat16)
    for step, batch in enumerate(cycle(BATCHES), 1):
        elapsed = min(1, (time.time() - start) / 60 / schedule.minutes)
        if elapsed == 1 and step > len(BATCHES):  # however short the time, every class gets a batch
            return
        done = schedule.first + (1 - schedule.first) * elapsed
        spots = [curriculum.spot(batch) for _ in range(batch.crops)]
        crops = [make_crop(photos, cutouts, spot, batch.shape) for spot in spots]
        hard = done >= AS_IN_USE
        network.descriptor.train(not hard)
        with precision:
            parts, false_alarms = losses(network, crops, [make_targets(crop, random) for crop in crops], hard)
        parts.sum().backward()
        if step % BATCHES_A_STEP == 0:
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5 * BATCHES_A_STEP)
            with precision:  # a short warm-up and a long decay
                optimiser.step(min(1, step / 300) * (0.005 + min(1, (1 - done) / 0.8)))
            network.zero_grad()
        if step > 20:
            curriculum.review(spots, crops, false_alarms)
        mean += (parts.detach() - mean) / min(500, step)
        if step % 500 == 0:
            print(
                f"process {seed}, batch {step}, {done:.0%}: centres, boxes, looks {mean.numpy().round(3)}", flush=True
            )


def fit(photos: list[Photo], cutouts: list[Array], schedule: Schedule, checkpoint: Path) -> Network:
    torch.set_num_threads(1)
    network = Network()
    if schedule.first:
        network.load_state_dict(torch.load(checkpoint))
    network.share_memory()
    workers = [
        get_context("fork").Process(
            target=train, args=(network, photos, cutouts, schedule, time.time(), seed), daemon=True
        )
        for seed in range(schedule.processes)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        while worker.exitcode is None:
            worker.join(60)
            torch.save(network.state_dict(), checkpoint)
    return network.eval()
