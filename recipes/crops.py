"""Training crops: part of a photograph, augmented, and what to learn from it."""

import math
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from codebook.arrays import Array, Image, Pixels
from codebook.imaging.boxes import scale_of, shared_area
from codebook.imaging.patches import GREY, STRIDE
from codebook.imaging.picture import Picture
from codebook.imaging.windows import cut
from recipes.augmentation import add_edge, add_obstacle, add_person, add_vehicle, other_camera, scenery
from recipes.classes import LARGEST, PERSON, SMALLEST, Recipe
from recipes.photos import Photo
from recipes.targets import Targets, make_targets


class Spot(NamedTuple):
    """Where a crop is taken from."""

    photo: int
    x: float
    y: float
    scale: float  # the crop's pixels to one of the photograph's


class Crop(NamedTuple):
    pixels: Pixels  # of one window
    targets: Targets
    back: Array  # the affine map from the crop's pixels to the photograph's


def as_window(image: Image) -> Pixels:
    """A whole BGR image, as the descriptor takes it."""
    return cut(Picture.from_bgr(image), np.array([[0.0, 0, 1]]), (image.shape[0] // STRIDE, image.shape[1] // STRIDE))[
        0
    ]


def make_crop(
    photos: list[Photo], cutouts: list[Array], recipe: Recipe, spot: Spot, shape: tuple[int, int], random: Random
) -> Crop:
    photo, scale = photos[spot.photo], spot.scale
    across, tilt = scale * math.exp(random.uniform(-0.13, 0.13)) * random.choice((-1, 1)), random.gauss(0, 0.04)
    linear = np.array([[across, tilt * scale], [-tilt * across, scale]])
    offset = np.array(shape[::-1]) / 2 - linear @ (spot.x, spot.y)
    level = min(3, max(0, int(random.uniform(-0.3, 0.5) - math.log2(scale))))
    # OpenCV counts from the middle of a pixel, and boxes from its corner.
    matrix = np.column_stack([linear * 2**level, offset + linear.sum(1) * 2**level / 2 - 0.5])
    continued = random.random() < recipe.augmentation.continued
    image = scenery(photos, shape, random) if continued else np.full((*shape, 3), GREY, np.uint8)
    cv2.warpAffine(photo.levels[level], matrix, shape[::-1], image, borderMode=cv2.BORDER_TRANSPARENT)

    def in_view(boxes: Array) -> list[Array]:
        middles, sizes = (boxes[:, :2] + boxes[:, 2:4] / 2) @ linear.T + offset, boxes[:, 2:4] * (abs(across), scale)
        visible = (abs(middles - np.array(shape[::-1]) / 2) < (sizes + shape[::-1]) / 2).all(1)
        return list(np.column_stack([middles - sizes / 2, sizes, boxes[:, 4:]])[visible])

    objects, ignored = in_view(photo.objects), in_view(photo.ignored)
    fitting = [box for box in objects if SMALLEST <= scale_of(box, recipe.object_class.usual) <= LARGEST]
    known = len(fitting)
    while cutouts and len(fitting) < 4 and random.random() < (0.25 if fitting else 0.05):
        (add_person if recipe is PERSON else add_vehicle)(image, fitting, random.choice(cutouts), random)
    objects += fitting[known:]
    covers = fitting[known:]
    if random.random() < recipe.augmentation.obstacle:
        anywhere = np.array(
            [random.uniform(-10, shape[1] - 15), random.uniform(-20, shape[0] - 50), *recipe.object_class.size]
        )
        covers.append(add_obstacle(image, random.choice(fitting or [anywhere]), photos, recipe, random))
    for n in reversed(range(len(objects))):
        hidden = sum(shared_area(objects[n], cover) for cover in covers if cover is not objects[n])
        if hidden > 0.8 * objects[n][2] * objects[n][3]:
            ignored.append(objects.pop(n)[:4])
    if recipe.augmentation.cut_off and fitting and random.random() < recipe.augmentation.cut_off:
        add_edge(image, random.choice(fitting), objects, ignored, random)
    outside = cv2.inRange(image, np.full(3, GREY), np.full(3, GREY))
    pixels = as_window(other_camera(image, random))
    pixels[(outside[::2, ::2] > 0) & (outside[1::2, 1::2] > 0)] = GREY
    targets = make_targets(objects, ignored, recipe, shape, random)
    if not photo.complete:
        targets = targets._replace(elsewhere=0.4 * targets.elsewhere)
    back = cv2.invertAffineTransform(np.column_stack([linear, offset]))
    return Crop(pixels, targets, back)
