"""Saving drawn lines, zones and masks into the config file, with the rest of it left as it was."""

import threading
from contextlib import suppress
from typing import Any, Literal

import tomlkit

from codebook.errors import InputError
from codebook.files import read_text, replacing
from tracker.config.loading import Config, parse
from tracker.config.tables import MAX_BYTES

Kind = Literal["lines", "zones", "masks"]
Points = list[list[float]]
_saving = threading.Lock()


def _apply(document: Any, camera: str, kind: Kind, name: str, points: Points | None) -> None:
    owner = document["cameras"][camera]
    if points is None:
        owner.get(kind, {}).pop(name, None)
    elif name in owner.get(kind, {}):
        owner[kind][name]["points"] = points
    elif kind in owner:
        owner[kind][name] = {"points": points}
    else:
        owner[kind] = {name: {"points": points}}


def save_place(config: Config, camera: str, kind: Kind, name: str, points: Points | None) -> None:
    """Add or move one place, or without `points` remove it. Nothing is written unless just that has changed."""
    if config.path is None:
        raise InputError("the daemon was started without a config file, so there is nowhere to save")
    with _saving:
        text = read_text(config.path, MAX_BYTES)
        if camera not in parse(text, config.path).cameras:
            raise InputError(f"{config.path} has no camera {camera!r}")
        document = tomlkit.parse(text)
        plain = document.unwrap()
        for each in (plain, document):
            _apply(each, camera, kind, name, points)
        wanted = parse(tomlkit.dumps(plain), config.path)
        # tomlkit misplaces a new table among dotted keys. At the end of the file, under its full name, it is right.
        table = tomlkit.dumps({"cameras": {camera: {kind: {name: {"points": points or []}}}}})
        for edited in (tomlkit.dumps(document), f"{text}\n{table}"):
            with suppress(InputError):
                if len(edited) <= MAX_BYTES and parse(edited, config.path) == wanted:
                    break
        else:
            raise InputError(f"{config.path} is too large, or is laid out in a way that cannot be edited here")
        with replacing(config.path) as draft:
            draft.write_text(edited, "utf-8", newline="")
