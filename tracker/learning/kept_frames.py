"""Keeping some of a video's frames, as JPEG."""

import cv2
import numpy as np

from codebook.arrays import Image
from codebook.errors import InputError


class Spread[T]:
    """At most so many items, evenly spread over a time that is not known beforehand."""

    def __init__(self, limit: int, least_gap: float) -> None:
        self.items: list[T] = []
        self._limit, self._gap, self._due = limit, least_gap, 0.0

    def is_due(self, time: float) -> bool:
        return time >= self._due

    def add(self, item: T, time: float) -> None:
        self.items.append(item)
        if len(self.items) > self._limit:
            self.items, self._gap = self.items[::2], 2 * self._gap
        self._due = time + self._gap


def decode(jpeg: bytes) -> Image:
    try:
        image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:
        image = None
    if image is None:
        raise InputError("a kept picture is damaged")
    return image
