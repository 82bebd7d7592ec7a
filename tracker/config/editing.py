"""Saving drawn places into the config file, with the rest of it left as it was."""

import difflib
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

import msgspec
import tomlkit

from codebook.errors import InputError
from codebook.files import read_text, replacing
from tracker.config.loading import Config, check_reloadable, parse
from tracker.config.tables import MAX_BYTES

_saving = threading.Lock()


class Edit(msgspec.Struct):
    camera: str
    kind: Literal["lines", "zones", "masks", "ground"]
    name: str = ""
    points: list[tuple[float, float]] | None = None  # none removes it
    was: str | None = None  # its name so far
    metres: list[tuple[float, float]] = []  # of the ground
    confirmed: bool = False

    @property
    def fields(self) -> dict[str, Any]:
        pairs = {"points": self.points or []} | ({"metres": self.metres} if self.kind == "ground" else {})
        return {key: [list(pair) for pair in value] for key, value in pairs.items()}

    def keys(self, name: str) -> list[str]:
        """Of the table of a place with this name."""
        return ["cameras", self.camera, self.kind, *([] if self.kind == "ground" else [name])]


def _find(document: Any, keys: list[str]) -> Any:
    for key in keys:
        document = document.get(key, {})
    return document


def _nested(keys: list[str], table: dict[str, Any]) -> dict[str, Any]:
    return {keys[0]: _nested(keys[1:], table)} if keys else table


def _set(document: Any, keys: list[str], table: dict[str, Any]) -> None:
    for n, key in enumerate(keys):
        if key not in document:
            document[key] = _nested(keys[n + 1 :], table)
            return
        document = document[key]
    document.update(table)


def _without(text: str, keys: list[str]) -> str:
    """tomlkit takes the comments that follow a table for its own, so those are put back."""
    document = tomlkit.parse(text)
    _find(document, keys[:-1]).pop(keys[-1], None)
    old, new, lines = text.splitlines(True), tomlkit.dumps(document).splitlines(True), []
    for operation, start, stop, new_start, new_stop in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        lines += new[new_start:new_stop]
        gone = old[start:stop] if operation != "equal" else []
        comments = [n for n, line in enumerate(gone) if line.lstrip().startswith("#")]
        lines += [line for line in gone[comments[0] :] if line.lstrip()[:1] in ("#", "")] if comments else []
    return "".join(lines)


def _with(text: str, keys: list[str], table: dict[str, Any]) -> Iterator[str]:
    """Ways to write it, best first. A new table at the file's end disturbs nothing, but is not always valid."""
    document = tomlkit.parse(text)
    if not _find(document, keys):
        yield text + ("\n" if text.endswith("\n") else "\n\n") + tomlkit.dumps(_nested(keys, table))
    _set(document, keys, table)
    yield tomlkit.dumps(document)


def save_place(config: Config, edit: Edit) -> None:
    """Add, move, rename or remove one place. Nothing is written unless just that has changed."""
    if config.path is None:
        raise InputError("the daemon was started without a config file, so there is nowhere to save")
    with _saving:
        original = read_text(config.path, MAX_BYTES)
        if edit.camera not in (current := parse(original, config.path)).cameras:
            raise InputError(f"{config.path} has no camera {edit.camera!r}")
        check_reloadable(config, current)
        newline = "\r\n" if 2 * original.count("\r\n") > original.count("\n") else "\n"
        text, keys, old_keys = original.replace(newline, "\n"), edit.keys(edit.name), edit.keys(edit.was or edit.name)
        plain, table = tomlkit.parse(text).unwrap(), edit.fields
        if edit.points is None or old_keys != keys:
            table = _find(plain, old_keys[:-1]).pop(old_keys[-1], {}) | table
            text = _without(text, old_keys)
        if edit.points is not None:
            _set(plain, keys, table)
        wanted = parse(tomlkit.dumps(plain), config.path)
        for edited in [text] if edit.points is None else _with(text, keys, table):
            with suppress(InputError):
                if len(edited) <= MAX_BYTES and parse(edited, config.path) == wanted:
                    break
        else:
            raise InputError(f"{config.path} is too large, or is laid out in a way that cannot be edited here")
        with replacing(config.path) as draft:
            draft.write_text(edited, "utf-8", newline=newline)
