"""A video with MOTChallenge rows, as labelled images."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cv2

from codebook.errors import InputError
from codebook.labels.dataset import Entry, Lazy, load
from codebook.labels.text_formats import read_mot
from tracker.video import address, drawing, opening

MAX_FRAMES = 200  # taken from one video, evenly: frames that follow each other teach little
VIDEOS = {".mp4", ".mkv", ".mov", ".avi", ".webm", ".m4v", ".ts", ".mpg"}

Progress = Callable[[Iterable[Any], str, int | None], Iterable[Any]]


def rows_beside(data: Path) -> Path | None:
    """The MOT file that belongs to a video, or to a folder laid out as MOTChallenge's are."""
    video = data.suffix.lower() in VIDEOS and data.is_file()
    folder = data.parent if video else data
    own = [data.with_suffix(".txt")] if video else []
    found = next((path for path in (*own, folder / "gt.txt", folder / "gt/gt.txt") if path.is_file()), None)
    if video and not found:
        raise InputError(f"{data}: a video needs its MOT rows; put them in gt.txt beside it, or name them with --mot")
    return found


@contextmanager
def labelled_frames(data: Path, rows: Path, progress: Progress) -> Iterator[list[Lazy]]:
    """Frames without a row are left out, since nobody may have looked at them."""
    marks = read_mot(rows)
    if not marks:
        raise InputError(f"{rows}: holds no boxes")
    inside = (
        [path for path in data.iterdir() if path.suffix.lower() in VIDEOS or path.name == "img1"]
        if data.is_dir()
        else []
    )
    source = opening.open_source(address.parse(str(inside[0] if len(inside) == 1 else data.absolute())))
    wanted, entries, number = set(sorted(marks)[:: -(-len(marks) // MAX_FRAMES)]), [], 0
    with tempfile.TemporaryDirectory() as folder:
        for number, (_, frame) in enumerate(progress(islice(source.frames(), max(marks)), "frames", max(marks)), 1):
            if number in wanted:
                entries.append(Entry(number, Path(folder, f"{number}.jpg"), marks[number]))
                entries[-1].path.write_bytes(cv2.imencode(".jpg", drawing.to_bgr(frame.picture()))[1].tobytes())
        if number < max(marks):
            raise InputError(f"{rows}: has rows for frame {max(marks)}, but {source.label} ends at {number}")
        yield [partial(load, entry, ["object"]) for entry in entries]
