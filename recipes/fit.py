"""The training loop. Both descriptors learn from the same batches: the strong one from where the quick one errs."""

import time
from contextlib import closing
from copy import deepcopy
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from codebook.arrays import Pixels
from recipes.batches import Batch, Crops, batches
from recipes.curriculum import LAYOUTS, Mistakes
from recipes.losses import box_loss, centre_loss, worst_false_alarms
from recipes.metric import Cases, neighbour_losses, patches_of
from recipes.network import Network, soft_bits
from recipes.optimiser import Optimiser
from recipes.strong import Strong, StrongNetwork

WEIGHTS = {
    "centres": 1.0,
    "boxes": 1.0,
    "looks": 0.2,
    "general": 0.25,
    "strong centres": 0.5,
    "verdicts": 1.0,
    "hypotheses": 0.2,
    "strong general": 2.0,
}
QUICK_RATE, STRONG_RATE = 1.3e-3, 3e-3  # Muon's. The strong backbone's weights are larger.
# From this share of the schedule, the quick descriptor runs as it will in use: with true signs, and fixed batch norms.
AS_IN_USE = 0.45
WARM_UP = 150  # steps
CASES, MAX_CASES = 0.4, 320  # that the strong descriptor learns from in a batch, as a share of its crops
TURNS = 4, 2, 1, 1  # how often those are of each class
MISTAKE = -1.0  # the log-odds from which a false alarm is shown again
SAVE_EVERY = 30  # seconds


class Schedule(NamedTuple):
    minutes: float  # that the whole of it takes
    size: int  # of a batch, in its layout's numbers of crops
    processes: int  # that make crops
    device: torch.device
    bfloat16: bool


class Networks(nn.Module):
    """All that a checkpoint holds."""

    def __init__(self) -> None:
        super().__init__()
        self.quick, self.strong = Network(), StrongNetwork()
        # With the backbone as it came, this gives the general features.
        self.general_hash = deepcopy(self.strong.descriptor.hash).requires_grad_(False)
        self.done = nn.Buffer(torch.zeros(()))  # the share of the schedule

    def fit_hashes(self, windows: Pixels) -> None:
        self.strong.descriptor.fit_hash(windows)
        self.general_hash.load_state_dict(self.strong.descriptor.hash.state_dict())

    def save(self, path: Path) -> None:
        """Filters take half the room, and lose nothing that eight bits would keep."""
        weights = {key: each.cpu() for key, each in self.state_dict().items()}
        weights |= {key: each.half() for key, each in weights.items() if key.endswith(("convolution.weight", "votes"))}
        torch.save(weights, unfinished := path.with_suffix(".part"))
        unfinished.replace(path)


class Trainer:
    def __init__(self, networks: Networks, mistakes: Mistakes, schedule: Schedule) -> None:
        self._quick, self._strong, self._mistakes = networks.quick, networks.strong, mistakes
        self._teacher = Strong().requires_grad_(False).to(schedule.device)
        self._teacher.hash = networks.general_hash
        self._optimisers = Optimiser(self._quick, QUICK_RATE), Optimiser(self._strong, STRONG_RATE)
        self._precision = torch.autocast(schedule.device.type, torch.bfloat16, schedule.bfloat16)
        self._random = Random()

    def step(self, batch: Batch, hard: bool, pace: float) -> dict[str, Tensor]:
        """`pace` is the share of the greatest learning rates to use."""
        self._quick.descriptor.train(not hard)
        with self._precision:
            losses = self._losses(batch, hard)
        torch.stack([WEIGHTS[name] * loss for name, loss in losses.items()]).sum().backward()
        with self._precision:
            for optimiser in self._optimisers:
                optimiser.step(pace)
        return losses

    def _losses(self, batch: Batch, hard: bool) -> dict[str, Tensor]:
        quick = self._quick
        shades, early = quick.descriptor(batch.pixels)
        bits = soft_bits(shades.float(), hard)
        scores = quick.classes.scores(bits)
        looks = quick.usual_looks(early.float().flatten(0, 2))
        losses = {
            "centres": centre_loss(scores, batch.centres, batch.elsewhere),
            "boxes": box_loss(quick.classes, bits, batch),
            "looks": functional.smooth_l1_loss(quick.looks(bits.flatten(0, 2)), looks),
        }
        worst, cells = worst_false_alarms(scores, batch.elsewhere)
        if batch.spots is not None:
            self._mistakes.add(batch.spots_at(cells[worst > MISTAKE].cpu().numpy()))
        (number,) = self._random.choices(batch.classes, [TURNS[n] for n in batch.classes])
        cases = self._cases(batch, bits, number, cells[number, worst[number].argsort(descending=True)])
        general = self._teacher.shades(batch.pixels[cases.cells[:, 0]])
        losses["general"] = functional.mse_loss(quick.general(bits.index_select(0, cases.cells[:, 0])), general)
        return losses | self._strong_losses(batch, cases, number, general)

    @torch.no_grad()
    def _cases(self, batch: Batch, bits: Tensor, number: int, alarms: Tensor) -> Cases:
        """Some of a class's objects, and as many of its false alarms, which are given worst first."""
        count, own = min(MAX_CASES, round(CASES * len(bits))), batch.boxes_of(number)
        cells, terms = batch.cells[own][: count // 2], batch.terms[own][: count // 2]
        alarms = alarms[: count - len(cells)]
        voted = self._quick.classes[number].boxes(bits, alarms)[:, :4]
        return Cases(torch.cat([cells, alarms]), torch.cat([terms, voted]), len(cells))

    def _strong_losses(self, batch: Batch, cases: Cases, number: int, general: Tensor) -> dict[str, Tensor]:
        strong, crops = self._strong, cases.cells[:, 0]
        bits = soft_bits(strong.descriptor.shades(batch.pixels[crops]), hard=True)
        losses = {
            "strong centres": centre_loss(strong.classes.scores(bits), batch.centres[crops], batch.elsewhere[crops]),
            "strong general": functional.mse_loss(strong.general(bits), general),
        }
        if len(cases.cells[: cases.objects, 0].unique()) > 1:  # or an object would have no exemplar
            patches = patches_of(cases, bits, strong.classes[number])
            losses["verdicts"], losses["hypotheses"] = neighbour_losses(patches, cases)
        return losses


def fit(networks: Networks, crops: Crops, schedule: Schedule, checkpoint: Path) -> None:
    """Train for what is left of the schedule."""
    torch.set_flush_denormal(True)
    done, saved = float(networks.done), time.time()
    start = saved - 60 * schedule.minutes * done
    trainer = Trainer(networks.to(schedule.device), crops.curriculum.mistakes, schedule)
    history: dict[str, list[Tensor]] = {name: [] for name in WEIGHTS}
    with closing(batches(crops, schedule.size, schedule.processes, schedule.device)) as supplied:
        for step, batch in enumerate(supplied, 1):
            done = min(1, (time.time() - start) / 60 / schedule.minutes)
            if done == 1 and step > len(LAYOUTS):  # however short the time, every class gets a batch
                break
            pace = min(1, step / WARM_UP) * (0.003 + min(1, (1 - done) / 0.8))  # a short warm-up and a long decay
            for name, loss in trainer.step(batch, done >= AS_IN_USE, pace).items():
                history[name].append(loss.detach())
            if time.time() > saved + SAVE_EVERY:
                networks.done.fill_(done)
                networks.save(checkpoint)
                means = (f"{name} {torch.stack(each).mean():.3f}" for name, each in history.items() if each)
                print(f"{done:.0%}, step {step}:", ", ".join(means), flush=True)
                saved, history = time.time(), {name: [] for name in WEIGHTS}
    networks.done.fill_(1)
    networks.cpu().eval().save(checkpoint)
