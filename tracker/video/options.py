"""What a user knows of a source that it does not say itself. The config's keys have the same names."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from codebook.errors import InputError


@dataclass(frozen=True)
class SourceOptions:
    timeout: float = 4.0
    rate: float = 10.0  # at which a URL that serves one picture is asked
    rotate: int = 0  # clockwise degrees
    aspect: float | None = None  # the picture's true width over its height, before it is rotated
    fps: float | None = None
    ca_file: Path | None = None
    certificate: Path | None = None
    wants_clips: Callable[[], bool] = bool  # no key: it is asked at each packet, since a reload may add an alert


def parse_aspect(text: str) -> float:
    sides = re.fullmatch(r"\s*([1-9]\d{0,4})\s*[:/x]\s*([1-9]\d{0,4})\s*", text)
    if not sides or not 1 / 8 <= int(sides[1]) / int(sides[2]) <= 8:
        raise InputError('aspect must be the shape of the picture, such as "16:9", from 1:8 to 8:1')
    return int(sides[1]) / int(sides[2])
