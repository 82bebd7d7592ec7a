"""People cut out of the photographs, to be pasted in front of others."""

import cv2
import numpy as np

from codebook.boxes import Array, overlaps
from codebook.recipe.photos import Photo

CUTOUT_HEIGHT = 112


def cut_out(image: Array, box: Array) -> Array | None:
    """A person as BGRA, by GrabCut from a body-shaped guess; None if the outline is implausible."""
    scale, margin = CUTOUT_HEIGHT / box[3], 8
    width = round(box[2] * scale)
    shift = np.array([[scale, 0, margin - box[0] * scale], [0, scale, margin - box[1] * scale]])
    size = (width + 2 * margin, CUTOUT_HEIGHT + 2 * margin)
    crop = cv2.warpAffine(image, shift, size, borderMode=cv2.BORDER_REPLICATE)
    marks = np.full(crop.shape[:2], cv2.GC_BGD, np.uint8)
    body, middle = marks[margin:-margin, margin:-margin], width // 2
    body[:] = cv2.GC_PR_BGD
    body[18:, width // 6 : -width // 6] = body[:18, middle - 6 : middle + 6] = cv2.GC_PR_FGD
    body[7:62, middle - 2 : middle + 2] = cv2.GC_FGD
    cv2.grabCut(crop, marks, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    inside = body & 1
    if not 0.4 < inside.mean() < 0.72 or inside[4:-4].sum(1).min() < 3:
        return None
    alpha = cv2.GaussianBlur(inside * np.uint8(255), (3, 3), 0.7)
    return np.dstack([crop[margin:-margin, margin:-margin], alpha])


def cut_outs(photos: list[Photo]) -> list[Array]:
    """Everyone tall, whole and clear of other people."""
    found = []
    for photo in photos:
        for person in photo.objects:
            tall = person[4] == 1 and person[3] > max(85, 2.1 * person[2])
            if tall and (overlaps(person[None, :4], photo.labelled) > 0.08).sum() == 1:
                found.append(cut_out(photo.levels[0], person))
    return [cutout for cutout in found if cutout is not None]
