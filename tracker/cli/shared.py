"""What several commands need."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import click

from codebook.errors import InputError

PATH = click.Path(path_type=Path, readable=False)
DEFAULT_CONFIG = Path("config.toml")
T = TypeVar("T")


def progress(items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    """Shown only for work that lasts: as a bar in a terminal, and seldom in a log."""
    from tqdm import tqdm

    terminal = os.isatty(2)
    return tqdm(
        items, title, total, leave=not terminal, delay=0.5 if terminal else 5, mininterval=0.2 if terminal else 10
    )


def check_apart(inputs: Iterable[str | Path | None], outputs: Iterable[Path | None]) -> None:
    """A slip of the hand must not overwrite an input."""
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, outputs):
        if os.path.realpath(path) in taken:
            raise InputError(f"{path}: is named twice, and would be overwritten")
        taken.add(os.path.realpath(path))
