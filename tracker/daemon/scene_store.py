"""What a camera has learned of its scene, on disk."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from codebook import archive
from codebook.arrays import Array
from codebook.errors import InputError
from tracker.core.scale_prior import BANDS, SIZES, ScalePrior
from tracker.core.tamper import SHAPE

FORMAT = archive.Header("houghtrack scene", 2)


class _Header(archive.Header):
    classes: list[str]
    source: str | None = None  # version 1 does not say


class Scene(NamedTuple):
    priors: dict[str, ScalePrior]
    edges: Array  # see `TamperDetector`
    source: str | None  # a fingerprint of the camera and its mounting


def save(path: Path, scene: Scene) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    arrays = {"heights": np.array([prior.heights for prior in scene.priors.values()]), "edges": scene.edges}
    archive.write(path, _Header(FORMAT.format, FORMAT.version, list(scene.priors), scene.source), arrays)


def load(path: Path) -> Scene:
    header, arrays = archive.read(path, FORMAT, {1: _Header, 2: _Header})
    try:
        heights = archive.expect(arrays["heights"], np.float64, len(header.classes), BANDS, SIZES)
        edges = archive.expect(arrays["edges"], np.float32, *SHAPE)
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: is not a valid scene: {error}") from None
    priors = dict(zip(header.classes, map(ScalePrior, heights.clip(0, 1e6)), strict=True))
    return Scene(priors, edges.clip(0, 1e6), header.source)


def set_aside(path: Path) -> None:
    """It may be a newer release's."""
    with suppress(OSError):
        path.replace(path.with_suffix(".unreadable"))
