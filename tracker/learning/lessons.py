"""What a user has taught one camera, and its file. A lesson keeps pixels, so it suits any later model."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import cv2
import msgspec
import numpy as np
from msgspec.structs import replace

from codebook import archive
from codebook.arrays import Box
from codebook.detection.model import Model
from codebook.errors import InputError
from codebook.imaging.boxes import cut_to
from codebook.imaging.picture import Picture
from tracker.learning.kept_frames import decode
from tracker.protocol.bodies import Fields
from tracker.video import drawing

FORMAT = archive.Header("houghtrack lessons", 1)
MAX_LESSONS = 100
MAX_HEADER = 1 << 20  # bytes
LONGEST_SIDE = 1920  # of a kept frame
SMALLEST_BOX = 6  # pixels of that frame, along each side
THUMBNAIL = 128  # pixels square

_Side = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
_Name = Annotated[str, msgspec.Meta(pattern=r"\A[^\x00-\x1f\x7f-\x9f]{1,100}\Z")]


class Lesson(msgspec.Struct, frozen=True, omit_defaults=True):
    id: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{8}\Z")]
    time: float  # Unix seconds
    name: _Name | None  # of the class; None for nothing
    box: tuple[float, float, float, float]  # in the source's pixels
    size: tuple[_Side, _Side]  # of the source
    jpeg: bytes = b""  # the whole frame, upright and with square pixels

    def __post_init__(self) -> None:
        box, least = np.array(self.box), SMALLEST_BOX * max(1, max(self.size) / LONGEST_SIDE)
        inside = cut_to(box[None], *self.size)[0, 2:]
        if not (inside.min() >= least and (4 * inside >= box[2:]).all()):
            width, height = self.size
            raise InputError(
                f"the box must lie in the {width}x{height} picture, and be {least:.0f} pixels across or more"
            )

    @staticmethod
    def of(picture: Picture, box: Sequence[float], name: str | None) -> Lesson:
        try:
            name = msgspec.convert(name, _Name | None)
        except msgspec.ValidationError:
            raise InputError("a class's name must be a text of 1 to 100 characters, on one line") from None
        widest = max(1, round(picture.width * min(1, LONGEST_SIDE / max(picture.width, picture.height))))
        x, y, w, h = (round(float(side), 1) for side in box)
        jpeg = drawing.jpeg(drawing.render(picture, [], widest))
        return Lesson(secrets.token_hex(4), round(time.time(), 3), name, (x, y, w, h), picture.source_size, jpeg)

    def box_in(self, width: int, height: int) -> Box:
        """Where it lies in a picture of the same view that has this size."""
        return np.asarray(np.multiply(self.box, (width, height) * 2) / (self.size * 2))

    def thumbnail(self) -> bytes:
        """The box with a little of what is round it, as a JPEG."""
        image = decode(self.jpeg)
        box = self.box_in(*image.shape[1::-1])
        scale = 0.8 * THUMBNAIL / max(box[2:])
        box, image = scale * box, cv2.blur(image, (max(1, round(1 / scale)),) * 2)
        matrix = np.column_stack([scale * np.eye(2), THUMBNAIL / 2 - box[:2] - box[2:] / 2])
        shown, frame = cv2.warpAffine(image, matrix, (THUMBNAIL,) * 2), np.r_[(THUMBNAIL - box[2:]) / 2, box[2:]]
        return drawing.jpeg(cv2.rectangle(shown, frame.round().astype(int).tolist(), (255, 255, 255)))

    def describe(self) -> Fields:
        """As a reply holds it."""
        return {"id": self.id, "time": self.time, "class": self.name, "box": self.box, "size": self.size}


class _Header(archive.Header):
    lessons: Annotated[list[Lesson], msgspec.Meta(max_length=MAX_LESSONS)]  # each one's frame is the array of its id


def classes_of(models: Sequence[Model], lessons: Sequence[Lesson]) -> list[str]:
    """The models' classes, and then those that only the lessons name."""
    return list(dict.fromkeys([*(model.name for model in models), *(each.name for each in lessons if each.name)]))


def save(path: Path, lessons: Sequence[Lesson]) -> None:
    header = _Header(FORMAT.format, FORMAT.version, [replace(lesson, jpeg=b"") for lesson in lessons])
    archive.write(path, header, {lesson.id: np.frombuffer(lesson.jpeg, np.uint8) for lesson in lessons})


def load(path: Path) -> list[Lesson]:
    try:
        header, arrays = archive.read(path, FORMAT, {1: _Header})
        return [replace(lesson, jpeg=arrays[lesson.id].tobytes()) for lesson in header.lessons]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except KeyError as error:
        raise InputError(f"{path}: lacks the picture of lesson {error}") from None


def load_without_frames(path: Path) -> list[Lesson]:
    """Far quicker, since they are nearly all of the file. Any fault is left for `load` to name."""
    with suppress(Exception), np.load(path) as file:
        if file.zip.getinfo("header.npy").file_size < MAX_HEADER:
            header = msgspec.json.decode(file["header"].tobytes(), type=_Header)
            if (header.format, header.version) == (FORMAT.format, FORMAT.version):
                return header.lessons
    return load_if_any(path)


def load_if_any(path: Path) -> list[Lesson]:
    return load(path) if path.exists() else []
