"""What the quick descriptor and the votes are trained for."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from codebook.imaging.patches import BOX_TERMS, BOX_UNIT
from recipes.classes import CLASSES, VEHICLE
from recipes.crops import Crop
from recipes.network import Network
from recipes.strong import Strong
from recipes.targets import Targets

LOOKS_WEIGHT, GENERAL_WEIGHT, KIND_WEIGHT = 0.2, 0.2, 0.5
KIND_WEIGHTS = torch.tensor([0.7, 2.0, 1.8])  # of a car, a bus and a truck, or the votes would say "car" of all
TAUGHT = 10  # one crop in so many is shown to the teacher, which is slow
EDGE_WEIGHTS = 8.0, 14.0  # of a box's error across and down
SOFT_NOISE, HARD_NOISE = 1.0, 0.08  # added to what each bit is the sign of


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


def losses(
    network: Network, teacher: Strong, crops: list[Crop], targets: list[Targets], hard: bool
) -> tuple[Tensor, Tensor]:
    """The losses of the centres, boxes, looks and general features; and each cell's share of the false alarms."""
    pixels = torch.from_numpy(np.stack([crop.pixels for crop in crops]))
    shades, early = network.descriptor(pixels)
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
                loss = loss + KIND_WEIGHT * functional.cross_entropy(
                    voted[:, BOX_TERMS:], kinds, KIND_WEIGHTS, ignore_index=-1, reduction="none"
                )
            box_losses.append(loss)
    looks = functional.smooth_l1_loss(
        network.looks(bits.flatten(0, 2)), network.usual_looks(early.float().flatten(0, 2))
    )
    general = functional.mse_loss(network.general(bits[::TAUGHT]), teacher.shades(teacher.early(pixels[::TAUGHT])))
    parts = focal, torch.cat(box_losses).mean(), LOOKS_WEIGHT * looks, GENERAL_WEIGHT * general
    return torch.stack(parts), false_alarms.detach()
