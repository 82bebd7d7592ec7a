"""A V4L2 camera without a driver. The kernel's seccomp hands a program's video ioctls to a thread here.

The device is a plain file, which holds the buffers that the program maps.
"""

import ctypes
import errno
import fcntl
import os
import platform
import select
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from unittest import SkipTest

import cv2

SYSCALLS = {"x86_64": (317, 16), "aarch64": (277, 29)}  # seccomp and ioctl
NOTIFY, ALLOW, RECEIVE, SEND = 0x7FC00000, 0x7FFF0000, 0xC0502100, 0xC0182101
QUERYCAP, G_FMT, S_FMT, REQBUFS, QUERYBUF, QBUF, DQBUF, G_PARM, ENUMINPUT, G_INPUT, S_INPUT = (
    0,
    4,
    5,
    8,
    9,
    15,
    17,
    21,
    26,
    38,
    39,
)
STREAMON, STREAMOFF = 18, 19
BUFFERS, BUFFER_BYTES = 32, 1 << 19


def _listen():
    """From now on, this thread's children stop at each ioctl of type V."""
    seccomp, ioctl = SYSCALLS[platform.machine()]
    load, equals, keep_bits, give = 0x20, 0x15, 0x54, 0x06
    steps = [(load, 0, 0, 0), (equals, 0, 4, ioctl), (load, 0, 0, 24), (keep_bits, 0, 0, 0xFF00)]
    steps += [(equals, 0, 1, ord("V") << 8), (give, 0, 0, NOTIFY), (give, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None)
    libc.prctl(38, 1, 0, 0, 0)  # no new privileges
    if (listener := libc.syscall(seccomp, 1, 8, struct.pack("HP", len(steps), ctypes.addressof(code)))) < 0:
        raise SkipTest("this kernel cannot hand system calls over")
    return listener


class MockCamera:
    """It offers YUYV and MJPG, and is set to MJPG."""

    def __init__(self, path, scene):
        self.path, self.format, self.stalled, self.starts = path, b"MJPG", False, 0
        self._scene, self._queue, self._due = scene, [], 0.0
        path.write_bytes(bytes(BUFFERS * BUFFER_BYTES))

    def launch(self, command, **options):
        def in_own_thread():
            threading.Thread(target=self._serve, args=(_listen(),), daemon=True).start()
            return subprocess.Popen(command, **options)

        with ThreadPoolExecutor(1) as pool:
            return pool.submit(in_own_thread).result()

    def _serve(self, listener):
        while True:
            select.select([listener], [], [])
            with suppress(OSError):
                notice = fcntl.ioctl(listener, RECEIVE, bytes(80))
                ticket, pid, descriptor, request, address = struct.unpack_from("QI20xQQQ", notice)
                with Path(f"/proc/{pid}/mem").open("r+b", 0) as memory:
                    data = bytearray(os.pread(memory.fileno(), request >> 16 & 0x3FFF, address))
                    flags = Path(f"/proc/{pid}/fdinfo/{descriptor & 0xFFFF}").read_text().split()[3]
                    error = self._answer(request & 0xFF, data, int(flags, 8) & os.O_NONBLOCK)
                    os.pwrite(memory.fileno(), data, address)
                if error is not None:
                    fcntl.ioctl(listener, SEND, struct.pack("QqiI", ticket, 0, -error, 0))

    def _answer(self, request, data, nonblocking):
        """An errno, or None to leave the caller waiting for ever."""
        if request == QUERYCAP:
            struct.pack_into("II", data, 84, *[0x04000001] * 2)
        elif request in (G_FMT, S_FMT):
            self.format = bytes(data[16:20]) if request == S_FMT and data[16:20] in (b"YUYV", b"MJPG") else self.format
            struct.pack_into("II4sI", data, 8, *self._scene.size, self.format, 1)
        elif request == REQBUFS:
            struct.pack_into("I", data, 0, BUFFERS)
            self._queue, self.starts = [], self.starts + 1
        elif request == QUERYBUF:
            struct.pack_into("QI", data, 64, data[0] * BUFFER_BYTES, BUFFER_BYTES)
        elif request == QBUF:
            self._queue.append(data[0])
        elif request == G_PARM:
            struct.pack_into("II", data, 12, 1, 10)
        elif request == DQBUF:
            return self._give_frame(data, nonblocking)
        elif request not in (ENUMINPUT, G_INPUT, S_INPUT, STREAMON, STREAMOFF):
            return errno.ENOTTY
        return 0

    def _give_frame(self, data, nonblocking):
        if self.stalled or self.format != b"MJPG" or not self._queue or (nonblocking and time.monotonic() < self._due):
            return errno.EAGAIN if nonblocking else None
        time.sleep(max(0, self._due - time.monotonic()))
        now, index, jpeg = time.monotonic(), self._queue.pop(0), cv2.imencode(".jpg", self._scene.render(0))[1]
        with self.path.open("r+b") as file:
            os.pwrite(file.fileno(), jpeg, index * BUFFER_BYTES)
        struct.pack_into("IIII8xqq", data, 0, index, 1, len(jpeg), 0, int(now), int(now % 1 * 1e6))
        self._due = now + 0.1
        return 0
