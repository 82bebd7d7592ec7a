"""Still images on disk."""

import re
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from codebook.arrays import Boxes, Image
from codebook.errors import InputError
from codebook.files import IMAGE_SUFFIXES

MAX_FILE_BYTES = 256 << 20


def read_image(path: Path) -> Image:
    """As BGR, turned the way its EXIF data says."""
    if not path.is_file():
        raise InputError(f"{path}: no such image")
    if not 0 < path.stat().st_size <= MAX_FILE_BYTES:
        raise InputError(f"{path}: is empty, or over the limit of {MAX_FILE_BYTES >> 20} MB for an image")
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"{path}: is not an image, or is damaged or too large")
    return image


def list_images(folder: Path) -> list[Path]:
    """The images in a folder, with 2.jpg before 10.jpg."""
    paths = [
        path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
    ]
    if not paths:
        raise InputError(f"{folder}: holds no images")
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name), path))


def turn_as_exif(path: Path, boxes: Boxes) -> Boxes | None:
    """Boxes drawn on an image as it is stored, moved to where its EXIF quarter turn puts them; None without one."""
    upright = read_image(path)
    stored = np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION))
    for across, down in product((1, -1), repeat=2):
        if np.array_equal(stored.transpose(1, 0, 2)[::down, ::across], upright):
            turned = boxes[:, [1, 0, 3, 2]]
            far = upright.shape[1::-1] - turned[:, :2] - turned[:, 2:]
            return np.hstack([np.where((across > 0, down > 0), turned[:, :2], far), turned[:, 2:]])
    return None
