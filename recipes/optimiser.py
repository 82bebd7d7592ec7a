"""How the weights take their steps: Muon (Jordan et al., 2024) for the filters that mix channels, AdamW for the rest.

PyTorch's own Muon computes in bfloat16, which many processors run very slowly, so here that is a choice.
"""

import torch
from torch import Tensor, nn

MOMENTUM, DECAY = 0.95, 0.02
MUON_RATE, ADAM_RATE = 1e-3, 1.5e-3
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # the coefficients of the polynomial that draws singular values to 1


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same directions, all about equally strong."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    (a, b, c), x = NEWTON_SCHULZ, matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Optimiser:
    def __init__(self, network: nn.Module, muon_rate: float = MUON_RATE) -> None:
        self._muon_rate = muon_rate
        mixing = [each.weight for each in network.modules() if isinstance(each, nn.Conv2d) and each.groups == 1]
        self._momenta: dict[Tensor, Tensor] = {each: torch.zeros_like(each) for each in mixing if each.requires_grad}
        rest = [each for each in network.parameters() if each.requires_grad and each not in self._momenta]
        self._adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=DECAY, fused=True)

    @torch.no_grad()
    def step(self, pace: float) -> None:
        """`pace` is the share of the greatest learning rates to use."""
        self._adam.param_groups[0]["lr"] = ADAM_RATE * pace
        self._adam.step()
        for weight, momentum in self._momenta.items():
            assert weight.grad is not None
            momentum.lerp_(weight.grad, 1 - MOMENTUM)
            direction = orthogonalised(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
            as_adam = 0.2 * max(direction.shape) ** 0.5  # gives the step the size that one of AdamW's has
            rate = self._muon_rate * pace
            weight.mul_(1 - rate * DECAY).sub_(direction.view(weight.shape), alpha=rate * as_adam)
