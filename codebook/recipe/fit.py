"""The training loop."""

from collections import deque
from itertools import accumulate
from multiprocessing import get_context
from pathlib import Path
from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from codebook.boxes import Array
from codebook.geometry import BOX_UNIT, STRIDE
from codebook.recipe.crops import HEIGHT, Crop, Spot, make_crop
from codebook.recipe.network import Network
from codebook.recipe.people import Photo

# Steps alternate between the two shapes of window that the product describes: a search's and a target's.
BATCHES = (((128, 128), 24), ((104, 64), 56))
RATE = 3e-3
_material: tuple[list[Photo], list[Array]] = ([], [])  # the process that makes crops inherits this


class Curriculum:
    """Chooses where to crop: round people, round the network's recent mistakes, and at random."""

    def __init__(self, photos: list[Photo], random: Random) -> None:
        self.photos, self.random = photos, random
        self.people = [(n, person) for n, photo in enumerate(photos) for person in photo.people]
        self.chances = list(accumulate(self._chance(photos[n], person) for n, person in self.people))
        self.thorough = [n for n, photo in enumerate(photos) if photo.thorough]
        self.mistakes: deque[Spot] = deque(maxlen=8000)

    @staticmethod
    def _chance(photo: Photo, person: Array) -> float:
        posed = "ccp-people" in photo.labels.path.parts
        return float(min(1, person[3] / 70) ** 2 * (0.5 if posed else 1 if photo.thorough else 0.6))

    def spot(self, wide: bool) -> Spot:
        random, between, kind = self.random, self.random.uniform, self.random.random()
        reach_x, reach_y, octaves = (56, 48, 0.65) if wide else (22, 20, 0.35)
        if kind < 0.6:
            n, (x, y, w, h, _) = random.choices(self.people, cum_weights=self.chances)[0]
            scale = min(2.4, (0.92 * HEIGHT if wide else HEIGHT) * 2 ** between(-octaves, octaves) / h)
            x, y = x + w / 2, y + h / 2
        elif kind < 0.8 and len(self.mistakes) > 500:
            n, x, y, scale = random.choice(self.mistakes)
            scale, reach_x, reach_y = scale * between(0.9, 1.1), reach_x // 2, reach_y // 2
        else:
            n = random.choice(self.thorough)
            rows, columns = self.photos[n].levels[0].shape[:2]
            return Spot(n, between(0.05, 0.95) * columns, between(0.05, 0.95) * rows, 2 ** between(-1.7, 1.0))
        return Spot(n, x + between(-reach_x, reach_x) / scale, y + between(-reach_y, reach_y) / scale, scale)

    def review(self, spots: list[Spot], crops: list[Crop], false_alarms: Tensor) -> None:
        worst, cells = false_alarms.flatten(1).max(1)
        for n in (worst > 0.03).nonzero()[:, 0].tolist():
            if self.photos[spots[n].photo].thorough and not crops[n].cells:
                row, column = divmod(int(cells[n]), false_alarms.shape[2])
                x, y = crops[n].back @ ((column + 0.5) * STRIDE, (row + 0.5) * STRIDE, 1)
                rows, columns = self.photos[spots[n].photo].levels[0].shape[:2]
                if 0 <= x < columns and 0 <= y < rows:
                    self.mistakes.append(spots[n]._replace(x=x, y=y))


def _make_crops(spots: list[Spot], shape: tuple[int, int], seed: int) -> list[Crop]:
    random = Random(seed)
    return [make_crop(*_material, spot, shape, random) for spot in spots]


def box_loss(voted: Tensor, truth: Tensor, trust: Tensor) -> Tensor:
    """The error of each edge, and a Laplace likelihood that teaches the votes how large it will be."""
    error = voted[:, :4] - truth
    shift = error[:, :2] * BOX_UNIT / (HEIGHT * truth[:, 3:].exp())
    growth = error[:, 2:] * torch.tensor([0.2, 0.5])
    miss = ((shift + growth).abs() + (shift - growth).abs()) / 2  # across and down, in heights
    spread = voted[:, 4:].clamp(-5, 0)
    surprise = miss.detach() * (-spread).exp() + spread
    return ((miss * torch.tensor([14.0, 10.0]) + 0.1 * surprise).sum(1) * trust).mean()


def losses(network: Network, crops: list[Crop], done: float) -> tuple[Tensor, Tensor, Tensor]:
    """The focal loss of the centres, the loss of the boxes, and each cell's share of the false alarms."""
    packed, centres, elsewhere = (torch.from_numpy(np.stack([crop[n] for crop in crops])) for n in range(3))
    cells = torch.tensor([(n, *cell) for n, crop in enumerate(crops) for cell in crop.cells], dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        bits = torch.tanh(network(packed) * (1 + 2 * done))
        if done > 0.5:
            bits = bits + (bits.sign() - bits).detach()
        scores, boxes = network.scores(bits), network.boxes(bits, *cells[:, :3].long().T)
    chance = scores.sigmoid()
    false_alarms = -functional.logsigmoid(-scores) * chance**2 * elsewhere
    misses = -functional.logsigmoid(scores) * (1 - chance) ** 2 * centres
    focal = (false_alarms.sum() + misses.sum()) / centres.sum()
    return focal, box_loss(boxes, cells[:, 3:7], cells[:, 7]), false_alarms.detach()


def fit(photos: list[Photo], cutouts: list[Array], steps: int, checkpoint: Path) -> Network:
    """Train for `steps`, going on from `checkpoint` if it exists."""
    global _material
    _material = photos, cutouts
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    network, first = Network(), 0
    if checkpoint.exists():
        first, weights = torch.load(checkpoint)
        network.load_state_dict(weights)
    matrices = [layer.matrix for layer in network.stack]
    heads = [network.votes, network.box_votes]
    rest = [weight for weight in network.parameters() if weight.ndim < 2]
    optimisers = (
        torch.optim.Muon(matrices, weight_decay=0.04, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([{"params": heads}, {"params": rest, "weight_decay": 0}], weight_decay=0.04, fused=True),
    )
    curriculum, mean = Curriculum(photos, Random(first)), np.zeros(2)
    with get_context("fork").Pool(1) as pool:
        ordered = deque()  # type: ignore[var-annotated]
        for step in (progress := trange(first, steps, initial=first, total=steps, mininterval=10)):
            while len(ordered) < 6:
                shape, count = BATCHES[(step + len(ordered)) % 2]
                spots = [curriculum.spot(shape[1] > 64) for _ in range(count)]
                ordered.append((spots, pool.apply_async(_make_crops, (spots, shape, step + len(ordered)))))
            spots, pending = ordered.popleft()
            crops, done = pending.get(), step / steps
            focal, boxes, false_alarms = losses(network, crops, done)
            network.zero_grad()
            (focal + boxes).backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
            for optimiser in optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = RATE * min(1, (step - first + 1) / 200) * (0.005 + min(1, (1 - done) / 0.8))
                optimiser.step()
            if step > 1000:
                curriculum.review(spots, crops, false_alarms)
            mean += (np.array([focal.item(), boxes.item()]) - mean) / min(500, step - first + 1)
            progress.set_postfix(centres=f"{mean[0]:.3f}", boxes=f"{mean[1]:.3f}", refresh=False)
            if (step + 1) % 1000 == 0 or step + 1 == steps:
                torch.save((step + 1, network.state_dict()), checkpoint)
    return network.eval()
