"""Keeping the process small."""

import ctypes
import gc
import mmap
from pathlib import Path


def release_start_code() -> None:
    """Unmap the libraries' code, a third of the process, most of which (LLVM above all) is needed only to start.

    What is used again is mapped again from the system's file cache. The objects made so far are also left out of
    garbage collection, which would otherwise walk Numba's hundreds of thousands time and again.
    """
    gc.freeze()
    maps, madvise = Path("/proc/self/maps"), ctypes.CDLL(None).madvise
    for line in maps.read_text(errors="replace").splitlines() if maps.exists() else ():
        span, rights, *_, name = line.split()
        if rights == "r-xp" and "-packages/" in name and ".so" in name:  # never written to, so nothing is lost
            start, stop = (int(address, 16) for address in span.split("-"))
            madvise(ctypes.c_void_p(start), ctypes.c_size_t(stop - start), mmap.MADV_DONTNEED)


def resident_bytes() -> int:
    """Of data, without code and other files."""
    _, resident, files = map(int, Path("/proc/self/statm").read_text().split()[:3])
    return (resident - files) * mmap.PAGESIZE


def release_freed_memory() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # only glibc has it, and only glibc needs it
        trim(0)
