"""A video with MOTChallenge rows, as labelled images."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from codebook.errors import InputError
from codebook.labels.dataset import Dataset, LabelledImage, Lazy, load
from codebook.labels.mot import UNNAMED, read_mot
from codebook.training.trainer import Progress
from tracker.video import address, drawing, opening
from tracker.video.options import SourceOptions

MAX_FRAMES = 200  # taken from one video, evenly: frames that follow each other teach little
VIDEOS = {".mp4", ".mkv", ".mov", ".avi", ".webm", ".m4v", ".ts", ".mpg"}


def row_files(data: Path) -> list[Path]:
    """Where the MOT rows may be of a video, or of a folder laid out as MOTChallenge's are."""
    if data.is_file():
        return [data.with_suffix(".txt"), data.parent / "gt.txt", data.parent / "gt/gt.txt"]
    sequence = data.parent if data.name == "img1" else data
    return [sequence / "gt.txt", sequence / "gt/gt.txt"]


def rows_beside(data: Path) -> Path | None:
    video = data.suffix.lower() in VIDEOS and data.is_file()
    found = next(filter(Path.is_file, row_files(data)), None) if video or data.is_dir() else None
    if video and not found:
        raise InputError(f"{data}: a video needs its MOT rows; put them in gt.txt beside it, or name them with --mot")
    return found


def video_in(data: Path) -> Path:
    """The one video or `img1` of a sequence's folder; otherwise `data` itself."""
    inside = (
        [path for path in data.iterdir() if path.suffix.lower() in VIDEOS or path.name == "img1"]
        if data.is_dir()
        else []
    )
    return inside[0] if len(inside) == 1 else data


@contextmanager
def labelled_frames(
    video: Path, rows: Path, classes: Collection[str], likely: str | None, options: SourceOptions, progress: Progress
) -> Iterator[tuple[list[Lazy], str]]:
    """The frames, and the class's name. Frames without a row are left out, since nobody may have looked at them."""
    marks = read_mot(rows)
    every = [mark for each in marks.values() for mark in each]
    unnamed = bool(every) and all(mark.name == UNNAMED for mark in every)
    names = [UNNAMED] if unnamed else Dataset(rows, [LabelledImage(0, video, every)]).choose(classes, likely)
    source = opening.open_source(address.parse(str(video.absolute())), options)
    wanted, entries, number = set(sorted(marks)[:: -(-len(marks) // MAX_FRAMES)]), [], 0
    with tempfile.TemporaryDirectory() as folder:
        for number, (_, frame) in enumerate(progress(islice(source.frames(), max(marks)), "frames", max(marks)), 1):
            if number in wanted:
                picture, path = frame.picture(), Path(folder, f"{number}.jpg")
                path.write_bytes(cv2.imencode(".jpg", drawing.to_bgr(picture))[1].tobytes())
                # Rows are in the source's pixels. MOT's look-alikes are other classes, and count neither way.
                fractions = [
                    mark._replace(
                        name=names[0] if mark.ignored else mark.name,
                        box=tuple(np.divide(mark.box, picture.source_size * 2)),
                    )
                    for mark in marks[number]
                ]
                entries.append(LabelledImage(number, path, fractions, (1, 1)))
        if number < max(marks):
            raise InputError(f"{rows}: has rows for frame {max(marks)}, but {source.label} ends at {number}")
        name = next(iter(classes), UNNAMED) if unnamed else UNNAMED if names[0].isdigit() else names[0]
        yield [partial(load, entry, names) for entry in entries], name
