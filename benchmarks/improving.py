"""What `improve` gains: python -m benchmarks.improving VIDEO LATER CLASS MODEL ...

LATER is a COCO file of frames from the end of VIDEO, whose ids are their numbers from 0. Each model is improved on the
frames before the first of them. MODEL may also be a label file, from which three models of twenty boxes are made.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

import houghtrack
from benchmarks.classes import drawn, examples, trained
from benchmarks.measuring import command, row, scratch
from codebook.detection.model import Model
from codebook.detection.scoring import judge, score
from codebook.labels.dataset import Example, load
from codebook.labels.reading import read_dataset


def tracking(model: Model, video: Path, later: dict[int, Example]) -> float:
    """F1 of the tracks' boxes in the labelled frames."""
    tracker, found = houghtrack.Tracker(model), []
    with av.open(video) as container:
        for n, frame in enumerate(container.decode(video=0)):
            tracks = tracker.update(frame.to_ndarray(format="bgr24"), frame.time)
            if n in later:
                found.append((np.reshape([track.box for track in tracks], (-1, 4)), np.ones(len(tracks)), later[n]))
    curve = judge(found)
    return float(200 * curve.hits.sum() / (len(curve.hits) + curve.objects))


def models(given: str, name: str) -> Iterator[Model]:
    if given.endswith(".json"):
        pictures = examples(Path(given), name)
        yield from (trained(drawn(pictures, seed)) for seed in range(3))
    else:
        yield Model.load(given)


def main(video: Path, labels: Path, name: str, starts: list[str]) -> None:
    later = {int(entry.id): load(entry, [name]) for entry in read_dataset(labels).entries}
    for given in starts:
        figures = []
        for model in models(given, name):
            with scratch() as folder:
                model.save(folder / "first")
                seconds, _ = command(
                    "improve", folder / "first", video, "--frames", min(later), "-o", folder / "second"
                )
                pair = model, Model.load(folder / "second")
            precisions = [score(each, later.values()).average_precision for each in pair]
            figures.append([*precisions, *(tracking(each, video, later) for each in pair), seconds])
        row(video.stem, Path(given).name, "AP before, after; F1 before, after; s", *np.mean(figures, 0))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], sys.argv[4:])
