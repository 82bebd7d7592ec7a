"""Saving drawn lines, zones and masks into the config file, with the rest of it left as it was."""

import threading
from typing import Any, Literal

import tomlkit

from codebook.errors import InputError
from codebook.files import replacing
from tracker.daemon.config import Config, parse
from tracker.daemon.toml_tables import MAX_BYTES, read_text

Kind = Literal["lines", "zones", "masks"]
_saving = threading.Lock()


def save_place(config: Config, camera: str, kind: Kind, name: str, points: list[list[float]] | None) -> None:
    """Add or move one place, or without `points` remove it. Nothing is written unless the result is a valid config."""
    if config.path is None:
        raise InputError("the daemon was started without a config file, so there is nowhere to save")
    with _saving:
        text = read_text(config.path, str(config.path))
        if camera not in parse(text, config.path).cameras:
            raise InputError(f"{config.path} has no camera {camera!r}")
        document: Any = tomlkit.parse(text)
        owner = document["cameras"][camera]
        if points is None:
            owner.get(kind, {}).pop(name, None)
        elif name in owner.get(kind, {}):
            owner[kind][name]["points"] = points
        elif kind in owner:
            owner[kind][name] = {"points": points}
        else:
            owner[kind] = {name: {"points": points}}
        edited = tomlkit.dumps(document)
        if len(edited) > MAX_BYTES:
            raise InputError(f"{config.path} would be over the limit of {MAX_BYTES >> 20} MB")
        parse(edited, config.path)
        with replacing(config.path) as draft:
            draft.write_text(edited, "utf-8", newline="")
