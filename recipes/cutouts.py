"""People and vehicles cut out of the photographs, to be pasted in front of others."""

import cv2
import numpy as np

from codebook.arrays import Array, Box, Image
from codebook.imaging.boxes import pairwise_iou
from recipes.classes import PERSON, Recipe
from recipes.photos import Photo

MARGIN = 8


def guess_body(marks: Array) -> None:
    width, middle = marks.shape[1], marks.shape[1] // 2
    marks[18:, width // 6 : -width // 6] = marks[:18, middle - 6 : middle + 6] = cv2.GC_PR_FGD
    marks[7:62, middle - 2 : middle + 2] = cv2.GC_FGD


def guess_vehicle(marks: Array) -> None:
    down, across = (np.linspace(-1, 1, side) for side in marks.shape)
    radius = np.add.outer(abs(down) ** 2.5, abs(across) ** 2.5) ** 0.4
    marks[radius < 1.05] = cv2.GC_PR_FGD
    marks[radius < 0.7] = cv2.GC_FGD


def cut_out(image: Image, box: Box, recipe: Recipe) -> Array | None:
    """An object as BGRA, by GrabCut from a guess at its shape; None if the outline is implausible."""
    height, guess, least, most = (112, guess_body, 0.4, 0.72) if recipe is PERSON else (44, guess_vehicle, 0.62, 0.92)
    scale = height / box[3]
    shift = np.array([[scale, 0, MARGIN - box[0] * scale], [0, scale, MARGIN - box[1] * scale]])
    size = (round(box[2] * scale) + 2 * MARGIN, height + 2 * MARGIN)
    crop = cv2.warpAffine(image, shift, size, borderMode=cv2.BORDER_REPLICATE)
    marks = np.full(crop.shape[:2], cv2.GC_BGD, np.uint8)
    body = marks[MARGIN:-MARGIN, MARGIN:-MARGIN]
    body[:] = cv2.GC_PR_BGD
    guess(body)
    cv2.grabCut(crop, marks, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    inside = body & 1
    if not least < inside.mean() < most or inside[4:-4].sum(1).min() < 3:
        return None
    alpha = cv2.GaussianBlur(inside * np.uint8(255), (3, 3), 0.7)
    return np.dstack([crop[MARGIN:-MARGIN, MARGIN:-MARGIN], alpha])


def whole(box: Box, photo: Photo, recipe: Recipe) -> bool:
    if recipe is PERSON:
        return bool(box[3] > max(85, 2.1 * box[2]))
    within = (box[:2] > 2).all() and (box[:2] + box[2:4] < np.subtract(photo.levels[0].shape[1::-1], 2)).all()
    return bool(within and 18 < box[3] < 130 and 0.6 < box[2] / box[3] < 3)


def cut_outs(photos: list[Photo], recipe: Recipe) -> list[Array]:
    """Every object that is large, whole and clear of the others."""
    found = []
    for photo in photos:
        for box in photo.objects:
            if (
                box[4] == 1
                and whole(box, photo, recipe)
                and (pairwise_iou(box[None, :4], photo.labelled) > 0.08).sum() == 1
            ):
                found.append(cut_out(photo.levels[0], box, recipe))
    return [cutout for cutout in found if cutout is not None]
