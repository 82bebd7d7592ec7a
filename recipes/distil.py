"""The general descriptor: a small network taught to give the signs of a large one's features."""

import math
from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from codebook.arrays import Array
from codebook.imaging.patches import CHANNELS, GREY, STRIDE
from codebook.training.general import General
from recipes.augmentation import other_camera
from recipes.crops import as_window
from recipes.export import export_descriptor
from recipes.fit import Optimiser
from recipes.network import Stack
from recipes.photos import Photo
from recipes.teacher import Teacher

BITS = 128
WIDTHS = (32, 32, 96, 96, 96, 96, 96, BITS)
SIDE, TILES, BATCH = 144, 36_000, 20
STEPS = 14_000
SCENERY = 400  # tiles of default background


def tile(photo: Photo, random: Random) -> Array:
    """Part of a photograph at any scale, and now and then at any angle or beside the picture's edge."""
    level = random.choice((0, 0, 1))
    image, angle = photo.levels[level], random.uniform(-180, 180) if random.random() < 0.15 else random.gauss(0, 4)
    middle = np.array([random.uniform(0.15, 0.85) * side for side in image.shape[1::-1]])
    matrix = cv2.getRotationMatrix2D(tuple(middle), angle, 2 ** random.uniform(-0.6, 0.4 if level else 1.3))
    matrix[:, 2] += SIDE / 2 - middle
    border = cv2.BORDER_CONSTANT if random.random() < 0.3 else cv2.BORDER_REFLECT
    crop = cv2.warpAffine(image, matrix, (SIDE, SIDE), borderMode=border, borderValue=(GREY + 2,) * 3)
    crop = cv2.flip(crop, 1) if random.random() < 0.5 else crop
    return other_camera(crop, random) if random.random() < 0.5 else crop


def features(teacher: Teacher, tiles: list[Array]) -> Tensor:
    return torch.cat([functional.normalize(stage.sqrt(), dim=3) for stage in teacher.stages(np.stack(tiles))], 3)


def projection(samples: Tensor) -> Tensor:
    """The main components of centred samples, half whitened, and turned so that their signs lose least."""
    variances, axes = torch.linalg.eigh(samples.T @ samples / len(samples))
    components = axes[:, -BITS:] / variances[-BITS:] ** 0.25
    reduced, turn = samples @ components, torch.linalg.qr(torch.randn(BITS, BITS))[0]
    for _ in range(30):  # Gong and Lazebnik's iterative quantisation
        left, _, right = torch.linalg.svd(reduced.T @ (reduced @ turn).sign())
        turn = left @ right
    result: Tensor = components @ turn
    return result


def teachers_codes(photos: list[Photo], count: int, random: Random) -> tuple[Tensor, Tensor]:
    """Tiles, and for each of their patches the direction that its code should have."""
    teacher, cells = Teacher(), SIDE // STRIDE
    samples = torch.cat(
        [features(teacher, [tile(photo, random)]) for photo in random.sample(photos, min(1000, len(photos)))]
    )
    samples = samples.flatten(0, 2)[::5]
    mean = samples.mean(0)
    matrix = projection(samples - mean)
    pixels = torch.empty((count, SIDE // 2, SIDE // 2, CHANNELS), dtype=torch.uint8)
    targets = torch.empty((count, cells, cells, BITS), dtype=torch.bfloat16)
    for start in trange(0, count, 8, desc="teacher", mininterval=10):
        tiles = [tile(photo, random) for photo in random.sample(photos, 8)]
        pixels[start : start + 8] = torch.from_numpy(np.stack([as_window(each) for each in tiles]))
        targets[start : start + 8] = functional.normalize((features(teacher, tiles) - mean) @ matrix, dim=3)
    return pixels, targets


def distil(photos: list[Photo], empty: list[Photo], steps: int) -> General:
    """`empty` photographs show no person or vehicle, and give the default background."""
    random, student = Random(0), Stack(WIDTHS)
    pixels, targets = teachers_codes(photos, min(TILES, 8 * steps), random)
    optimiser, mean = Optimiser(student), 0.0
    for step in (progress := trange(steps, mininterval=10)):
        chosen = torch.randint(len(pixels), (BATCH,))
        with torch.autocast("cpu", torch.bfloat16):
            codes = student(pixels[chosen])
        loss = (codes.float() - targets[chosen].float() * math.sqrt(BITS)).square().mean()
        optimiser.step(loss, step, step / steps)
        mean += (loss.item() - mean) / min(200, step + 1)
        progress.set_postfix(loss=f"{mean:.3f}", refresh=False)
    descriptor = export_descriptor(student.eval(), pixels[:300].numpy())
    tiles = np.stack([as_window(tile(photo, random)) for photo in random.sample(empty, min(SCENERY, len(empty)))])
    return General(descriptor, descriptor.encode(tiles))
