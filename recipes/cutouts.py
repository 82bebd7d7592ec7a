"""People cut out of the photographs, to be pasted in front of others."""

import cv2
import numpy as np

from codebook.arrays import Array, Box, Image
from codebook.imaging.boxes import pairwise_iou
from recipes.classes import PERSON
from recipes.photos import Photo

MARGIN, HEIGHT = 8, 112


def cut_out(image: Image, box: Box) -> Array | None:
    """A person as BGRA, by GrabCut from a guess at a body's shape; None if the outline is implausible."""
    scale = HEIGHT / box[3]
    shift = np.array([[scale, 0, MARGIN - box[0] * scale], [0, scale, MARGIN - box[1] * scale]])
    size = (round(box[2] * scale) + 2 * MARGIN, HEIGHT + 2 * MARGIN)
    crop = cv2.warpAffine(image, shift, size, borderMode=cv2.BORDER_REPLICATE)
    marks = np.full(crop.shape[:2], cv2.GC_BGD, np.uint8)
    body = marks[MARGIN:-MARGIN, MARGIN:-MARGIN]
    width, middle = body.shape[1], body.shape[1] // 2
    body[:] = cv2.GC_PR_BGD
    body[18:, width // 6 : -width // 6] = body[:18, middle - 6 : middle + 6] = cv2.GC_PR_FGD
    body[7:62, middle - 2 : middle + 2] = cv2.GC_FGD
    cv2.grabCut(crop, marks, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    inside = body & 1
    if not 0.4 < inside.mean() < 0.72 or inside[4:-4].sum(1).min() < 3:
        return None
    alpha = cv2.GaussianBlur(inside * np.uint8(255), (3, 3), 0.7)
    return np.dstack([crop[MARGIN:-MARGIN, MARGIN:-MARGIN], alpha])


def cut_outs(photos: list[Photo]) -> list[Array]:
    """Every standing person who is large, whole and clear of the others."""
    found = []
    for photo in (photo for photo in photos if photo.source.standing):
        everyone = np.reshape([label.box for label in photo.labels if label.trust], (-1, 4))
        for box, number, _, trust in photo.labels:
            whole = number == PERSON and trust == 1 and box[3] > max(85, 2.1 * box[2])
            if whole and (pairwise_iou(box[None], everyone) > 0.08).sum() == 1:
                found.append(cut_out(photo.levels[0], box))
    return [cutout for cutout in found if cutout is not None]
