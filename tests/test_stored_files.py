"""Damaged files are refused, and files of every released format still open."""

import json
import shutil
from contextlib import closing

import numpy as np
import onnx
import pytest

import houghtrack
from codebook import archive
from codebook.detection.model import PACKAGED, Model
from codebook.detection.shared import FOLDER
from codebook.errors import InputError
from codebook.files import replacing
from harness import mutations
from harness.programs import ROOT, succeed
from harness.videos import STANDING
from tracker.daemon import scene_store
from tracker.events.log import EventLog
from tracker.events.places import Line, Places

CODEBOOK = "votes", "box_votes", "biases", "examples"
STORED = ROOT / "tests/stored"  # written by the release that brought each version in; never write them again


@pytest.mark.parametrize("kind", ["config", "scene", "model"])
def test_a_damaged_file_works_or_is_refused(tmp_path, kind):
    worked, _ = mutations.try_many(kind, 200, tmp_path)
    assert 0 < worked < 200


def test_version_1_of_each_format_opens_whole(tmp_path):
    (found,) = houghtrack.detect(Model.load(STORED / "model-1.npz"), STANDING.render(0))
    assert found.box == pytest.approx(STANDING.truth(0)[0], abs=10)
    scene = scene_store.load(STORED / "scene-1.npz")
    assert (scene.priors["person"].heights[3, 4], scene.edges[1, 2]) == (12.5, 0.75)
    with closing(EventLog(shutil.copyfile(STORED / "events-1.sqlite", tmp_path / "e"), 1e12, 10)) as log:
        assert [(event["sequence"], event["line"]) for event in log.after("yard", 0, 9)] == [(1, "gate"), (2, "gate")]
        assert log.totals == {("yard", "cross", "gate", "forward"): 2}
        gate = Places({"gate": Line(points=((0, 0), (1, 1)))})
        assert log.counts("yard", gate, "person") == log.counts("yard", gate)
        log.add(log.after("yard", 0, 1)[0])
        assert [event["sequence"] for event in log.commit()] == [3]
        assert len(log.after("yard", 0, 9)) == 3
    assert succeed("report", shutil.copyfile(STORED / "events-1.sqlite", tmp_path / "1.sqlite")).endswith(",2,0\n")


@pytest.mark.parametrize(
    ("size", "octaves", "traits"),
    [([27, 72], 1, ("height", "walking", True, 0.3)), ([36, 70], 0.5, ("area", "driving", False, 0.75))],
)
def test_a_version_1_model_gets_the_traits_that_its_shape_and_octaves_stood_for(tmp_path, size, octaves, traits):
    arrays = {name: array for name, array in np.load(STORED / "model-1.npz").items() if name not in CODEBOOK}
    subject = {"name": "thing", "size": size, "octaves": octaves, "finest": 1}
    header = json.dumps({"format": "houghtrack model", "version": 1, "subject": subject}).encode()
    np.savez(tmp_path / "1.npz", **arrays | {"header": np.frombuffer(header, np.uint8)})
    Model.load(tmp_path / "1.npz").save(tmp_path / "2.npz")
    found = Model.load(tmp_path / "2.npz").object_class
    assert (found.measure, found.motion, found.whole_body, found.exemplar_weight) == traits


def test_a_model_reads_no_other_file(tmp_path, monkeypatch):
    arrays = dict(np.load(STORED / "model-1.npz"))
    graph = onnx.load_from_string(arrays["descriptor"].tobytes())
    onnx.save(graph, tmp_path / "graph.onnx", save_as_external_data=True, location="weights.bin")
    np.savez(tmp_path / "m.npz", **arrays | {"descriptor": np.fromfile(tmp_path / "graph.onnx", np.uint8)})
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="may read no other file"):
        Model.load("m.npz")


def test_a_model_from_a_newer_release_says_so(tmp_path):
    archive.write(tmp_path / "m", archive.Header("houghtrack model", 3), {})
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
    assert (len(PACKAGED), sum(path.stat().st_size for path in FOLDER.rglob("*.npz")) < 20e6) == (4, True)


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    def fail():
        with replacing(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    (path := tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
