"""A config's cameras with everything that they need, checked and loaded."""

import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from codebook.errors import InputError
from codebook.model import PACKAGED, Model
from tracker.daemon.config import Config
from tracker.daemon.keys import Camera
from tracker.events.places import Places
from tracker.video.address import Address
from tracker.video.opening import open_source


@dataclass(frozen=True)
class Plan:
    """Two plans are equal when a camera that runs by one need not restart for the other."""

    name: str
    camera: Camera = field(repr=False)
    address: Address
    models: tuple[Model, ...]
    places: Places
    memory: Path  # the file of what the camera has learned


@lru_cache(64)
def _load(path: Path, *_stamp: int) -> Model:
    return Model.load(path)


def shared_model(name: str, folder: Path) -> Model:
    """The same object for as long as its file stays the same, so that cameras share its memory."""
    path = PACKAGED / f"{name}.npz" if name.isalpha() and os.path.isfile(PACKAGED / f"{name}.npz") else folder / name
    return _load(path, path.stat().st_mtime_ns, path.stat().st_size) if os.path.isfile(path) else Model.load(path)


def camera_models(config: Config, name: str) -> tuple[Model, ...]:
    named, places = config.cameras[name].model, config.places[name]
    models = tuple(shared_model(each, config.folder) for each in ([named] if isinstance(named, str) else named))
    classes = [model.name for model in models]
    if len(set(classes)) < len(classes):
        raise InputError("two of its models find the same class")
    for title, place in (*places.lines.items(), *places.zones.items(), *places.masks.items()):
        if unknown := set(place.classes) - set(classes):
            raise InputError(f"{title} names the class {min(unknown)!r}, but its models find {', '.join(classes)}")
    return models


def make_plans(config: Config, try_files: bool = True) -> dict[str, Plan]:
    """A camera may be away for now, but a file that cannot be played is a mistake in the config."""
    plans = {}
    for name, camera in config.cameras.items():
        try:
            address, models = config.address(name), camera_models(config, name)
            if try_files and not address.live:
                next(open_source(address).frames())[1].picture()
        except InputError as error:
            raise (InputError(f"[cameras.{name}]: {error}") if config.path else error) from None
        memory = config.state_folder / f"{name}.scene.npz"
        plans[name] = Plan(name, camera, address, models, config.places[name], memory)
    return plans
