"""Trying a camera and the stored files once, to say what is wrong with them."""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from codebook.errors import InputError
from tracker.config.plan import Plan
from tracker.core.frame_difference import FrameDifference
from tracker.core.tamper import blank
from tracker.daemon.camera import KEY_FRAME_WAIT
from tracker.daemon.feed import Feed, RecordingEnded
from tracker.events import log_file
from tracker.learning import lessons
from tracker.video.opening import try_recording


def try_camera(plan: Plan) -> tuple[bool, str]:
    """Whether the camera gives a usable picture, and what was found."""
    deadline = time.monotonic() + KEY_FRAME_WAIT + plan.options.timeout
    try:
        if not plan.address.live:
            try_recording(plan.address, plan.options)
        with closing(Feed(plan)) as feed:
            while time.monotonic() < deadline:
                arrival = feed.next(0.25)
                for frame in arrival.packet.decode() if arrival else ():
                    picture = frame.picture()
                    difference = FrameDifference(picture.width, picture.height)
                    difference.observe(picture)
                    fault, size = blank(difference.thumbnail), "{}x{}".format(*picture.source_size)
                    return not fault, f"answers at {size}, but seems {fault}" if fault else f"ok, {size}"
    except InputError as error:
        return False, str(error)
    except RecordingEnded:
        pass
    return False, f"{plan.address.label}: sends no picture that can be decoded"


def lesson_fault(path: Path) -> str | None:
    try:
        lessons.load_if_any(path)
    except InputError as error:
        return str(error)
    return None


def copy_fault(path: Path) -> str | None:
    """Why another box's log cannot be read, if it cannot."""
    try:
        with log_file.reading(path):
            return None
    except InputError as error:
        return str(error)


def log_fault(path: Path) -> str | None:
    """Why this user's daemon could not keep events here, if it could not. Nothing is changed."""
    nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
    folder = path.parent if nearest == path else nearest
    if not (folder.is_dir() and os.access(folder, os.W_OK) and os.access(nearest, os.W_OK)):
        return f"{path}: cannot be written"
    if not os.statvfs(folder).f_bavail:
        return f"{path}: cannot be written: the disk is full"
    if nearest != path:
        return None
    try:
        with closing(sqlite3.connect(path, timeout=2)) as database:
            log_file.version_of(database, path)
            database.execute("BEGIN IMMEDIATE")
        log_file.check_pages(log_file.snapshot(path))
    except sqlite3.Error as error:
        damaged = f"{path}: is damaged; the daemon will keep it aside, and copy what it can to a new one"
        return damaged if log_file.is_damage(error) else f"{path}: cannot be written: {error}"
    except InputError as error:
        return str(error)
    return None
