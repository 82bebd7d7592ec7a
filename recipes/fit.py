"""The training loop."""

import math
from collections import deque
from itertools import accumulate
from multiprocessing import get_context
from multiprocessing.pool import AsyncResult
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from codebook.arrays import Array
from codebook.imaging.boxes import scale_of
from codebook.imaging.patches import BOX_UNIT, STRIDE
from recipes.classes import PERSON, Recipe
from recipes.crops import Crop, Spot, make_crop
from recipes.network import Network, Stack
from recipes.photos import Photo

RATE = 3e-3
_inherited: tuple[list[Photo], list[Array]] = ([], [])  # the process that makes crops inherits this


class Curriculum:
    """Chooses where to crop: round objects, round the network's recent mistakes, and at random."""

    def __init__(self, photos: list[Photo], recipe: Recipe, random: Random) -> None:
        self.photos, self.object_class, self.random = photos, recipe.object_class, random
        self.objects = [(n, box) for n, photo in enumerate(photos) for box in photo.objects]
        self.chances = list(accumulate(self._chance(photos[n], box) for n, box in self.objects))
        self.complete = [n for n, photo in enumerate(photos) if photo.complete]
        self.mistakes: deque[Spot] = deque(maxlen=8000)

    def _chance(self, photo: Photo, box: Array) -> float:
        posed = "ccp-people" in photo.path.parts and self.object_class is PERSON.object_class
        return float(
            min(1, scale_of(box, self.object_class.usual) / self.object_class.finest) ** 2
            * (0.5 if posed else 1 if photo.complete else 0.6)
        )

    def spot(self, wide: bool) -> Spot:
        random, between, draw = self.random, self.random.uniform, self.random.random()
        reach_x, reach_y, octaves = (56, 48, 0.65) if wide else (22, 20, 0.35)
        if draw < 0.6:
            n, box = random.choices(self.objects, cum_weights=self.chances)[0]
            scale = (0.92 if wide else 1) * 2 ** between(-octaves, octaves) / scale_of(box, self.object_class.usual)
            scale, (x, y) = min(2.4 / self.object_class.finest**0.5, scale), box[:2] + box[2:4] / 2
        elif draw < 0.8 and len(self.mistakes) > 500:
            n, x, y, scale = random.choice(self.mistakes)
            scale, reach_x, reach_y = scale * between(0.9, 1.1), reach_x // 2, reach_y // 2
        else:
            n = random.choice(self.complete)
            rows, columns = self.photos[n].levels[0].shape[:2]
            scale = 2 ** between(-1.7, 1.0) / self.object_class.finest**0.5
            if random.random() < 0.3:  # or the whole picture, or a corner of it, could pass for one object
                scale = math.sqrt(math.prod(self.object_class.size) / (rows * columns)) * 2 ** between(-0.6, 1.2)
            return Spot(n, between(0.05, 0.95) * columns, between(0.05, 0.95) * rows, scale)
        return Spot(n, x + between(-reach_x, reach_x) / scale, y + between(-reach_y, reach_y) / scale, scale)

    def review(self, spots: list[Spot], crops: list[Crop], false_alarms: Tensor) -> None:
        worst, cells = false_alarms.flatten(1).max(1)
        for n in (worst > 0.03).nonzero()[:, 0].tolist():
            if self.photos[spots[n].photo].complete and not crops[n].targets.boxes:
                row, column = divmod(int(cells[n]), false_alarms.shape[2])
                x, y = crops[n].back @ ((column + 0.5) * STRIDE, (row + 0.5) * STRIDE, 1)
                rows, columns = self.photos[spots[n].photo].levels[0].shape[:2]
                if 0 <= x < columns and 0 <= y < rows:
                    self.mistakes.append(spots[n]._replace(x=x, y=y))


def _make_crops(recipe: Recipe, spots: list[Spot], shape: tuple[int, int], seed: int) -> list[Crop]:
    random = Random(seed)
    return [make_crop(*_inherited, recipe, spot, shape, random) for spot in spots]


def box_loss(voted: Tensor, truth: Tensor, trust: Tensor, recipe: Recipe) -> Tensor:
    """The error of each edge, and a Laplace likelihood that teaches the votes how large it will be."""
    error, (width, height) = voted[:, :4] - truth, recipe.object_class.size
    shift = error[:, :2] * BOX_UNIT / (height * truth[:, 3:].exp())
    growth = error[:, 2:] * torch.tensor([0.5 * width / height, 0.5])
    miss = ((shift + growth).abs() + (shift - growth).abs()) / 2  # across and down, in heights
    spread = voted[:, 4:].clamp(-5, 0)
    surprise = miss.detach() * (-spread).exp() + spread
    return ((miss * torch.tensor(recipe.edge_weights) + 0.1 * surprise).sum(1) * trust).mean()


def losses(network: Network, recipe: Recipe, crops: list[Crop], done: float) -> tuple[Tensor, Tensor, Tensor]:
    """The focal loss of the centres, the loss of the boxes, and each cell's share of the false alarms."""
    pixels = torch.from_numpy(np.stack([crop.pixels for crop in crops]))
    centres = torch.from_numpy(np.stack([crop.targets.centres for crop in crops]))
    elsewhere = torch.from_numpy(np.stack([crop.targets.elsewhere for crop in crops]))
    cells = torch.tensor([(n, *row) for n, crop in enumerate(crops) for row in crop.targets.boxes], dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        bits = torch.tanh(network(pixels) * (1 + 2 * done))
        if done > 0.5:
            bits = bits + (bits.sign() - bits).detach()  # true signs go forward, and the soft ones' gradient comes back
        scores, boxes = network.scores(bits), network.boxes(bits, *cells[:, :3].long().T)
    chance = scores.sigmoid()
    false_alarms = -functional.logsigmoid(-scores) * chance**2 * elsewhere
    misses = -functional.logsigmoid(scores) * (1 - chance) ** 2 * centres
    focal = (false_alarms.sum() + misses.sum()) / centres.sum()
    return focal, box_loss(boxes, cells[:, 3:7], cells[:, 7], recipe), false_alarms.detach()


class Optimiser:
    """Muon for the convolutions and AdamW for the rest, with a short warm-up and a long decay."""

    def __init__(self, network: Stack) -> None:
        self._network = network
        heads = [weight for weight in network.parameters() if weight.ndim > 2]
        rest = [weight for weight in network.parameters() if weight.ndim < 2]
        matrices = [layer.matrix for layer in network.stack]
        self._parts = (
            torch.optim.Muon(matrices, weight_decay=0.04, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW([{"params": heads}, {"params": rest, "weight_decay": 0}], weight_decay=0.04, fused=True),
        )

    def step(self, loss: Tensor, taken: int, done: float) -> None:
        self._network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 5)
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = RATE * min(1, (taken + 1) / 200) * (0.005 + min(1, (1 - done) / 0.8))
            part.step()


def fit(photos: list[Photo], cutouts: list[Array], recipe: Recipe, checkpoint: Path) -> Network:
    """Go on from `checkpoint` if it exists."""
    global _inherited
    _inherited = photos, cutouts
    network, first, steps = Network(recipe.widths, recipe.object_class.reach), 0, recipe.steps
    if checkpoint.exists():
        first, weights = torch.load(checkpoint)
        network.load_state_dict(weights)
    optimiser, curriculum, mean = Optimiser(network), Curriculum(photos, recipe, Random(first)), np.zeros(2)
    with get_context("fork").Pool(1) as pool:
        ordered: deque[tuple[list[Spot], AsyncResult[list[Crop]]]] = deque()
        for step in (progress := trange(first, steps, initial=first, total=steps, mininterval=10)):
            while len(ordered) < 6:
                number = step + len(ordered)
                shape, count = recipe.batches[number % 2]
                spots = [curriculum.spot(wide=number % 2 == 0) for _ in range(count)]
                ordered.append((spots, pool.apply_async(_make_crops, (recipe, spots, shape, number))))
            spots, pending = ordered.popleft()
            crops = pending.get()
            focal, boxes, false_alarms = losses(network, recipe, crops, step / steps)
            optimiser.step(focal + boxes, step - first, step / steps)
            if step > 1000:
                curriculum.review(spots, crops, false_alarms)
            mean += (np.array([focal.item(), boxes.item()]) - mean) / min(500, step - first + 1)
            progress.set_postfix(centres=f"{mean[0]:.3f}", boxes=f"{mean[1]:.3f}", refresh=False)
            if (step + 1) % 1000 == 0 or step + 1 == steps:
                torch.save((step + 1, network.state_dict()), checkpoint)
    return network.eval()
