"""Training the strong descriptor for the exemplar detector's own rule: a patch's nearest neighbour decides.

It learns from close-ups of objects and of the votes' false alarms, by neighbourhood components analysis (Goldberger et
al.). Its codes must also still give back the backbone's features, or they would not serve a user's lessons.
"""

import time
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from codebook.detection.model import Model
from codebook.detection.object_class import ObjectClass
from codebook.imaging.windows import cut
from codebook.training.patch_places import inside, patch_middles, roughly_centred
from recipes.crops import Crop
from recipes.exemplars import Case, Cases, gather
from recipes.fit import soft_bits
from recipes.optimiser import Optimiser
from recipes.strong import BITS, Strong

HALF_BATCH = 32  # objects, and as many false alarms
CROPS_AT_ONCE = 100
SOFTNESS = 2.0  # bits: how much farther than the nearest neighbour one may be, and count a third as much
NEAR = 0.22  # in a box's sides: how far apart two patches may lie in their objects, for their hypotheses to agree
BITS_A_LOGIT = 5.0  # by which patches must be nearer the class, to multiply the odds of an object by e
GENERAL_WEIGHT = 3.0
MUON_RATE = 0.01  # the backbone's weights are large


class CloseUps(NamedTuple):
    pixels: Tensor
    in_box: Tensor  # [close-up, row, column]
    places: Tensor  # for each patch in a box, where it is in its object, in the object's sides
    are_objects: Tensor  # [close-up]


def close_ups(
    objects: list[Case], alarms: list[Case], object_class: ObjectClass, random: np.random.Generator
) -> CloseUps:
    pixels, in_box, places, cells = [], [], [], object_class.close_up
    for picture, box, seen_as, _ in objects + alarms:
        placements = roughly_centred(seen_as[None], object_class, cells, random)
        middles = patch_middles(cells, placements[0])
        pixels.append(cut(picture, placements, cells, levelled=True)[0])
        in_box.append(inside(middles, seen_as[None]))
        places.append((middles[in_box[-1]] - box[:2]) / box[2:])
    return CloseUps(
        torch.from_numpy(np.stack(pixels)),
        torch.from_numpy(np.stack(in_box)),
        torch.from_numpy(np.vstack(places, dtype=np.float32)),
        torch.arange(len(pixels)) < len(objects),
    )


def batches(models: list[Model], crops: Iterator[Crop]) -> Iterator[CloseUps]:
    """Each is of one class, whose turn comes when enough of both sorts have been found."""
    waiting, random = [Cases([], []) for _ in models], np.random.default_rng(0)
    while some := list(islice(crops, CROPS_AT_ONCE)):
        for model, pool, found in zip(models, waiting, gather(models, some), strict=True):
            for old, new in zip(pool, found, strict=True):
                old[:] = (old + new)[-8 * HALF_BATCH :]
                old[:] = [old[n] for n in random.permutation(len(old))]
            while min(map(len, pool)) >= HALF_BATCH:
                objects, alarms = ([cases.pop() for _ in range(HALF_BATCH)] for cases in pool)
                yield close_ups(objects, alarms, model.object_class, random)


def neighbour_losses(bits: Tensor, batch: CloseUps) -> tuple[Tensor, Tensor]:
    """For the verdict on each close-up, and for each patch's hypothesis. The other close-ups are the exemplars."""
    owners = batch.in_box.nonzero()[:, 0]
    of_object = batch.are_objects[owners]
    count = int(of_object.sum())  # the objects' patches come first
    nearness = (bits @ bits.T).float() / 2 / SOFTNESS
    nearness = nearness.masked_fill(owners[:, None] == owners, -1e4)
    to_class, to_background = nearness[:, :count].logsumexp(1), nearness[:, count:].logsumexp(1)
    leads = SOFTNESS * (to_class - to_background)
    mean_leads = torch.zeros(len(batch.pixels)).index_add(0, owners, leads) / batch.in_box.sum((1, 2)).clamp(1)
    verdicts = functional.binary_cross_entropy_with_logits(mean_leads / BITS_A_LOGIT, batch.are_objects.float())
    apart = torch.cdist(batch.places[:count], batch.places[:count]).float() / NEAR
    to_same_place = (nearness[:count, :count] - apart**2).logsumexp(1)
    return verdicts, (to_class[:count] - to_same_place).mean()


def train_strong(models: list[Model], start: Strong, crops: Iterator[Crop], minutes: float, bfloat16: bool) -> Strong:
    """`models` give the false alarms, and `start`, which is left as it is, the general features."""
    network, decoder = deepcopy(start), nn.Linear(BITS, BITS)
    teacher = deepcopy(start).requires_grad_(False)
    decoder.weight.data, decoder.bias.data = 0.8 * torch.eye(BITS), torch.zeros(BITS)
    learners = nn.ModuleList([network, decoder])
    optimiser, precision = Optimiser(learners, MUON_RATE), torch.autocast("cpu", torch.bfloat16, bfloat16)
    end, mean = time.time() + 60 * minutes, torch.zeros(3)
    for step, batch in enumerate(batches(models, takewhile(lambda _: time.time() < end, crops)), 1):
        left = max(0.0, end - time.time()) / 60 / minutes
        with precision:
            at_8 = network.early(batch.pixels)
            features = [each.features(at_8).float() for each in (network, teacher)]
        shades, general = (
            each.hash(x).permute(0, 2, 3, 1) for each, x in zip((network, teacher), features, strict=True)
        )
        bits = soft_bits(shades, hard=True)
        forgetting = functional.mse_loss(decoder(bits), general)
        with precision:
            verdicts, hypotheses = neighbour_losses(bits[batch.in_box], batch)
        parts = torch.stack([verdicts, 0.2 * hypotheses, GENERAL_WEIGHT * forgetting])
        learners.zero_grad()
        parts.sum().backward()
        with precision:
            optimiser.step(min(step / 20, left))
        mean += (parts.detach() - mean) / min(50, step)
        if step % 50 == 0:
            print(f"batch {step}, {1 - left:.0%}: verdicts, hypotheses, general {mean.numpy().round(3)}", flush=True)
    return network
