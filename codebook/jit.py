"""How every kernel is compiled."""

import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])

# Numba notices edits to a kernel's own file only. Kernels use no other files than these, which name the cache.
_SHARED = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("boxes.py", "geometry.py", "jit.py"))
CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("houghtrack"), f"kernels-{zlib.crc32(_SHARED):08x}")
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}


def kernel(function: F) -> F:
    """Compile a function for one thread, without the GIL, and keep the result on disk where that is possible."""
    config: Any = numba.config
    theirs, config.CACHE_DIR = config.CACHE_DIR, str(CACHE)
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable
        return cast(F, numba.njit(**_OPTIONS)(function))
    finally:
        config.CACHE_DIR = theirs
