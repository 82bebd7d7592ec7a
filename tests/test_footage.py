"""Scores on real footage, against the committed table. HOUGHTRACK_FOOTAGE names the folder of labelled sequences."""

import os
import tomllib
from pathlib import Path

import pytest

from benchmarks.mot import evaluate
from harness.programs import succeed

FOOTAGE = os.environ.get("HOUGHTRACK_FOOTAGE")
TABLE = tomllib.loads(Path(__file__).with_name("scores.toml").read_text())

pytestmark = pytest.mark.skipif(not FOOTAGE, reason="HOUGHTRACK_FOOTAGE is not set")


def test_tracking_is_no_worse_than_the_table(tmp_path):
    losses = {}
    for name, expected in TABLE["HOTA"].items():
        succeed("track", Path(FOOTAGE, name, "video.mp4"), "--mot", tmp_path / "rows.txt")
        losses[name] = expected - evaluate(Path(FOOTAGE, name, "gt.txt"), tmp_path / "rows.txt")["HOTA"]
    assert max(losses.values()) < TABLE["noise"]["each"], losses
    assert sum(losses.values()) / len(losses) < TABLE["noise"]["mean"], losses
