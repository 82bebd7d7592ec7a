"""The training loop."""

import time
from collections import Counter, deque
from itertools import accumulate, count
from multiprocessing import get_context
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from codebook.arrays import Array
from codebook.imaging.patches import BOX_TERMS, BOX_UNIT, STRIDE
from recipes.classes import CLASSES, VEHICLE, scale_of
from recipes.crops import Crop, Spot, make_crop
from recipes.network import Network
from recipes.photos import Photo
from recipes.targets import Targets, make_targets

RATE = 2e-3
BACKBONE_RATE = 1e-3
LOOKS_WEIGHT = 0.2
BIT_NOISE = 1.0
HARDENING = 0.55, 0.8  # the shares of the schedule between which more and more steps use the true signs
# The shape and number of crops in a batch: tiles of a search, and close-ups of tall and of wide things.
BATCHES = ((128, 128), 20), ((96, 64), 44), ((112, 112), 24), ((80, 80), 42)


class Curriculum:
    """Chooses where to crop: round objects, round the network's recent mistakes, and at random."""

    def __init__(self, photos: list[Photo], random: Random) -> None:
        self._photos, self._random = photos, random
        self._objects = [(n, label) for n, photo in enumerate(photos) for label in photo.labels if label.trust]
        # Small objects have few pixels to teach with, and a crowded photograph must not outweigh many others.
        worths = [
            min(1, 1.5 * scale_of(label.box, label.number)) ** 2 / len(photos[n].labels) ** 0.3
            for n, label in self._objects
        ]
        totals: Counter[int] = Counter()
        for (n, _), worth in zip(self._objects, worths, strict=True):
            totals[id(photos[n].source)] += worth
        shares = (photos[n].source.share / totals[id(photos[n].source)] for n, _ in self._objects)
        self._object_chances = list(accumulate(share * worth for share, worth in zip(shares, worths, strict=True)))
        self._photo_chances = list(
            accumulate(photo.absent[0] ** 2 * (1 if photo.labels else 3) + 0.05 for photo in photos)
        )
        self._mistakes: deque[Spot] = deque(maxlen=6000)

    def spot(self, shape: tuple[int, int]) -> Spot:
        random, between, draw = self._random, self._random.uniform, self._random.random()
        wide = shape[1] > 100
        leeway, octaves = (0.4 * shape[1], 0.7) if wide else (17, 0.4)
        if draw < 0.66:
            n, (box, number, *_) = random.choices(self._objects, cum_weights=self._object_chances)[0]
            scale = min(3.2, (0.9 if wide else 1) * 2 ** between(-octaves, octaves) / scale_of(box, number))
            x, y = box[:2] + box[2:] / 2
        elif draw < 0.85 and len(self._mistakes) > 300:
            n, x, y, scale = random.choice(self._mistakes)
            scale, leeway = scale * between(0.9, 1.1), leeway / 2
        else:
            (n,) = random.choices(range(len(self._photos)), cum_weights=self._photo_chances)
            rows, columns = self._photos[n].levels[0].shape[:2]
            scale = 60 / min(rows, columns) * 2 ** between(0, 4.2)  # from where the whole picture is one object's size
            return Spot(n, between(0.05, 0.95) * columns, between(0.05, 0.95) * rows, min(scale, 3))
        return Spot(n, x + between(-leeway, leeway) / scale, y + between(-leeway, leeway) / scale, scale)

    def review(self, spots: list[Spot], crops: list[Crop], false_alarms: Tensor) -> None:
        """Remember false alarms far from any label, where the set's labels can be relied on."""
        worst, cells = false_alarms.flatten(1).max(1)
        for n in (worst > 0.04).nonzero()[:, 0].tolist():
            number, row, column = map(int, np.unravel_index(int(cells[n]), false_alarms.shape[1:]))
            photo = self._photos[spots[n].photo]
            x, y = crops[n].back @ ((column + 0.5) * STRIDE, (row + 0.5) * STRIDE, 1)
            within = 0 <= x < photo.levels[0].shape[1] and 0 <= y < photo.levels[0].shape[0]
            own = any(label.number == number and scale_of(label.box, number) < 2 for label in crops[n].labels)
            if within and photo.absent[number] == 1 and not own:
                self._mistakes.append(spots[n]._replace(x=x, y=y))


def box_loss(voted: Tensor, truth: Tensor, size: tuple[float, float]) -> Tensor:
    """For each box, the error of its edges, and a Laplace likelihood that teaches the votes how large that will be."""
    error, sides = voted[:, :4] - truth, truth[:, 2:].exp() * torch.tensor(size)
    shift, growth = error[:, :2] * BOX_UNIT / sides, error[:, 2:] / 2
    miss = ((shift + growth).abs() + (shift - growth).abs()) / 2  # across and down, in the box's own width and height
    spread = voted[:, 4:BOX_TERMS].clamp(-5, 0)
    surprise = (miss * sides / sides[:, 1:]).detach() * (-spread).exp() + spread  # which is in heights
    return (miss * torch.tensor([5.0, 8.0]) + 0.1 * surprise).sum(1)


def soft_bits(shades: Tensor, hard: bool) -> Tensor:
    """Noise makes small values useless, so the descriptor learns to give clear signs."""
    if not hard:
        return torch.tanh(shades + BIT_NOISE * (2 * torch.rand_like(shades) - 1))
    soft = torch.tanh(shades)
    return soft + (shades.sign() - soft).detach()  # the true signs go forward, and the soft ones' gradient comes back


def losses(network: Network, crops: list[Crop], targets: list[Targets], hard: bool) -> tuple[Tensor, Tensor]:
    """The losses of the centres, the boxes and the looks; and each cell's share of the false alarms."""
    shades, early = network.descriptor(torch.from_numpy(np.stack([crop.pixels for crop in crops])))
    bits = soft_bits(shades, hard)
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
    looks = functional.smooth_l1_loss(network.looks(bits.flatten(0, 2)), network.usual_looks(early.flatten(0, 2)))
    return torch.stack([focal, torch.cat(box_losses).mean(), LOOKS_WEIGHT * looks]), false_alarms.detach()


def train(
    network: Network, photos: list[Photo], cutouts: list[Array], span: tuple[float, float], seed: int, first: float
) -> None:
    """Take steps until the end of `span`, in Unix seconds. Several processes do so at once, on shared weights."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    random, mean = Random(seed), torch.zeros(3)
    curriculum = Curriculum(photos, random)
    backbone = [
        weight for part in ("to_8", "to_16", "to_32") for weight in getattr(network.descriptor, part).parameters()
    ]
    rest = [
        weight
        for weight in network.parameters()
        if weight.requires_grad and all(weight is not each for each in backbone)
    ]
    groups = [{"params": backbone, "peak": BACKBONE_RATE}, {"params": rest, "peak": RATE}]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.02, fused=True)
    for step in count(1):
        elapsed = (time.time() - span[0]) / (span[1] - span[0])
        if elapsed >= 1:
            return
        done = first + (1 - first) * elapsed
        shape, crops_wanted = BATCHES[step % len(BATCHES)]
        spots = [curriculum.spot(shape) for _ in range(crops_wanted)]
        crops = [make_crop(photos, cutouts, spot, shape, random) for spot in spots]
        hard = random.uniform(*HARDENING) < done
        parts, false_alarms = losses(network, crops, [make_targets(crop, random) for crop in crops], hard)
        optimiser.zero_grad()
        parts.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        for group in optimiser.param_groups:  # a short warm-up and a long decay
            group["lr"] = group["peak"] * min(1, step / 150) * (0.005 + min(1, (1 - done) / 0.8))
        optimiser.step()
        if done > 0.05:
            curriculum.review(spots, crops, false_alarms)
        mean += (parts.detach() - mean) / min(300, step)
        if step % 200 == 0:
            print(f"process {seed}, step {step}, {done:.0%}: centres, boxes, looks {mean.numpy().round(3)}", flush=True)


def fit(
    photos: list[Photo], cutouts: list[Array], minutes: float, processes: int, checkpoint: Path, first: float = 0
) -> Network:
    """Train for so long. With `first`, go on from the checkpoint at that share of the schedule."""
    torch.set_num_threads(1)
    network, span = Network(), (time.time(), time.time() + 60 * minutes)
    if first:
        network.load_state_dict(torch.load(checkpoint))
    network.share_memory()
    workers = [
        get_context("fork").Process(
            target=train, args=(network, photos, cutouts, span, seed + int(100 * first), first), daemon=True
        )
        for seed in range(processes)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        while worker.exitcode is None:
            worker.join(120)
            torch.save(network.state_dict(), checkpoint)
    return network.eval()
