"""HOTA, MOTA and IDF1 by TrackEval, and CPU time: python -m benchmarks.mot FOLDER [OPTIONS FOR track ...]

FOLDER holds one folder for each sequence: either as MOTChallenge lays them out, or with video.mp4 and gt.txt.
"""

import configparser
import shutil
import sys
from pathlib import Path

import numpy as np
from trackeval.datasets import MotChallenge2DBox
from trackeval.metrics import CLEAR, HOTA, Identity

from benchmarks.measuring import command, row, scratch
from tracker.learning.labelled_video import rows_beside, video_in

SCORES = "HOTA", "MOTA", "IDF1"
QUIET = {"PRINT_CONFIG": False}


def evaluate(truth: Path, result: Path) -> dict[str, float]:
    """As percentages. Truth with a class column gets MOT17's rules for look-alikes, and other truth MOT15's."""
    table = np.loadtxt(truth, delimiter=",", ndmin=2)
    has_classes = table.shape[1] == 9
    found = [int(line.partition(",")[0]) for line in result.read_text().splitlines()]
    with scratch() as folder:
        (folder / "ours/data").mkdir(parents=True)
        shutil.copyfile(result, folder / "ours/data/sequence.txt")
        if not has_classes:
            table = np.column_stack([table[:, :7], np.ones((len(table), 2))])
        np.savetxt(folder / "truth.txt", table, "%g", ",")
        dataset = MotChallenge2DBox(
            QUIET
            | {"GT_FOLDER": str(folder), "GT_LOC_FORMAT": "{gt_folder}/truth.txt", "SKIP_SPLIT_FOL": True}
            | {"TRACKERS_FOLDER": str(folder), "TRACKERS_TO_EVAL": ["ours"]}
            | {"SEQ_INFO": {"sequence": int(max([table[:, 0].max(), *found]))}}
            | {"BENCHMARK": "MOT17" if has_classes else "MOT15"}
        )
        data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "sequence"), "pedestrian")
    results = HOTA().eval_sequence(data) | CLEAR(dict(QUIET)).eval_sequence(data)
    results |= Identity(dict(QUIET)).eval_sequence(data)
    return {name: 100 * float(np.mean(results[name])) for name in SCORES}


def measure(sequence: Path, *options: str) -> dict[str, float]:
    """The scores, and the CPU milliseconds a frame with decoding but without the start."""
    truth, info = rows_beside(sequence), configparser.ConfigParser()
    assert truth, f"{sequence} has no gt.txt"
    if info.read(sequence / "seqinfo.ini"):
        options = "--fps", info["Sequence"]["frameRate"], *options
    with scratch() as folder:
        track = "track", video_in(sequence), *options, "--mot", folder / "rows.txt"
        command(*track, "--frames", 1)  # so that the kernels are compiled
        start, whole = command(*track, "--frames", 1)[0], command(*track)[0]
        frames = np.loadtxt(truth, delimiter=",", usecols=0).max()
        return evaluate(truth, folder / "rows.txt") | {"ms": 1000 * (whole - start) / frames}


def main(folder: str, *options: str) -> None:
    row("sequence", *SCORES, "ms")
    results = []
    for sequence in sorted(path for path in Path(folder).iterdir() if path.is_dir()):
        results.append(list(measure(sequence, *options).values()))
        row(sequence.name, *results[-1])
    row("mean", *np.mean(results, 0))


if __name__ == "__main__":
    main(*sys.argv[1:])
