"""How the weights take their steps: Muon (Jordan et al., 2024) for the filters that mix channels, AdamW for the rest.

PyTorch's own Muon computes in bfloat16, which many processors run very slowly, so here that is a choice.
"""

from collections import defaultdict

import torch
from torch import Tensor, nn

MOMENTUM, DECAY = 0.95, 0.02
ADAM_RATE = 1.5e-3
MAX_GRADIENT = 10.0
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # the coefficients of the polynomial that draws singular values to 1


def orthogonalised(matrices: Tensor) -> Tensor:
    """For each matrix, the same directions, all about equally strong."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    (a, b, c), x = NEWTON_SCHULZ, matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Optimiser:
    def __init__(self, network: nn.Module, muon_rate: float) -> None:
        self._muon_rate = muon_rate
        self._weights = [each for each in network.parameters() if each.requires_grad]
        mixing = {each.weight for each in network.modules() if isinstance(each, nn.Conv2d) and each.groups == 1}
        by_shape = defaultdict(list)  # filters of one shape take their step together
        for weight in (each for each in self._weights if each in mixing):
            by_shape[weight.shape].append(weight)
        self._groups = [(weights, torch.zeros_like(torch.stack(weights))) for weights in by_shape.values()]
        filters, rest = (
            [each for each in self._weights if each not in mixing and (each.ndim > 1) == n] for n in (1, 0)
        )
        groups = [{"params": filters}, {"params": rest, "weight_decay": 0}]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=DECAY, fused=True)

    @torch.no_grad()
    def step(self, pace: float) -> None:
        """Use up the gradients. `pace` is the share of the greatest learning rates to use."""
        nn.utils.clip_grad_norm_(self._weights, MAX_GRADIENT)
        for group in self._adam.param_groups:
            group["lr"] = ADAM_RATE * pace
        self._adam.step()
        rate = self._muon_rate * pace
        for weights, momenta in self._groups:
            gradients = torch.stack([weight.grad for weight in weights])
            momenta.lerp_(gradients, 1 - MOMENTUM)
            directions = orthogonalised(gradients.lerp(momenta, MOMENTUM).flatten(2))
            as_adam = 0.2 * max(directions.shape[1:]) ** 0.5  # gives the step the size that one of AdamW's has
            for weight, direction in zip(weights, directions.reshape(momenta.shape), strict=True):
                weight.mul_(1 - rate * DECAY).sub_(direction, alpha=rate * as_adam)
        for weight in self._weights:
            weight.grad = None
