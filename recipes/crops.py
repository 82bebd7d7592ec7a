"""Training crops: part of a photograph, turned, with people and obstacles pasted in, and perhaps cut by an edge."""

import math
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from codebook.arrays import Array, Box, Image, Pixels, Vector
from codebook.imaging.boxes import shared_area
from codebook.imaging.patches import STRIDE
from codebook.imaging.picture import Picture
from codebook.imaging.windows import cut
from recipes.cameras import other_camera
from recipes.classes import CLASSES, LARGEST, PERSON, SMALLEST, scale_of
from recipes.photos import Label, Photo

SLIVER = 12  # pixels: no narrower part of an object is learned from
LEAST_CONTRAST = 11.0  # the standard deviation of brightness in a box, once levelled


class Spot(NamedTuple):
    """Where a crop is taken from."""

    photo: int
    x: float
    y: float
    scale: float  # the crop's pixels to one of the photograph's
    seed: int  # of all that is done to it


class Crop(NamedTuple):
    pixels: Pixels  # a packed window
    labels: list[Label]
    absent: Array
    back: Array  # the affine map from the crop's pixels to the photograph's
    picture: Picture  # what a camera would have sent of it
    corner: Vector  # of that picture, in the crop


def paste_person(image: Image, people: list[Label], cutout: Array, random: Random) -> Label:
    """Stand a cut-out just in front of somebody, or anywhere if the crop is empty."""
    if people:
        x, y, w, h = random.choice(people).box
        height = max(h * random.uniform(0.9, 1.35), 30)
        middle = x + w / 2 + random.choice((-1, 1)) * random.uniform(0.1, 0.45) * h
        feet = y + h * random.uniform(1.0, 1.15 if random.random() < 0.6 else 1.5)
    else:
        height = random.uniform(SMALLEST, 1.4) * CLASSES[PERSON].size[1]
        middle, feet = random.uniform(0, image.shape[1]), random.uniform(0.2, 0.8) * image.shape[0] + height / 2
    size = round(cutout.shape[1] * height / cutout.shape[0]), round(height)
    shade = random.uniform(0.45, 1.05)
    cutout = cv2.multiply(cv2.resize(cutout[:, :: random.choice((-1, 1))], size), np.array([shade, shade, shade, 1]))
    left, top = round(middle - size[0] / 2), round(feet - size[1])
    spot = image[max(top, 0) : max(top + size[1], 0), max(left, 0) : max(left + size[0], 0)]
    if spot.size:
        part = cutout[max(-top, 0) :, max(-left, 0) :][: spot.shape[0], : spot.shape[1]]
        alpha = part[..., 3].astype(np.float32)
        spot[:] = cv2.blendLinear(np.ascontiguousarray(part[..., :3]), spot, alpha, 255 - alpha)
    return Label(np.array([left, top, *size], float), PERSON)


def scenery(photos: list[Photo], shape: tuple[int, ...], random: Random) -> Array:
    """A piece of a photograph without objects."""
    while (photo := random.choice(photos)).labels or not photo.absent.all():
        pass
    image = random.choice(photo.levels[:2])
    row, column = (random.randint(0, max(0, image.shape[n] - shape[n])) for n in range(2))
    return cv2.resize(image[row:, column:][: shape[0], : shape[1]], (shape[1], shape[0]))


def warped(source: Image, matrix: Array, shape: tuple[int, int], photos: list[Photo], random: Random) -> Image:
    """Past its edges it fades into other scenery, since a sharp frame would give a tightly cropped object away."""
    (height, width), size = source.shape[:2], shape[::-1]
    image = cv2.warpAffine(source, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    corners = cv2.transform(np.array([[(0, 0), (width, 0), (width, height), (0, height)]], float), matrix)
    own = cv2.fillConvexPoly(np.zeros(shape, np.float32), corners.round().astype(np.int32), [1])
    if own.min() == 1:
        return image
    own = np.minimum(1, 2 * cv2.blur(own, (random.randint(5, 40),) * 2))
    return cv2.blendLinear(image, scenery(photos, shape, random), own, 1 - own)


def paste_obstacle(image: Image, box: Box, photos: list[Photo], random: Random) -> Array:
    """Hide part of a box behind a wall, a post or a sign. Returns the obstacle's box."""
    (x, y, w, h), far, between = box, 999, random.uniform
    obstacle = random.choice(("wall", "post", "sign"))
    if obstacle == "wall":
        left, top, right, bottom = x - between(-0.3, 2) * w, y + between(0.5, 0.85) * h, x + between(0.7, 3) * w, far
    elif obstacle == "post":
        left = x + between(-0.2, 0.9) * w
        top, right, bottom = -far, left + between(0.1, 0.45) * w, far
    else:
        left, top = x + between(-0.6, 0.6) * w, y + between(0, 0.6) * h
        right, bottom = left + between(0.5, 1.1) * w, top + between(0.2, 0.45) * h
    spot = image[max(0, int(top)) : max(0, int(bottom)), max(0, int(left)) : max(0, int(right))]
    if spot.size:
        spot[:] = scenery(photos, spot.shape, random)
    return np.array([left, top, right - left, bottom - top], float)


def cut_by_edges(label: Label, low: Array, high: Array) -> Label:
    """The label in a picture that spans `low` to `high`. A standing person who is mostly in it keeps a whole box."""
    box = label.box
    start, stop = np.maximum(box[:2], low), np.minimum(box[:2] + box[2:], high)
    left = (stop - start).clip(1)
    share = left.prod() / box[2:].prod()
    if share > 0.97 or (label.number == PERSON and box[3] > 1.8 * box[2] and share > 0.58):
        return label
    return label._replace(
        box=np.concatenate([start, left]), trust=label.trust if share > 0.35 and min(left) > SLIVER else 0
    )


def unless_invisible(label: Label, pixels: Pixels) -> Label:
    """What darkness or haze has wiped out would teach the network to find objects on blank walls."""
    (left, top), (right, bottom) = (np.array([label.box[:2], label.box[:2] + label.box[2:]]) / 2).clip(0).astype(int)
    luma = pixels[top:bottom, left:right, 0]
    return label._replace(trust=0) if label.trust and luma.size and luma.std() < LEAST_CONTRAST else label


def write_caption(image: Image, random: Random) -> None:
    """Cameras print their name and the time on the picture."""
    text = "".join(random.choices("0123456789012:-/ AMPCIH", k=8))
    corner = random.randint(-40, image.shape[1] - 20), random.randint(20, image.shape[0])
    size, thickness = 2 ** random.uniform(-1.5, 1.2), random.randint(1, 3)
    cv2.putText(image, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size, [random.choice((0, 255, 255))] * 3, thickness)


def random_turn(photo: Photo, random: Random) -> float:
    """In radians: mostly level, but cameras are rolled, look straight down, and see people lie."""
    draw = random.random()
    if draw < photo.source.any_angle:
        return random.uniform(-math.pi, math.pi)
    draw = random.random()
    if draw < 0.06:
        return random.uniform(-1.8, 1.8)
    return random.gauss(0, 0.3 if draw < 0.27 else 0.04)


def make_crop(photos: list[Photo], cutouts: list[Array], spot: Spot, shape: tuple[int, int]) -> Crop:
    photo, size, random = photos[spot.photo], np.array(shape[::-1]), Random(spot.seed)
    turn, stretch = random_turn(photo, random), math.exp(random.gauss(0, 0.1)) * random.choice((-1, 1))
    rotation = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
    linear = spot.scale * rotation * (stretch, 1)
    offset = size / 2 - linear @ (spot.x, spot.y)
    level = min(3, max(0, int(random.uniform(-0.3, 0.5) - math.log2(spot.scale))))
    # OpenCV counts from the middle of a pixel, and boxes from its corner.
    matrix = np.column_stack([linear * 2**level, offset + linear.sum(1) * 2**level / 2 - 0.5])
    image = warped(photo.levels[level], matrix, shape, photos, random)

    labels = []
    if photo.labels:  # a turned box is that of the ellipse inside it
        boxes = np.array([label.box for label in photo.labels])
        middles, sides = (boxes[:, :2] + boxes[:, 2:] / 2) @ linear.T + offset, np.sqrt(boxes[:, 2:] ** 2 @ linear.T**2)
        for n in np.flatnonzero((abs(middles - size / 2) < (sides + size) / 2).all(1)).tolist():
            labels.append(photo.labels[n]._replace(box=np.concatenate([middles[n] - sides[n] / 2, sides[n]])))

    fitting = [each for each in labels if each.trust and SMALLEST <= scale_of(each.box, each.number) <= LARGEST]
    people, covers = [label for label in fitting if label.number == PERSON], []
    while (
        cutouts
        and photo.source.standing
        and abs(turn) < 0.2
        and len(people) < 4
        and random.random() < (0.25 if people else 0.05)
    ):
        people.append(pasted := paste_person(image, people, random.choice(cutouts), random))
        labels.append(pasted)
        covers.append(pasted.box)
    if not fitting and random.random() < 0.04:
        write_caption(image, random)
    if random.random() < (0.15 if fitting else 0.05):
        anywhere = np.array([random.uniform(-10, shape[1] - 15), random.uniform(-20, shape[0] - 50), 30, 60])
        covers.append(paste_obstacle(image, random.choice(fitting).box if fitting else anywhere, photos, random))
    for n, label in enumerate(labels):
        if (
            sum(shared_area(label.box, cover) for cover in covers if cover is not label.box)
            > 0.65 * label.box[2:].prod()
        ):
            labels[n] = label._replace(trust=0)

    low, high = np.full(2, -999.0), np.full(2, 999.0)  # the edges of the picture that a camera would have sent
    if abs(turn) < 0.1 and random.random() < 0.45:
        corners = np.array([offset, linear @ photo.levels[0].shape[1::-1] + offset])
        low, high = corners.min(0), corners.max(0)
    if fitting and random.random() < 0.14:
        box, axis = random.choice(fitting).box, random.randrange(2)
        edges = low if box[axis] + box[2 + axis] / 2 < (0.5, 0.4)[axis] * size[axis] else high  # keeps most of the crop
        edges[axis] = box[axis] + random.uniform(0.2, 0.8) * box[2 + axis]
    elif not fitting:  # or an edge alone would be a sign of an object
        for edges, shares in ((low, (0.1, 0.5)), (high, (0.5, 0.9))):
            for axis in (axis for axis in range(2) if random.random() < 0.08):
                edges[axis] = random.uniform(*shares) * size[axis]
    start = low.clip(0, size - 4).astype(int)
    stop = high.clip(start + 4, size).astype(int)
    picture = Picture.from_bgr(other_camera(image[start[1] : stop[1], start[0] : stop[0]], random))
    placement, cells = np.array([[-start[0], -start[1], 1.0]]), (shape[0] // STRIDE, shape[1] // STRIDE)
    pixels = cut(picture, placement, cells, levelled=True)[0]
    labels = [unless_invisible(cut_by_edges(label, low, high), pixels) for label in labels]
    back = cv2.invertAffineTransform(np.column_stack([linear, offset]))
    return Crop(pixels, labels, photo.absent, back, picture, start)
