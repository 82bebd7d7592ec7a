"""What a camera has learned of its scene, on disk."""

from pathlib import Path

import numpy as np

from codebook import archive
from codebook.errors import InputError
from tracker.core.scene import BANDS, SIZES, Scene
from tracker.core.view import SHAPE, View

FORMAT = archive.Header("houghtrack scene", 1)


class _Header(archive.Header):
    classes: list[str]


def remember(path: Path, scenes: dict[str, Scene], view: View) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    arrays = {"heights": np.array([scene.heights for scene in scenes.values()]), "edges": view.edges}
    archive.write(path, _Header(FORMAT.format, FORMAT.version, list(scenes)), arrays)


def recall(path: Path) -> tuple[dict[str, Scene], View]:
    header, arrays = archive.read(path, FORMAT, _Header)
    try:
        heights = archive.expect(arrays["heights"], np.float64, len(header.classes), BANDS, SIZES)
        edges = archive.expect(arrays["edges"], np.float32, *SHAPE)
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: is not a valid scene: {error}") from None
    return dict(zip(header.classes, map(Scene, heights.clip(0, 1e6)), strict=True)), View(edges.clip(0, 1e6))
