"""What the quick descriptor and the votes are trained for."""

import torch
from torch import Tensor
from torch.nn import functional

from codebook.imaging.patches import BOX_TERMS, BOX_UNIT
from recipes.batches import Batch
from recipes.classes import CLASSES, VEHICLE
from recipes.network import Classes

EDGE_WEIGHTS = 8.0, 14.0  # of a box's error across and down
KIND_WEIGHT = 0.3


def centre_loss(scores: Tensor, centres: Tensor, elsewhere: Tensor) -> Tensor:
    """The focal loss (Lin et al.) of the voting images."""
    chance = scores.sigmoid()
    false_alarms = -functional.logsigmoid(-scores) * chance**2 * elsewhere
    misses = -functional.logsigmoid(scores) * (1 - chance) ** 2 * centres
    return (false_alarms.sum() + misses.sum()) / centres.sum().clamp(1)


def edge_loss(voted: Tensor, truth: Tensor, size: Tensor) -> Tensor:
    """For each box, the error of its edges, and a Laplace likelihood that teaches the votes how large that will be."""
    error, sides = voted[:, :4] - truth, truth[:, 2:].exp() * size
    shift, growth = error[:, :2] * BOX_UNIT / sides, error[:, 2:] / 2
    miss = ((shift + growth).abs() + (shift - growth).abs()) / 2  # across and down, in the box's own width and height
    spread = voted[:, 4:BOX_TERMS].clamp(-5, 0)
    surprise = (miss * sides / sides[:, 1:]).detach() * (-spread).exp() + spread  # which is in heights
    return EDGE_WEIGHTS[0] * miss[:, 0] + EDGE_WEIGHTS[1] * miss[:, 1] + 0.1 * surprise.sum(1)


def box_loss(classes: Classes, bits: Tensor, batch: Batch) -> Tensor:
    """Of the boxes' edges, and of the vehicles' kinds."""
    own = [batch.boxes_of(number) for number in range(len(CLASSES))]
    voted = torch.cat([votes.boxes(bits, batch.cells[part]) for votes, part in zip(classes, own, strict=True)])
    sizes = torch.cat([votes.size.expand(part.stop - part.start, 2) for votes, part in zip(classes, own, strict=True)])
    edges = edge_loss(voted, batch.terms, sizes) * batch.trusts
    vehicles = own[VEHICLE]
    kinds = functional.cross_entropy(
        voted[vehicles, BOX_TERMS:], batch.kinds[vehicles], ignore_index=-1, reduction="sum"
    )
    return (edges.sum() + KIND_WEIGHT * kinds) / max(1, len(voted))


def worst_false_alarms(scores: Tensor, elsewhere: Tensor) -> tuple[Tensor, Tensor]:
    """For each class and crop, the best score away from any label, where the labels can be relied on; and its cell."""
    worst, where = scores.detach().masked_fill(elsewhere <= 1, -torch.inf).flatten(2).transpose(0, 1).max(2)
    crops, columns = torch.arange(len(scores), device=scores.device).expand_as(where), scores.shape[3]
    return worst, torch.stack([crops, where // columns, where % columns], 2)
