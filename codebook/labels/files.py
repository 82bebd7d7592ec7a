"""Reading label files, and finding the images that they name."""

import csv
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PureWindowsPath

from codebook.errors import InputError
from codebook.files import IMAGE_SUFFIXES, read_text

MAX_FILE_BYTES = 1 << 30
MAX_FILES = 1_000_000  # under a dataset's folder
FARTHEST = 1e7  # pixels


def label_text(path: Path) -> str:
    return read_text(path, MAX_FILE_BYTES)


def lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not empty or a comment, after how to name it in an error."""
    for number, line in enumerate(label_text(path).splitlines(), 1):
        if line.strip(' \t,;"') and not line.lstrip().startswith("#"):
            yield f"{path}, line {number}", line.strip(" \t,;")


@contextmanager
def reading(where: object, kind: str) -> Iterator[None]:
    """Name the file, or the line, in whatever goes wrong inside."""
    try:
        yield
    except (ValueError, SyntaxError, LookupError, OverflowError, RecursionError, csv.Error) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{where}: is not valid {kind}: {cause}") from None


def bounds(xs: Iterable[float | str], ys: Iterable[float | str]) -> tuple[float, float, float, float]:
    """The box round some points."""
    across, down = [float(x) for x in xs], [float(y) for y in ys]
    if not all(math.isfinite(value) and abs(value) < FARTHEST for value in across + down):
        raise ValueError("a box has a coordinate that is out of range")
    return min(across), min(down), max(across) - min(across), max(down) - min(down)


class Tree:
    """The files under a dataset's folder."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def files(self) -> list[Path]:
        found: list[Path] = []
        for folder, below, names in os.walk(self.root, followlinks=True):
            deep = len(Path(folder).relative_to(self.root).parts) >= 4
            below[:] = [name for name in below if not (deep or name.startswith((".", "__MACOSX")))]
            found += [Path(folder, name) for name in names if not name.startswith(".")]
            if len(found) > MAX_FILES:
                raise InputError(f"{self.root}: holds more than the limit of {MAX_FILES} files")
        return sorted(found)

    def having(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        table: dict[str, list[Path]] = {}
        for path in self.having(*IMAGE_SUFFIXES):
            for name in (path.name, path.stem):
                table.setdefault(name.casefold(), []).append(path)
        return table

    def image(self, named: str, by: Path) -> Path:
        """The image that the label file `by` calls `named`, which may be a path on somebody else's machine."""
        given = PureWindowsPath(named)
        relative = Path(*given.parts[bool(given.anchor) :])
        folders = [up / sub for up in (by.parent, by.parent.parent) for sub in ("images", "", "JPEGImages")]
        for path in (*(folder / relative for folder in folders), Path(named) if given.root else folders[0] / relative):
            if path.is_file():
                return path
        alike = self._by_name.get(given.name.casefold(), [])
        preferences: list[Callable[[Path], bool]] = [
            lambda path: path.parent.name.casefold() == given.parent.name.casefold(),
            lambda path: not re.search("segmentation|masks?$", path.parent.name, re.IGNORECASE),
            lambda path: path.parent == by.parent,
            lambda path: path.is_relative_to(by.parent.parent),
        ]
        for is_preferred in preferences:
            alike = list(filter(is_preferred, alike)) or alike
        if len(alike) > 1:
            raise InputError(f"{by}: {named!r} could be {alike[0]} or {alike[1]}")
        return alike[0] if alike else folders[0] / relative
