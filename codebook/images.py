"""Still images on disk."""

import re
from pathlib import Path

import cv2
import numpy as np

from codebook.boxes import Array
from codebook.errors import InputError

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".pgm", ".ppm"}
MAX_FILE_BYTES = 256 << 20


def read_image(path: Path) -> Array:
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
    paths = [path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")]
    if not paths:
        raise InputError(f"{folder}: holds no images")
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name), path))
