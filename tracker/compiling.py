"""Telling whoever waits that the kernels are being compiled."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

PATIENCE = 4.0  # seconds; kernels that are cached load sooner
NOTICE = "compiling; the first start takes about a minute, or several on a small board"


@contextmanager
def saying_if_slow(say: Callable[[str], object]) -> Iterator[None]:
    timer = threading.Timer(PATIENCE, say, [NOTICE])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
