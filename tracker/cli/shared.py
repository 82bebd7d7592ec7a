"""What several commands need."""

import os
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from codebook.errors import InputError
from codebook.files import IMAGE_SUFFIXES
from tracker.video.options import parse_aspect

PATH = click.Path(path_type=Path, readable=False)
DEFAULT_CONFIG = Path("config.toml")
FOLDER_INPUTS = IMAGE_SUFFIXES | {".key"}


def progress[T](items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    """Shown only for work that lasts: as a bar in a terminal, and seldom in a log."""
    from tqdm import tqdm

    terminal = os.isatty(2)
    return tqdm(
        items, title, total, leave=not terminal, delay=0.5 if terminal else 5, mininterval=0.2 if terminal else 10
    )


def check_apart(inputs: Iterable[str | Path | None], outputs: Iterable[Path | None]) -> None:
    """A slip of the hand must not overwrite an input, or an image or a key that lies in an input folder."""
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, outputs):
        real = Path(os.path.realpath(path))
        held = real.is_file() and str(real.parent) in taken and real.suffix.lower() in FOLDER_INPUTS
        if str(real) in taken or held:
            raise InputError(f"{path}: is one of the inputs, or is named twice, and would be overwritten")
        taken.add(str(real))


def parse_box(text: str) -> list[float]:
    """Counted from 0, where the option counts from 1."""
    try:
        x, y, w, h = map(float, text.replace(",", " ").split())
    except ValueError:
        raise InputError(f"--box needs four numbers, X,Y,W,H, not {text!r}") from None
    return [x - 1, y - 1, w, h]


def source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that describe a video. The command gets those that were used as `given`, for `SourceOptions`."""

    @click.option("--rotate", type=click.Choice([0, 90, 180, 270]), help="Turn the picture clockwise.")
    @click.option("--aspect", metavar="W:H", help="The picture's true shape, if it is stored squeezed and has no tag.")
    @click.option("--fps", type=click.FloatRange(0.1, 1000), help="The frame rate, in place of the video's own.")
    @click.option("--ca-file", type=PATH, help="Trust the TLS certificates that these roots signed.")
    @click.option("--certificate", type=PATH, help="Trust this one TLS certificate.")
    @wraps(command)
    def with_options(**arguments: Any) -> None:
        named = {name: arguments.pop(name) for name in ("rotate", "aspect", "fps", "ca_file", "certificate")}
        named["aspect"] = named["aspect"] and parse_aspect(named["aspect"])
        command(**arguments, given={name: value for name, value in named.items() if value is not None})

    return with_options
