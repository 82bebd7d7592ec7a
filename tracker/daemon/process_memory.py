"""This process's memory."""

import ctypes
import mmap
from pathlib import Path


def resident_bytes() -> int:
    """Of data, without code and other files."""
    _, resident, files = map(int, Path("/proc/self/statm").read_text().split()[:3])
    return (resident - files) * mmap.PAGESIZE


def release_freed_memory() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # only glibc has it, and only glibc needs it
        trim(0)
