"""How every kernel is compiled."""

import os
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
from platformdirs import user_cache_path

# Numba notices edits to a kernel's own file only. These hold what kernels use from other files, so they name the cache.
SHARED = "codebook/jit.py", "codebook/imaging/boxes.py", "codebook/imaging/patches.py", "codebook/imaging/picture.py"
_SHARED = b"".join((Path(__file__).parent.parent / name).read_bytes() for name in SHARED)
CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("houghtrack"), f"kernels-{zlib.crc32(_SHARED):08x}")
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}


def _remove_damaged(folder: Path) -> None:
    """Numba does not sync its cache, and would fail at every start on a file that a power cut had left unfinished."""
    for path in folder.glob("*/*.nb[ic]"):
        with suppress(OSError):
            if not path.read_bytes().endswith(pickle.STOP):
                path.unlink()


_remove_damaged(CACHE)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function for one thread, without the GIL, and keep the result on disk where that is possible."""
    config: Any = numba.config
    theirs, config.CACHE_DIR = config.CACHE_DIR, str(CACHE)
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable
        return cast(F, numba.njit(**_OPTIONS)(function))
    finally:
        config.CACHE_DIR = theirs
