"""Changes to a training crop: pasted objects, obstacles, cut edges, and another camera's colours."""

import math
from random import Random

import cv2
import numpy as np

from codebook.arrays import Array, Box, Image
from codebook.imaging.patches import GREY
from recipes.classes import LARGEST, PERSON, SMALLEST, VEHICLE, Recipe
from recipes.photos import Photo


def paste(image: Image, cutout: Image, left: int, top: int) -> None:
    spot = image[max(top, 0) : max(top + cutout.shape[0], 0), max(left, 0) : max(left + cutout.shape[1], 0)]
    if spot.size:
        part = cutout[max(-top, 0) :, max(-left, 0) :][: spot.shape[0], : spot.shape[1]]
        alpha = part[..., 3].astype(np.float32)
        spot[:] = cv2.blendLinear(np.ascontiguousarray(part[..., :3]), spot, alpha, 255 - alpha)


def paste_object(image: Image, cutout: Image, scale: float, middle: float, bottom: float, random: Random) -> Array:
    """Paste a cut-out, facing either way and in some shade. Returns its box."""
    size = round(cutout.shape[1] * scale), round(cutout.shape[0] * scale)
    cutout = cv2.resize(cutout[:, :: random.choice((-1, 1))], size)
    gain = random.uniform(0.45, 1.05)
    left, top = round(middle - size[0] / 2), round(bottom - size[1])
    paste(image, cv2.multiply(cutout, np.array([gain, gain, gain, 1])), left, top)
    return np.array([left, top, *size, 1.0])


def add_person(image: Image, people: list[Array], cutout: Image, random: Random) -> None:
    """Stand a cut-out just in front of somebody, or anywhere if the crop is empty."""
    if people:
        x, y, w, h, _ = random.choice(people)
        height = h * random.uniform(0.9, 1.35)
        middle = x + w / 2 + random.choice((-1, 1)) * random.uniform(0.1, 0.45) * h
        feet = y + h * random.uniform(1.0, 1.15 if random.random() < 0.6 else 1.5)
    else:
        height = random.uniform(SMALLEST, LARGEST) * PERSON.object_class.size[1]
        middle, feet = random.uniform(0, image.shape[1]), random.uniform(0.2, 0.8) * image.shape[0] + height / 2
    people.append(paste_object(image, cutout, height / cutout.shape[0], middle, feet, random))


def add_vehicle(image: Image, vehicles: list[Array], cutout: Image, random: Random) -> None:
    """Park a cut-out beside or in front of a vehicle, or anywhere if the crop is empty."""
    if vehicles:
        x, y, w, h, _ = random.choice(vehicles)
        side, angle = math.sqrt(w * h) * random.uniform(0.85, 1.25), random.uniform(-0.1, math.pi + 0.1)
        apart = random.uniform(0.55, 1.1)
        x, y = x + w * (0.5 + apart * math.cos(angle)), y + h * (0.5 + apart * math.sin(angle))
    else:
        side = random.uniform(SMALLEST, LARGEST) * math.sqrt(math.prod(VEHICLE.object_class.size))
        x, y = random.uniform(0, image.shape[1]), random.uniform(0, image.shape[0])
    scale = side / math.sqrt(cutout.shape[0] * cutout.shape[1])
    vehicles.append(paste_object(image, cutout, scale, x, y + scale * cutout.shape[0] / 2, random))


def scenery(photos: list[Photo], shape: tuple[int, ...], random: Random) -> Array:
    """A piece of a photograph without objects."""
    while len((photo := random.choice(photos)).objects) or len(photo.ignored):
        pass
    image = random.choice(photo.levels[:2])
    row, column = (random.randint(0, max(0, image.shape[n] - shape[n])) for n in range(2))
    return cv2.resize(image[row:, column:][: shape[0], : shape[1]], (shape[1], shape[0]))


def add_obstacle(image: Image, box: Box, photos: list[Photo], recipe: Recipe, random: Random) -> Array:
    """Hide part of a box behind a post, a wall or a sign, or beyond the picture's edge. Returns what is hidden."""
    x, y, w, h = box[:4]
    far, between = 999, random.uniform
    chances = recipe.augmentation.obstacles
    (kind,) = random.choices(list(chances), list(chances.values()))
    if kind == "bottom edge":
        left, top, right, bottom = -far, y + between(0.4, 0.9) * h, far, far
    elif kind == "side edge":
        edge = x + between(0.4, 1.1) * w
        left, top, right, bottom = (
            (edge, -far, far, far) if random.random() < 0.5 else (-far, -far, 2 * x + w - edge, far)
        )
    elif kind == "top edge":
        left, top, right, bottom = -far, -far, far, y + between(0, 0.25) * h
    elif kind == "wall":
        left, top, right, bottom = x - between(-0.3, 2) * w, y + between(0.4, 0.8) * h, x + between(0.7, 3) * w, far
    elif kind == "post":
        left = x + between(-0.2, 0.9) * w
        top, right, bottom = -far, left + between(0.1, 0.5) * w, far
    else:
        left, top = x + between(-0.6, 0.6) * w, y + between(0, 0.6) * h
        right, bottom = left + between(0.5, 1.1) * w, top + between(0.2, 0.45) * h
    spot = image[max(0, int(top)) : max(0, int(bottom)), max(0, int(left)) : max(0, int(right))]
    if spot.size:
        spot[:] = GREY if kind.endswith("edge") else scenery(photos, spot.shape, random)
    return np.array([left, top, right - left, bottom - top], float)


def add_edge(image: Image, box: Box, objects: list[Array], ignored: list[Array], random: Random) -> None:
    """End the picture part of the way through a box. Boxes shrink to what is left of them, as vehicles' labels do."""
    axis, low = random.randrange(2), random.random() < 0.5
    edge = max(0, round(box[axis] + random.uniform(0.2, 0.8) * box[2 + axis]))
    image.swapaxes(0, 1 - axis)[slice(edge) if low else slice(edge, None)] = GREY
    for n in reversed(range(len(objects))):
        start, length = objects[n][axis], objects[n][2 + axis]
        start, stop = (max(start, edge), start + length) if low else (start, min(start + length, edge))
        objects[n][axis], objects[n][2 + axis] = start, max(stop - start, 1)
        if stop - start < 0.3 * length:
            sliver = objects.pop(n)[:4]
            if stop > start:
                ignored.append(sliver)


def other_camera(image: Image, random: Random) -> Array:
    """Another camera on another day: focus, colour, gain and contrast."""
    if random.random() < 0.2:
        image = cv2.GaussianBlur(image, (3, 3), random.uniform(0.4, 1.2))
    saturation = 0 if random.random() < 0.1 else random.uniform(0.5, 1.4)
    gain, order = math.exp(random.uniform(-0.6, 0.35)), [0, 1, 2]
    if random.random() < 0.2:
        random.shuffle(order)
    tint = np.array([[random.uniform(0.92, 1.08) if saturation else 1] for _ in order])
    mix = (saturation * np.eye(3) + (1 - saturation) / 3)[order] * gain * tint
    return cv2.transform(image, np.column_stack([mix, np.full(3, random.uniform(-25, 25) + 60 * (1 - gain))]))
