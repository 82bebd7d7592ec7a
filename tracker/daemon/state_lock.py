"""Keeping a state folder to one daemon. Two would merge their totals and overwrite each other's scenes."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from codebook.errors import InputError


class StateLock:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._descriptor: int | None = None

    def hold(self) -> None:
        """Call now and then, since the folder may be deleted and made again. One that cannot be made needs no lock."""
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self._descriptor is not None and os.path.samestat(os.fstat(self._descriptor), self._folder.stat()):
                return
            self.close()
            self._descriptor = os.open(self._folder, os.O_RDONLY)
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.close()
                raise InputError(
                    f"{self._folder}: another houghtrack is using this state folder; give each its own [state] folder"
                ) from None

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None
