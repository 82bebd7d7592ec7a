"""Train, detect and track on NumPy images. `houghtrack.client` follows a running daemon."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from houghtrack.api import Detection, InputError, Model, Track, Tracker, detect, train

__all__ = ["Detection", "InputError", "Model", "Track", "Tracker", "detect", "train"]


def __getattr__(name: str) -> object:
    """Numba is loaded on first use, so that a subscriber never waits for it."""
    if name not in __all__:
        raise AttributeError(f"module 'houghtrack' has no attribute {name!r}")
    return getattr(import_module("houghtrack.api"), name)
