"""What `track` writes. Each file takes its name only once it is whole."""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TextIO

from codebook.files import replacing
from codebook.imaging.picture import Picture
from tracker.core.target import Track
from tracker.learning.labelled_video import row_files
from tracker.pipeline import Pipeline
from tracker.protocol.bodies import Fields
from tracker.video import drawing
from tracker.video.recording import recording

RENDER_WIDTH, VOTES_WIDTH = 3840, 960  # at most
OWN_ROW = re.compile(rb"(\d+,\d+,(-?\d+\.\d,){4}\d\.\d\d,-1,-1,-1\n|{\"frame\": .*\n)?")


def labels_beside(video: Path) -> list[Path]:
    """The files that `train` would take for this video's labels, unless `track` wrote them."""
    found = []
    for path in row_files(video):
        with suppress(OSError), path.open("rb") as file:
            if not OWN_ROW.fullmatch(file.readline(10_000)):
                found.append(path)
    return found


class Outputs(ExitStack):
    def __init__(
        self, pipeline: Pipeline, mot: Path | None, events: Path | None, render: Path | None, votes: bool, rate: float
    ) -> None:
        super().__init__()
        self._pipeline, self._votes = pipeline, votes
        self._stamp: Fields = {}
        self._crossings: Counter[tuple[str, str]] = Counter()  # by line and direction
        with ExitStack() as stack:

            def writer(path: Path) -> TextIO:
                return stack.enter_context(stack.enter_context(replacing(path)).open("w", encoding="utf-8"))

            self._rows = writer(mot) if mot else None if render or events else sys.stdout
            self._events = writer(events) if events else None
            self._record = stack.enter_context(recording(render, rate)) if render else None
            self.push(stack.pop_all())

    def add(
        self, number: int, time: float, picture: Callable[[], Picture], tracks: list[Track], events: list[Fields]
    ) -> None:
        self._stamp = {"frame": number, "time": round(time, 3)}
        if self._rows:
            for track in map(self._pipeline.in_source_pixels, tracks):
                x, y, w, h = track.box
                self._rows.write(
                    f"{number},{track.id},{x + 1:.1f},{y + 1:.1f},{w:.1f},{h:.1f},{track.score:.2f},-1,-1,-1\n"
                )
        self.add_last(events)
        if self._record:
            image = drawing.render(picture(), tracks, VOTES_WIDTH if self._votes else RENDER_WIDTH)
            drawing.draw_places(image, self._pipeline.counter.layout.places, self._figures(events))
            self._record(
                drawing.add_votes(image, self._pipeline.tracker.voting_images(picture())) if self._votes else image
            )

    def _figures(self, events: list[Fields]) -> dict[tuple[str, str], str]:
        """What is written beside each place, once these events have happened."""
        counter, crossed = self._pipeline.counter, self._crossings
        crossed.update((event["line"], event["direction"]) for event in events if event["type"] == "cross")
        lines = {
            ("lines", name): f"{crossed[name, 'forward']} forward, {crossed[name, 'backward']} backward"
            for name in counter.layout.places.lines
        }
        return lines | {("zones", name): f"{inside} inside" for name, inside in counter.occupancy.items()}

    def add_last(self, events: list[Fields]) -> None:
        """Events that belong to the last frame added."""
        if self._events:
            self._events.writelines(json.dumps(self._stamp | event) + "\n" for event in events)
