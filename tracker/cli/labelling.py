"""The `label` command."""

import os
import tempfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from codebook.errors import InputError
from tracker.cli.shared import PATH, parse_box, progress, source_options
from tracker.video.options import SourceOptions

if TYPE_CHECKING:
    from tracker.video.source import Frame


@click.command()
@click.argument("video")
@click.option("-o", "--output", type=PATH, required=True, metavar="FOLDER", help="It must be new, or empty.")
@click.option("--class", "name", required=True, metavar="NAME")
@click.option("--box", "boxes", multiple=True, metavar="X,Y,W,H", help="Pixels count from 1. May be repeated.")
@click.option("--start", type=click.IntRange(1, 2**62), default=1, help="The frame that --box is in.")
@click.option(
    "--lessons", type=PATH, help="Follow the class's boxes that were drawn on the page, while it played VIDEO."
)
@click.option("--frames", type=click.IntRange(1, 2**62), help="Stop at this frame.")
@source_options
def label(
    video: str,
    output: Path,
    name: str,
    boxes: tuple[str, ...],
    start: int,
    lessons: Path | None,
    frames: int | None,
    given: dict[str, Any],
) -> None:
    """Follow a box through VIDEO, and write its frames with COCO labels, for `train` or any other tool."""
    from codebook.labels.coco_writing import write_coco
    from tracker.learning import followed_boxes
    from tracker.learning.lessons import load
    from tracker.video import address, opening

    def read(title: str) -> Iterable[tuple[float, Frame]]:
        source = opening.open_source(address.parse(video), SourceOptions(**given))
        if source.live:
            raise InputError(f"{source.label}: is a stream, and label needs a recording")
        return progress(islice(source.frames(), frames), title, frames or source.count)

    if bool(boxes) == bool(lessons):
        raise InputError("label needs either --box or --lessons")
    if os.path.lexists(output) and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output}: exists already, and is left as it is")
    if lessons:
        if not (wanted := [lesson for lesson in load(lessons) if lesson.name == name]):
            raise InputError(f"{lessons}: has no lesson of the class {name!r}")
        if not (starts := followed_boxes.found_in(read("finding"), wanted)):
            raise InputError(f"{lessons}: none of its lessons of {name} was given on a frame of this video")
    else:
        starts = followed_boxes.drawn_in(read("finding"), start, list(map(parse_box, boxes)), name)
    output.resolve().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=output.resolve().parent) as drafts:
        labelled = followed_boxes.label(read, starts, name)
        write_coco(
            draft := Path(drafts, "labels"), labelled, "Model-labelled: houghtrack followed boxes through a video"
        )
        draft.replace(output.resolve())
    count = sum(not mark.ignored for each in labelled for mark in each.marks)
    span = f"frames {labelled[0].id} to {labelled[-1].id}"
    click.echo(f"{output}: {count} model-labelled boxes of {name} from {len(starts)} given, in {span}")
