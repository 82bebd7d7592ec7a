"""The container of every stored file: a NumPy .npz of plain arrays, with a JSON header that gives its version."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from codebook.arrays import Array
from codebook.errors import InputError
from codebook.files import replacing

MAX_BYTES = 256 << 20  # once unpacked


class Header(msgspec.Struct):
    format: str
    version: int


def write(path: Path, header: Header, arrays: Mapping[str, Array]) -> None:
    members: dict[str, Any] = {"header": np.frombuffer(msgspec.json.encode(header), np.uint8), **arrays}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **members)


def read(path: Path, expected: Header, versions: Mapping[int, type[Header]]) -> tuple[Any, dict[str, Array]]:
    """The header and arrays of a file of the `expected` format. `versions` gives each one's header.

    Nothing in the file is unpickled.
    """
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 20} MB")
                if damaged := archive.testzip():
                    raise ValueError(f"{damaged!r} fails its checksum")
                arrays = {Path(name).stem: np.lib.format.read_array(archive.open(name)) for name in archive.namelist()}
            text = arrays.pop("header").tobytes()
            found = msgspec.json.decode(text, type=Header)
            if found.format != expected.format:
                raise ValueError(f"it says it is a {found.format!r}")
            if found.version <= expected.version:
                return msgspec.json.decode(text, type=versions[found.version]), arrays
        except Exception as error:  # zipfile, zlib and NumPy raise a dozen kinds between them
            raise InputError(f"{path}: is cut off, damaged or not a {expected.format}: {error!r:.120}") from None
    raise InputError(f"{path}: has format version {found.version}, which needs a newer houghtrack")


def expect(array: Array, dtype: type, *shape: int | None) -> Array:
    """The array, if it is finite and has this type and shape. None stands for any length."""
    fits = array.ndim == len(shape) and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
    if not fits or array.dtype != dtype or not np.isfinite(array).all():
        raise ValueError(f"an array of {array.dtype} {array.shape} is not finite {np.dtype(dtype)} {shape}")
    return np.ascontiguousarray(array)
