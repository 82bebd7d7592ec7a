"""Reading a text file, and writing a file so that it is either whole or absent."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from codebook.errors import InputError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".pgm", ".ppm"}


def read_text(path: Path, limit: int, label: str | None = None) -> str:
    """UTF-8, with its line ends as they are. Errors call the file `label`, if its name may not be shown."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > limit or len(content := file.read(limit + 1)) > limit:
                raise InputError(f"{label or path}: is over the limit of {limit >> 20} MB")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{label or path}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{label or path}: is not UTF-8 text; save it as UTF-8") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which takes the place of `path` once it is complete and on the disk."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder, where a file's name is needed")
    if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout
        yield path
        return
    final = path.resolve()
    draft = final.with_name(f".draft-{secrets.token_hex(4)}{path.suffix}")
    try:
        draft.touch(final.stat().st_mode & 0o777 | 0o200 if final.exists() else 0o666, exist_ok=False)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if final.exists():  # it may hold a password, or be read by a service's user
            shutil.copymode(final, draft)
            with suppress(PermissionError):
                os.chown(draft, final.stat().st_uid, final.stat().st_gid)
        try:
            draft.replace(final)
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
