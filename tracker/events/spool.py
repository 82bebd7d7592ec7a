"""Events or alerts that their store could not take, kept in a plain file until it can, so that a restart loses none."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgpack

from tracker.protocol.bodies import Fields

HEADER = {"format": "houghtrack spool", "version": 1}


class Spool:
    """It lies beside the store or, if that disk fails too, in memory that outlasts the process but not a reboot."""

    def __init__(self, store: Path) -> None:
        memory = Path(os.environ.get("RUNTIME_DIRECTORY") or "/dev/shm")
        name = hashlib.sha256(os.fsencode(store.resolve())).hexdigest()[:16]
        self._paths = store.with_suffix(".spool"), memory / f"houghtrack-{os.getuid()}-{name}.spool"

    @staticmethod
    def _open(name: str, flags: int) -> int:
        """Anybody may make files in shared memory, so only our own is used."""
        descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
        if os.fstat(descriptor).st_uid != os.getuid():
            os.close(descriptor)
            raise PermissionError(name)
        return descriptor

    def append(self, events: list[Fields]) -> bool:
        """Whether they are safe."""
        for path in self._paths:
            with suppress(OSError), open(path, "ab", 0, opener=self._open) as file:
                size = file.tell()
                data = b"".join(map(msgpack.packb, events if size else [HEADER, *events]))
                if file.write(data) == len(data):
                    os.fsync(file.fileno())
                    return True
                file.truncate(size)
        for path in self._paths:  # an empty file needs no room
            with suppress(OSError):
                os.close(self._open(f"{path}-incomplete", os.O_CREAT))
        return False

    def is_incomplete(self) -> bool:
        """Whether some events could not be kept even here."""
        for path in self._paths:
            with suppress(OSError):
                os.close(self._open(f"{path}-incomplete", os.O_RDONLY))
                return True
        return False

    def read(self) -> Iterator[Fields]:
        """A last event that a power cut tore is left out."""
        for path in self._paths:
            with suppress(OSError, ValueError), open(path, "rb", opener=self._open) as file:
                items = msgpack.Unpacker(file)
                if next(items, None) == HEADER:
                    yield from (item for item in items if isinstance(item, dict) and "camera" in item)

    def clear(self) -> None:
        for path in self._paths:
            for name in (path, Path(f"{path}-incomplete")):
                with suppress(OSError):
                    name.unlink()
