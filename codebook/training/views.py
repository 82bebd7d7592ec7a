"""One labelled object as other cameras might show it: mirrored, in other surroundings, dim, soft or grainy."""

import math
from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from codebook.arrays import Box, Image
from codebook.imaging.boxes import UsualBox, mirror, scale_of
from codebook.imaging.picture import Picture

MARGIN = 0.9  # round the box, in its longer sides
CLUTTERED = 0.6  # the share of views in which clutter lies past the image's edge; the rest continue the edge
WORN = 0.4  # the share that a poor camera has taken
CLUTTER_SIDE = 256


@cache
def clutter(seed: int) -> Image:
    """Dead leaves: heaped shapes of every size, whose edges have much the statistics of a photograph's."""
    random, image = np.random.default_rng(seed), np.full((CLUTTER_SIDE, CLUTTER_SIDE, 3), 128, np.uint8)
    for size in 3 / np.sort(random.uniform(0.0008, 1, 2500)) ** 0.5:
        colour, at = (random.uniform(10, 245) + random.normal(0, 14, 3)).tolist(), random.uniform(0, CLUTTER_SIDE, 2)
        if random.random() < 0.5:
            axes = size * 2 ** random.uniform(-1, 2, 2)
            cv2.ellipse(image, (at.tolist(), axes.tolist(), random.uniform(0, 180)), colour, -1)
        else:
            corner = at + size * 2 ** random.uniform(-2, 2, 2)
            cv2.rectangle(image, at.astype(int).tolist(), corner.astype(int).tolist(), colour, -1)
    return cv2.GaussianBlur(image, (0, 0), 0.7)


def worn(image: Image, side: float, random: np.random.Generator) -> Image:
    """With other contrast and light, and perhaps blur and grain. `side` is the object's, in pixels."""
    if random.random() < 0.5:
        image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.3, 1) * side / 35)
    gain = 2 ** random.uniform(-1.5, 0.5)
    image = cv2.addWeighted(image, gain, image, 0, image.mean() * (random.uniform(0.4, 1.1) - gain))
    if random.random() < 0.5:
        grain = random.uniform(2, 9) * random.standard_normal(image.shape[:2], np.float32)
        image = cv2.add(image, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
    return image


def views(image: Image, box: Box, usual: UsualBox, random: np.random.Generator) -> Iterator[tuple[Picture, Box]]:
    """Endless pictures of a box's neighbourhood, each with the box in it.

    The neighbourhood goes on past the image's edge in several ways, or tight crops would teach their border.
    """
    margin = math.ceil(MARGIN * max(box[2:]))
    low, high = np.floor(box[:2]).astype(int) - margin, np.ceil(box[:2] + box[2:]).astype(int) + margin
    start, stop = low.clip(0), high.clip(0, image.shape[1::-1])
    shrink = max(1, scale_of(box, usual) / 1.25, max(high - low) / 1024)
    size = np.ceil((stop - start) / shrink).astype(int)
    crop = cv2.resize(image[start[1] : stop[1], start[0] : stop[0]], size.tolist(), interpolation=cv2.INTER_AREA)
    (left, top), (right, bottom) = (np.round(side / shrink).astype(int) for side in (start - low, high - stop))
    continued = cv2.copyMakeBorder(crop, top, bottom, left, right, cv2.BORDER_REPLICATE)
    box = np.r_[box[:2] - start, box[2:]] * np.tile(size / (stop - start), 2) + (left, top, 0, 0)
    mirrored = random.random() < 0.5
    while True:
        view, mirrored = continued, not mirrored
        if view.shape != crop.shape and random.random() < CLUTTERED:
            matrix = np.column_stack([np.eye(2), -random.uniform(0, CLUTTER_SIDE, 2)]) * 2 ** random.uniform(-0.5, 1)
            view = cv2.warpAffine(clutter(random.integers(16)), matrix, view.shape[1::-1], borderMode=cv2.BORDER_WRAP)
            view[top : top + size[1], left : left + size[0]] = crop
        if random.random() < WORN:
            view = worn(view, math.sqrt(box[2] * box[3]), random)
        if mirrored:
            yield Picture.from_bgr(cv2.flip(view, 1)), mirror(box, view.shape[1])
        else:
            yield Picture.from_bgr(view), box
