"""A photograph as other cameras would show it: soft, smeared, grey, dark, hazy, grainy or compressed."""

import math
from random import Random

import cv2
import numpy as np

from codebook.arrays import Array, Image

GRAIN = np.random.default_rng(0).standard_normal((450, 450), np.float32)
COARSE_GRAIN = cv2.resize(GRAIN[:225, :225], GRAIN.shape, interpolation=cv2.INTER_CUBIC)  # of a magnified picture


def smeared(image: Image, random: Random) -> Array:
    """As by motion while the shutter is open, which is mostly across the picture."""
    reach = random.randint(1, 4)
    rise = round(random.triangular(-reach, reach))
    streak = cv2.line(np.zeros((2 * reach + 1,) * 2, np.float32), (0, reach - rise), (2 * reach, reach + rise), [1])
    return cv2.filter2D(image, -1, streak / streak.sum())


def other_camera(image: Image, random: Random) -> Array:
    weather = random.random()
    if random.random() < 0.08:
        image = smeared(image, random)
    if random.random() < (0.5 if weather < 0.28 else 0.12):
        low = random.uniform(0.35, 0.8)
        small = cv2.resize(image, None, fx=low, fy=low, interpolation=cv2.INTER_AREA)
        image = cv2.resize(small, image.shape[1::-1])
    saturation = 0 if random.random() < (0.5 if weather < 0.2 else 0.12) else random.uniform(0.5, 1.4)
    order = random.sample(range(3), 3) if random.random() < 0.15 else [0, 1, 2]
    tint = np.array([[random.uniform(0.92, 1.08) if saturation else 1] for _ in order])
    if weather < 0.2:  # night
        gain, black, grain = random.uniform(0.12, 0.5), random.uniform(-10, 10), random.uniform(1, 7)
    elif weather < 0.28:  # haze
        gain, black, grain = random.uniform(0.15, 0.5), random.uniform(80, 130), random.uniform(0, 3)
    elif weather < 0.31 and not saturation:  # a thermal camera, in which people are bright
        gain, black, grain = -1, 255, random.uniform(0, 4)
    else:
        gain, black, grain = math.exp(random.uniform(-0.5, 0.35)), random.uniform(-25, 25), random.uniform(-8, 4)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3)[order] * gain * tint
    image = cv2.transform(image, np.column_stack([mix, np.full(3, black)]))
    grain = min(grain, 0.4 * float(image[::4, ::4, 1].std()))  # more would leave nothing to learn from
    if grain > 0:
        row, column = random.randrange(200), random.randrange(200)
        noise = (
            grain
            * (GRAIN if random.random() < 0.7 else COARSE_GRAIN)[
                row : row + image.shape[0], column : column + image.shape[1]
            ]
        )
        image = cv2.add(image, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
    if random.random() < 0.15:
        _, packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, random.randint(25, 70)])
        image = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return image
