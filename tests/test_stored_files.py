"""Damaged files are refused, and files of every released format still open."""

import shutil
from contextlib import closing

import numpy as np
import pytest

import houghtrack
from codebook import archive
from codebook.errors import InputError
from codebook.files import replacing
from codebook.model import PACKAGED, Model
from tests import mutations
from tests.support import ROOT, STANDING
from tracker.daemon.memory import recall
from tracker.events.log import EventLog

STORED = ROOT / "tests/stored"  # written by the release that brought each version in; never write them again


@pytest.mark.parametrize("kind", ["config", "scene", "model"])
def test_a_damaged_file_works_or_is_refused(tmp_path, kind):
    worked, _ = mutations.try_many(kind, 200, tmp_path)
    assert 0 < worked < 200


def test_version_1_of_each_format_opens_whole(tmp_path):
    (found,) = houghtrack.detect(Model.load(STORED / "model-1.npz"), STANDING.render(0))
    assert found.box == pytest.approx(STANDING.truth(0)[0], abs=10)
    scenes, view = recall(STORED / "scene-1.npz")
    assert (scenes["person"].heights[3, 4], view.edges[1, 2]) == (12.5, 0.75)
    with closing(EventLog(shutil.copyfile(STORED / "events-1.sqlite", tmp_path / "e"), 1e12, 10)) as log:
        assert [(event["sequence"], event["line"]) for event in log.after("yard", 0, 9)] == [(1, "gate"), (2, "gate")]
        assert log.totals == {("yard", "cross", "gate", "forward"): 2}


def test_a_model_from_a_newer_release_says_so(tmp_path):
    archive.write(tmp_path / "m", archive.Header("houghtrack model", 2), {})
    with pytest.raises(InputError, match="needs a newer houghtrack"):
        Model.load(tmp_path / "m")


def test_loading_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.savez(tmp_path / "m.npz", **dict(np.load(STORED / "model-1.npz")) | {"votes": np.array([Trap()])})
    with pytest.raises(InputError, match="damaged"):
        Model.load(tmp_path / "m.npz")
    assert not (tmp_path / "ran").exists()


def test_packaged_models_are_small():
    assert {path.stem: path.stat().st_size < 5e6 for path in PACKAGED.glob("*.npz")} == {
        "person": True,
        "vehicle": True,
    }


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    def fail():
        with replacing(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    (path := tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
