"""What the strong descriptor is trained for: the exemplar detector's rule, that a patch's nearest neighbour decides.

It learns from objects and from the votes' false alarms, by neighbourhood components analysis (Goldberger et al.).
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from codebook.imaging.patches import BOX_UNIT, STRIDE
from recipes.network import Votes, voters

SOFTNESS = 2.0  # bits: how much farther than the nearest neighbour one may be, and count a third as much
NEAR = 0.22  # in a box's sides: how far apart two patches may lie in their objects, for their hypotheses to agree
BITS_A_LOGIT = 5.0  # by which patches must be nearer the class, to multiply the odds of an object by e


class Cases(NamedTuple):
    """Boxes of one class in a batch: first its objects, and then false alarms."""

    cells: Tensor  # the crop, row and column
    terms: Tensor  # of the box, seen from there
    objects: int


class Patches(NamedTuple):
    """Those inside the cases' boxes, in the same order."""

    bits: Tensor
    cases: Tensor  # the number of each one's case
    places: Tensor  # where it is in that box, in the box's sides


def patches_of(cases: Cases, bits: Tensor, votes: Votes) -> Patches:
    """`bits` are those of each case's crop."""
    numbers = torch.arange(len(bits), device=bits.device)
    around = voters(bits, torch.column_stack([numbers, cases.cells[:, 1:]]), votes.reach)
    down, across = (STRIDE * (torch.arange(side, device=bits.device) - side // 2) for side in votes.reach)
    middles, terms = torch.stack(torch.meshgrid(across, down, indexing="xy"), 2), cases.terms[:, None, None]
    places = (middles - BOX_UNIT * terms[..., :2]) / (votes.size * terms[..., 2:4].exp())
    chosen = ((places.abs() < 0.5).all(3) & (around[..., 0] != 0)).flatten().nonzero()[:, 0]
    around, places = around.flatten(0, 2), places.flatten(0, 2)
    return Patches(around.index_select(0, chosen), chosen // middles[..., 0].numel(), places[chosen])


def neighbour_losses(patches: Patches, cases: Cases) -> tuple[Tensor, Tensor]:
    """For the verdict on each case, and for each patch's hypothesis. The other crops' patches are the exemplars."""
    crops, count = cases.cells[patches.cases, 0], int((patches.cases < cases.objects).sum())
    nearness = (patches.bits @ patches.bits.T).float() / (2 * SOFTNESS)
    nearness = nearness.masked_fill(crops[:, None] == crops, -1e4)
    of_class, of_background = nearness.split([count, len(crops) - count], 1)
    to_class = of_class.logsumexp(1)
    leads = SOFTNESS * (to_class - of_background.logsumexp(1))
    zeros = leads.new_zeros(len(cases.cells))
    sums, sizes = (zeros.index_add(0, patches.cases, each) for each in (leads, torch.ones_like(leads)))
    are_objects = torch.arange(len(sums), device=sums.device) < cases.objects
    verdicts = functional.binary_cross_entropy_with_logits(sums / sizes.clamp(1) / BITS_A_LOGIT, are_objects.float())
    apart = torch.cdist(patches.places[:count], patches.places[:count]).float() / NEAR
    return verdicts, (to_class[:count] - (of_class[:count] - apart**2).logsumexp(1)).mean()
