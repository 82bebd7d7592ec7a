"""Training crops: part of a photograph, with objects and obstacles pasted in, and what to learn from it."""

import math
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from codebook.boxes import Array, scale_of, shared_area
from codebook.geometry import BOX_UNIT, CHANNELS, GREY, STRIDE
from codebook.recipe.kinds import LARGEST, PERSON, SMALLEST, VEHICLE, Kind
from codebook.recipe.photos import Photo


class Spot(NamedTuple):
    photo: int
    x: float
    y: float
    scale: float


class Crop(NamedTuple):
    packed: Array
    centres: Array  # by cell, the weight of "an object is centred here"
    elsewhere: Array  # by cell, the weight of "none is"
    cells: list[tuple[float, ...]]  # row, column, four box terms, trust
    back: Array  # from the crop's pixels to the photograph's


def paste(image: Array, cutout: Array, left: int, top: int) -> None:
    spot = image[max(top, 0) : max(top + cutout.shape[0], 0), max(left, 0) : max(left + cutout.shape[1], 0)]
    if spot.size:
        part = cutout[max(-top, 0) :, max(-left, 0) :][: spot.shape[0], : spot.shape[1]]
        alpha = part[..., 3].astype(np.float32)
        spot[:] = cv2.blendLinear(np.ascontiguousarray(part[..., :3]), spot, alpha, 255 - alpha)


def place(image: Array, cutout: Array, scale: float, middle: float, bottom: float, random: Random) -> Array:
    """Paste a cut-out, facing either way and in some shade. Returns its box."""
    size = round(cutout.shape[1] * scale), round(cutout.shape[0] * scale)
    cutout = cv2.resize(cutout[:, :: random.choice((-1, 1))], size)
    gain = random.uniform(0.45, 1.05)
    left, top = round(middle - size[0] / 2), round(bottom - size[1])
    paste(image, cv2.multiply(cutout, np.array([gain, gain, gain, 1])), left, top)
    return np.array([left, top, *size, 1.0])


def add_person(image: Array, people: list[Array], cutout: Array, random: Random) -> None:
    """Stand a cut-out just in front of somebody, or anywhere if the crop is empty."""
    if people:
        x, y, w, h, _ = random.choice(people)
        height = h * random.uniform(0.9, 1.35)
        middle = x + w / 2 + random.choice((-1, 1)) * random.uniform(0.1, 0.45) * h
        feet = y + h * random.uniform(1.0, 1.15 if random.random() < 0.6 else 1.5)
    else:
        height = random.uniform(SMALLEST, LARGEST) * PERSON.subject.size[1]
        middle, feet = random.uniform(0, image.shape[1]), random.uniform(0.2, 0.8) * image.shape[0] + height / 2
    people.append(place(image, cutout, height / cutout.shape[0], middle, feet, random))


def add_vehicle(image: Array, vehicles: list[Array], cutout: Array, random: Random) -> None:
    """Park a cut-out beside or in front of a vehicle, or anywhere if the crop is empty."""
    if vehicles:
        x, y, w, h, _ = random.choice(vehicles)
        side, angle = math.sqrt(w * h) * random.uniform(0.85, 1.25), random.uniform(-0.1, math.pi + 0.1)
        apart = random.uniform(0.55, 1.1)
        x, y = x + w * (0.5 + apart * math.cos(angle)), y + h * (0.5 + apart * math.sin(angle))
    else:
        side = random.uniform(SMALLEST, LARGEST) * math.sqrt(math.prod(VEHICLE.subject.size))
        x, y = random.uniform(0, image.shape[1]), random.uniform(0, image.shape[0])
    scale = side / math.sqrt(cutout.shape[0] * cutout.shape[1])
    vehicles.append(place(image, cutout, scale, x, y + scale * cutout.shape[0] / 2, random))


def scenery(photos: list[Photo], shape: tuple[int, ...], random: Random) -> Array:
    """A piece of a photograph without objects."""
    while len((photo := random.choice(photos)).objects) or len(photo.ignored):
        pass
    image = random.choice(photo.levels[:2])
    row, column = (random.randint(0, max(0, image.shape[n] - shape[n])) for n in range(2))
    return cv2.resize(image[row:, column:][: shape[0], : shape[1]], (shape[1], shape[0]))


def add_obstacle(image: Array, box: Array, photos: list[Photo], kind: Kind, random: Random) -> Array:
    """Hide part of a box behind a post, a wall or a sign, or beyond the picture's edge. Returns what is hidden."""
    x, y, w, h = box[:4]
    far, between = 999, random.uniform
    sort = between(kind.staging.first_obstacle, 1)
    if sort < 0.15:
        left, top, right, bottom = -far, y + between(0.4, 0.9) * h, far, far
    elif sort < 0.3:
        edge = x + between(0.4, 1.1) * w
        left, top, right, bottom = (edge, -far, far, far) if sort < 0.225 else (-far, -far, 2 * x + w - edge, far)
    elif sort < 0.35:
        left, top, right, bottom = -far, -far, far, y + between(0, 0.25) * h
    elif sort < 0.6:
        left, top, right, bottom = x - between(-0.3, 2) * w, y + between(0.4, 0.8) * h, x + between(0.7, 3) * w, far
    elif sort < 0.8:
        left = x + between(-0.2, 0.9) * w
        top, right, bottom = -far, left + between(0.1, 0.5) * w, far
    else:
        left, top = x + between(-0.6, 0.6) * w, y + between(0, 0.6) * h
        right, bottom = left + between(0.5, 1.1) * w, top + between(0.2, 0.45) * h
    spot = image[max(0, int(top)) : max(0, int(bottom)), max(0, int(left)) : max(0, int(right))]
    if spot.size:
        spot[:] = GREY if sort < 0.35 else scenery(photos, spot.shape, random)
    return np.array([left, top, right - left, bottom - top], float)


def add_edge(image: Array, box: Array, objects: list[Array], ignored: list[Array], random: Random) -> None:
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


def weather(image: Array, random: Random) -> Array:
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


def pack(image: Array) -> Array:
    """BGR in the descriptor's layout."""
    rows, columns = image.shape[0] // 2, image.shape[1] // 2
    planes = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
    packed = np.full((rows, columns, CHANNELS), GREY, np.uint8)
    for n in range(4):
        packed[..., n] = planes[n // 2 : 2 * rows : 2, n % 2 :: 2]
    packed[..., 4], packed[..., 5] = planes[2 * rows :].reshape(2, rows, columns)
    return packed


def lessons(
    objects: list[Array], ignored: list[Array], kind: Kind, shape: tuple[int, int], random: Random
) -> tuple[Array, Array, list[tuple[float, ...]]]:
    """Where the votes should pile up, where they should not, and the boxes they should give."""
    ys, xs = ((np.arange(side // STRIDE) + 0.5) * STRIDE for side in shape)
    centres, elsewhere = np.zeros((len(ys), len(xs)), np.float32), np.ones((len(ys), len(xs)), np.float32)
    wanted, usual = [], kind.subject.size
    for number, box in enumerate(objects + ignored):
        left, top, w, h, *trust = box
        x, y, scale = left + w / 2, top + h / 2, scale_of(box, usual)
        if number < len(objects) and SMALLEST <= scale <= LARGEST and 0 <= x < shape[1] and 0 <= y < shape[0]:
            wanted.append((x, y, w, h, scale, trust[0]))
        elif (0.42 if trust else 0.28) < scale < 1.875:
            elsewhere[np.outer(abs(ys - y) < max(0.2 * usual[1], 8, 0.3 * h), abs(xs - x) < max(8, 0.4 * w))] = 0
    cells: list[tuple[float, ...]] = []
    for x, y, w, h, scale, sure in wanted:
        near = np.exp(-np.add.outer(((ys - y) / kind.blur[1]) ** 2, ((xs - x) / kind.blur[0]) ** 2) / (2 * scale**2))
        elsewhere *= (1 - near) ** 4
        here = np.outer(abs(ys - y) <= 0.7 * STRIDE, abs(xs - x) <= 0.6 * STRIDE)
        centres[here] = 1 / here.sum()
        for reach in (0.5, 1.0, 1.3):
            row = int(y / STRIDE + random.uniform(-reach, reach))
            column = int(x / STRIDE + 0.7 * random.uniform(-reach, reach))
            if 0 <= row < len(ys) and 0 <= column < len(xs):
                dx, dy = (x - xs[column]) / BOX_UNIT, (y - ys[row]) / BOX_UNIT
                cells.append((row, column, dx, dy, math.log(w / usual[0]), math.log(h / usual[1]), sure))
    return centres, elsewhere * (centres == 0), cells


def make_crop(
    photos: list[Photo], cutouts: list[Array], kind: Kind, spot: Spot, shape: tuple[int, int], random: Random
) -> Crop:
    photo, scale = photos[spot.photo], spot.scale
    across, tilt = scale * math.exp(random.uniform(-0.13, 0.13)) * random.choice((-1, 1)), random.gauss(0, 0.04)
    linear = np.array([[across, tilt * scale], [-tilt * across, scale]])
    offset = np.array(shape[::-1]) / 2 - linear @ (spot.x, spot.y)
    level = min(3, max(0, int(random.uniform(-0.3, 0.5) - math.log2(scale))))
    # OpenCV counts from the middle of a pixel, and boxes from its corner.
    matrix = np.column_stack([linear * 2**level, offset + linear.sum(1) * 2**level / 2 - 0.5])
    continued = random.random() < kind.staging.continued
    image = scenery(photos, shape, random) if continued else np.full((*shape, 3), GREY, np.uint8)
    cv2.warpAffine(photo.levels[level], matrix, shape[::-1], image, borderMode=cv2.BORDER_TRANSPARENT)

    def in_view(boxes: Array) -> list[Array]:
        middles, sizes = (boxes[:, :2] + boxes[:, 2:4] / 2) @ linear.T + offset, boxes[:, 2:4] * (abs(across), scale)
        visible = (abs(middles - np.array(shape[::-1]) / 2) < (sizes + shape[::-1]) / 2).all(1)
        return list(np.column_stack([middles - sizes / 2, sizes, boxes[:, 4:]])[visible])

    objects, ignored = in_view(photo.objects), in_view(photo.ignored)
    fitting = [box for box in objects if SMALLEST <= scale_of(box, kind.subject.size) <= LARGEST]
    known = len(fitting)
    while cutouts and len(fitting) < 4 and random.random() < (0.25 if fitting else 0.05):
        (add_person if kind is PERSON else add_vehicle)(image, fitting, random.choice(cutouts), random)
    objects += fitting[known:]
    covers = fitting[known:]
    if random.random() < kind.staging.obstacle:
        anywhere = np.array(
            [random.uniform(-10, shape[1] - 15), random.uniform(-20, shape[0] - 50), *kind.subject.size]
        )
        covers.append(add_obstacle(image, random.choice(fitting or [anywhere]), photos, kind, random))
    for n in reversed(range(len(objects))):
        hidden = sum(shared_area(objects[n], cover) for cover in covers if cover is not objects[n])
        if hidden > 0.8 * objects[n][2] * objects[n][3]:
            ignored.append(objects.pop(n)[:4])
    if kind.staging.cut_off and fitting and random.random() < kind.staging.cut_off:
        add_edge(image, random.choice(fitting), objects, ignored, random)
    outside = cv2.inRange(image, np.full(3, GREY), np.full(3, GREY))
    packed = pack(weather(image, random))
    packed[(outside[::2, ::2] > 0) & (outside[1::2, 1::2] > 0)] = GREY
    centres, elsewhere, cells = lessons(objects, ignored, kind, shape, random)
    back = cv2.invertAffineTransform(np.column_stack([linear, offset]))
    return Crop(packed, centres, elsewhere * (1 if photo.thorough else 0.4), cells, back)
