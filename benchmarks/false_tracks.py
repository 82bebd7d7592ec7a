"""One click on a standing false track: python -m benchmarks.false_tracks FOLDER PEOPLE CLIP ...

FOLDER is as for benchmarks.teaching. People are cut out of the clip PEOPLE, which needs a fixed camera. Each CLIP is
tried twice: at a sensitivity of 1, for a false track of its own, and with a poster of one of those people hung in it.
The false track that stands longest in the first third is marked as nothing. Then it counts the later frames in which
there is a track at that place, and how many of the other people are tracked when they come to stand exactly there.
"""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measuring import row
from benchmarks.teaching import MATCH, Error, Frame, read, tracked, worst
from codebook.arrays import Box, Image
from codebook.detection.model import Model
from codebook.imaging.boxes import pairwise_iou
from codebook.imaging.picture import Picture
from tracker.core.settings import Settings
from tracker.core.tuning import Tuning
from tracker.learning.lessons import Lesson
from tracker.learning.teacher import Taught, teach
from tracker.video.drawing import to_bgr

PEOPLE = 7  # the first is on the poster
CHANGE = 20  # levels from the empty scene, of what belongs to a person
SAME_PLACE = 0.5  # IoU
STANDING = 10  # frames


def cut_outs(frames: list[Frame]) -> list[Image]:
    """Whole people who stand alone, with their outline as a fourth channel."""
    empty, found = np.median([to_bgr(frame.picture) for frame in frames[:: len(frames) // 25]], 0), []
    for frame in (frame for frame in frames if frame.truth):
        image, boxes = to_bgr(frame.picture), np.reshape(frame.truth["sure"], (-1, 4)).astype(float)
        outline = cv2.morphologyEx(np.uint8(abs(image - empty).max(2) > CHANGE), cv2.MORPH_CLOSE, np.ones((5, 5)))
        for x, y, w, h in boxes[(pairwise_iou(boxes, boxes) > 0).sum(1) == 1].astype(int):
            if h > max(2 * w, len(image) / 6) and y > 0 and y + h < len(image) - 2:
                found.append(np.dstack([image, 255 * outline])[y : y + h, x : x + w])
    return [found[n] for n in np.linspace(0, len(found) - 1, PEOPLE).astype(int)]


def pasted(frame: Frame, person: Image, place: Box, as_poster: bool = False) -> Frame:
    image, scale = to_bgr(frame.picture), place[3] / len(person)
    matrix = np.array([[scale, 0, place[0] + (place[2] - scale * person.shape[1]) / 2], [0, scale, place[1]]])
    layer = cv2.warpAffine(person, matrix, image.shape[1::-1])
    opacity = (layer[..., :3].any(2, keepdims=True) if as_poster else layer[..., 3:] / 255).astype(np.float32)
    blend = (1 - opacity) * image + opacity * layer[..., :3]
    return frame._replace(picture=Picture.from_bgr(blend.astype(np.uint8)))


def false_boxes(taught: Taught, frames: list[Frame], settings: Settings) -> Iterator[Error]:
    """Those at places where no labelled frame has anybody."""
    anybody = [box for frame in frames if frame.truth for boxes in frame.truth.values() for box in boxes]
    for frame, boxes in tracked(taught, frames[: len(frames) // 3], 0, settings):
        alone = pairwise_iou(boxes, np.reshape(anybody, (-1, 4)).astype(float)).max(1, initial=0) < MATCH
        yield from (Error(frame, box, False) for box in boxes[alone])


def frames_at(place: Box, taught: Taught, frames: list[Frame], settings: Settings, since: int) -> int:
    later = islice(tracked(taught, frames, 0, settings), since, None)
    return sum((pairwise_iou(place[None], boxes) > SAME_PLACE).any() for _, boxes in later)


def trial(model: Model, frames: list[Frame], people: list[Image], settings: Settings) -> list[int] | None:
    """Later frames with the false track, before and after; people who are tracked there, before and after."""
    untaught = teach([model], [])
    if not (seen := list(false_boxes(untaught, frames, settings))):
        return None
    frame, place, _ = worst(seen)
    if (pairwise_iou(place[None], np.array([each.box for each in seen])) > SAME_PLACE).sum() < STANDING:
        return None
    both = untaught, teach([model], [Lesson.of(frame.picture, place.tolist(), None)])
    scene = frames[len(frames) // 3 :][:25]
    visits = [scene[:10] + [pasted(each, person, place) for each in scene[10:]] for person in people]
    return [
        *(frames_at(place, each, frames, settings, len(frames) // 3) for each in both),
        *(sum(frames_at(place, each, visit, settings, len(visit) - 1) for visit in visits) for each in both),
    ]


def main(folder: Path, source: str, clips: list[str]) -> None:
    model, (poster, *people) = Model.load("person"), cut_outs(read(folder, source, "person"))
    row("case", "false frames", "after", f"of {len(people)} people, tracked", "after")
    for clip in clips:
        frames = read(folder, clip, "person")
        frames = frames[:: max(1, round(0.1 / (frames[1].time - frames[0].time)))][:300]
        width, height = frames[0].picture.width, frames[0].picture.height
        place = np.array([0.1 * width, 0.5 * height, 0.14 * height, 0.35 * height])
        hung = [pasted(frame, poster, place, as_poster=True) for frame in frames]
        keen = Tuning(sensitivity=1).applied_to(Settings())
        for case, given, settings in (("its own", frames, keen), ("a poster", hung, Settings())):
            row(f"{clip}, {case}", *(trial(model, given, people, settings) or ["no false track stands"]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
