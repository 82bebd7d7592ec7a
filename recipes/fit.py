"""The training loop of the quick descriptor and the votes."""

import time
from copy import deepcopy
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch

from codebook.arrays import Array
from recipes.crops import make_crop
from recipes.curriculum import BATCHES, Curriculum
from recipes.losses import losses
from recipes.network import Network
from recipes.optimiser import Optimiser
from recipes.photos import Photo
from recipes.strong import Strong
from recipes.targets import make_targets

MUON_RATE = 1e-3
# From this share of the schedule, the network runs as it will in use: with true signs, and fixed batch norms.
AS_IN_USE = 0.2
BATCHES_A_STEP = 2  # whose gradients are added up


class Schedule(NamedTuple):
    minutes: float
    processes: int = 2  # that train at once, on shared weights
    first: float = 0.0  # the share of a whole schedule to start at. Above 0, the checkpoint's weights are taken up.
    bfloat16: bool = False


def train(
    network: Network,
    teacher: Strong,
    photos: list[Photo],
    cutouts: list[Array],
    schedule: Schedule,
    start: float,
    seed: int,
) -> None:
    """Take steps until the schedule is over. It began at `start`, in Unix seconds."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    random, mean = Random(f"{seed} {schedule.first}"), torch.zeros(4)
    curriculum = Curriculum(photos, random)
    optimiser = Optimiser(network, MUON_RATE)
    precision = torch.autocast("cpu", torch.bfloat16, schedule.bfloat16)
    for step, batch in enumerate(cycle(BATCHES), 1):
        elapsed = min(1, (time.time() - start) / 60 / schedule.minutes)
        if elapsed == 1 and step > len(BATCHES):  # however short the time, every class gets a batch
            return
        done = schedule.first + (1 - schedule.first) * elapsed
        spots = [curriculum.spot(batch) for _ in range(batch.crops)]
        crops = [make_crop(photos, cutouts, spot, batch.shape) for spot in spots]
        hard = done >= AS_IN_USE
        network.descriptor.train(not hard)
        with precision:
            parts, false_alarms = losses(network, teacher, crops, [make_targets(crop, random) for crop in crops], hard)
        parts.sum().backward()
        if step % BATCHES_A_STEP == 0:
            with precision:  # a short warm-up and a long decay
                optimiser.step(min(1, step / 300) * (0.005 + min(1, (1 - done) / 0.8)))
        if step > 20:
            curriculum.review(spots, crops, false_alarms)
        mean += (parts.detach() - mean) / min(500, step)
        if step % 500 == 0:
            print(
                f"process {seed}, batch {step}, {done:.0%}: centres, boxes, looks, general {mean.numpy().round(3)}",
                flush=True,
            )


def fit(teacher: Strong, photos: list[Photo], cutouts: list[Array], schedule: Schedule, checkpoint: Path) -> Network:
    """The codes learn to give back the teacher's, which keeps them of use for other classes."""
    network = Network()
    if schedule.first:
        network.load_state_dict(torch.load(checkpoint))
    network.share_memory()
    teacher = deepcopy(teacher).requires_grad_(False)
    workers = [
        get_context("fork").Process(
            target=train, args=(network, teacher, photos, cutouts, schedule, time.time(), seed), daemon=True
        )
        for seed in range(schedule.processes)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        while worker.exitcode is None:
            worker.join(60)
            torch.save(network.state_dict(), checkpoint)
    return network.eval()
