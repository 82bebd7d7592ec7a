"""From one box in a video to COCO labels, and `track` with lessons."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from codebook.imaging.boxes import iou
from codebook.labels.dataset import load
from codebook.labels.reading import read_dataset
from harness.videos import encode
from tests import carts
from tests.learning.scenes import POSTER, lesson, square
from tracker.cli.main import houghtrack
from tracker.learning import lessons

IMAGES, BOXES = zip(*carts.rolling(), strict=True)


def command(*arguments):
    return CliRunner().invoke(houghtrack, list(map(str, arguments)))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("videos") / "cart.mp4", IMAGES)


@pytest.mark.parametrize("way", ["box", "lessons"])
def test_one_box_gives_a_label_in_each_later_frame(video, tmp_path, way):
    lessons.save(tmp_path / "lessons", [lesson(BOXES[4], "cart", IMAGES[4]), lesson(POSTER, "cart")])
    box = ["--start", 5, "--box", ",".join(map(str, BOXES[4] + (1, 1, 0, 0)))]
    given = box if way == "box" else ["--lessons", tmp_path / "lessons"]
    result = command("label", video, "--class", "cart", *given, "-o", tmp_path / "out")
    assert "26 model-labelled boxes of cart from 1 given, in frames 5 to 30" in result.output
    entries = read_dataset(tmp_path / "out").entries
    assert min(iou(load(entry, ["cart"]).boxes[0], BOXES[entry.id - 1]) for entry in entries) > 0.7
    assert "Model-labelled" in json.loads((tmp_path / "out/labels.json").read_text())["info"]["description"]
    assert "exists already" in str(command("label", video, "--class", "cart", *given, "-o", tmp_path / "out").exception)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([], "either --box or --lessons"),
        (["--box", "1,1,50,50", "--start", 31], "ends before frame 31"),
        (["--box", "nan,1,50,50"], "must lie in"),
        (["--lessons", "absent"], "No such file"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(video, tmp_path, given, cause):
    assert cause in str(command("label", video, "--class", "cart", *given, "-o", tmp_path / "out").exception)
    assert list(tmp_path.iterdir()) == []


def test_track_takes_a_cameras_lessons_from_its_config_or_a_file_and_never_overwrites_them(tmp_path):
    video, path = encode(tmp_path / "square.mp4", [square()] * 10), tmp_path / "state/yard.lessons.npz"
    (config := tmp_path / "config.toml").write_text('[cameras.yard]\nsource = "demo:"')
    rows = np.loadtxt(command("track", video, "--config", config).stdout.splitlines(), delimiter=",")
    assert iou(rows[-1, 2:6], POSTER) > 0.5
    path.parent.mkdir()
    lessons.save(path, [lesson(POSTER, None)])
    for given in (["--config", config], ["--lessons", path]):
        result = command("track", video, *given)
        assert (result.exit_code, result.stdout) == (0, "")
        assert "would be overwritten" in str(command("track", video, *given, "--mot", path).exception)
