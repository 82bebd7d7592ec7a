import logging

import pytest

from codebook.errors import InputError
from harness.programs import ROOT
from tracker.config.loading import load, parse
from tracker.config.planning import Models, make_plans
from tracker.core.tuning import Tuning
from tracker.daemon.systemd import Journal
from tracker.video import address

CAMERA = '[cameras.yard]\nsource = "demo:"\n'
SQUARE = "[[0, 0], [1, 0], [1, 1], [0, 1]]"


def test_the_defaults_reach_no_further_than_this_machine():
    config = parse(CAMERA)
    assert (config.publish.bind, config.control, config.web, config.mqtt) == ("tcp://127.0.0.1:5555", None, None, None)
    assert make_plans(load(ROOT / "config.toml"), Models())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no camera"),
        ("[cameras.yard]\nsorce = 'x'", r"\[cameras.yard\]: unknown key 'sorce'; did you mean 'source'"),
        ("[camera.yard]\nsource = 'x'", "did you mean 'cameras'"),
        ("[cameras.yard]\nsource = rtsp://x", "not valid TOML.*line 2"),
        ("[cameras.'a b']\nsource = 'x'", "the name 'a b'"),
        ("[cameras.'../a']\nsource = 'x'", "the name '../a'"),
        (CAMERA + "rate = 0", ">= 1.0.*rate"),
        (CAMERA + "rate = nan", "rate"),
        (CAMERA + "sensitivity = 2", "<= 1.0.*sensitivity"),
        (CAMERA + "min_size = 0.5\nclasses.person.max_size = 0.4", r"classes.person\].*more than min_size"),
        (CAMERA + "classes.cow.hold = 1", "classes names 'cow'"),
        (CAMERA + "classes.person.hld = 1", "did you mean 'hold'"),
        (CAMERA + "rotate = 45", "45.*rotate"),
        (CAMERA + "aspect = 'wide'", 'such as "16:9"'),
        (CAMERA + "ca_file = 'a'\ncertificate = 'b'", "only one of"),
        (f"cameras.a.source = 'rtsp://admin:{'x' * 122}@127.0.0.1/'", "128 bytes.*limit of 127"),
        (CAMERA + "loop = 'yes'", "bool.*loop"),
        (CAMERA + "lines.gate.points = [[0.4, 0], [200, 1]]", r"lines.gate\].*<= 1.0"),
        (CAMERA + "lines.gate.points = [[0.4, 0], [0.4, 0]]", "two different points"),
        (CAMERA + "zones.z.points = [[0, 0], [0.5, 0.5], [1, 1]]", "not all in a line"),
        (CAMERA + f"zones.z = {{points = {SQUARE}, classes = ['cow']}}", "class 'cow'"),
        (CAMERA + f"ground = {{points = {SQUARE}, metres = [[0, 0], [1, 1], [1, 0], [0, 1]]}}", "same order"),
        (CAMERA + "model = 'cow'", "no such model"),
        (CAMERA + "password_env = 'HOUGHTRACK_UNSET'", "not set"),
        (CAMERA + "[publish]\nbind = 'tcp://0.0.0.0:5555'", "reached from the network"),
        (CAMERA + "[publish]\nbind = 'tcp://*:5555'\nkey = 'k'", "go together"),
        (CAMERA + "[publish]\nbind = '5555'", "must look like"),
        (CAMERA + "[publish]\nopen = true\n[control]\nbind = 'tcp://*:5556'", r"\[control\].*network"),
        (CAMERA + "[web]\nbind = '0.0.0.0:80'", "needs a password"),
        ("".join(f"cameras.c{n}.source = 'demo:'\n" for n in range(257)), "limit of 256"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        make_plans(parse(text), Models())


def test_a_class_takes_the_cameras_tuning_except_for_its_own_keys():
    config = parse(CAMERA + "model = ['person', 'vehicle']\nhold = 2\nmin_size = 0.1\nclasses.vehicle.hold = 60")
    tunings = make_plans(config, Models())["yard"].tunings
    assert tunings == {"person": Tuning(hold=2, min_size=0.1), "vehicle": Tuning(hold=60, min_size=0.1)}


def test_a_file_saved_by_windows_reads_the_same(tmp_path):
    path = tmp_path / "c.toml"
    path.write_bytes(CAMERA.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(path).cameras == parse(CAMERA).cameras
    path.write_bytes(CAMERA.encode("utf-16"))
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(path)


def test_a_source_on_the_command_line_does_not_get_the_files_password():
    config = parse(CAMERA + "user = 'u'\npassword = 'p'\nrate = 5", source="rtsp://127.0.0.1/other")
    assert (config.address("yard").target, config.cameras["yard"].rate) == ("rtsp://127.0.0.1/other", 5)


def test_a_password_is_found_among_systemds_credentials(tmp_path, monkeypatch):
    (tmp_path / "yard").write_text("a b\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    config = parse("[cameras.yard]\nsource = 'rtsp://admin@127.0.0.1/'\npassword_file = 'yard'")
    assert config.address("yard").target == "rtsp://admin:a%20b@127.0.0.1/"


@pytest.mark.parametrize(
    ("text", "kind", "target"),
    [
        ("0", "device", "/dev/video0"),
        ("/dev/v4l/by-id/usb-cam", "device", "/dev/v4l/by-id/usb-cam"),
        ("RTSP://cam.test:554/a@b", "rtsp", "rtsp://cam.test:554/a@b"),
        ("rtsp://u:p@ss@cam.test/a", "rtsp", "rtsp://u:p%40ss@cam.test/a"),
        ("http://[::1]:80/mjpg", "http", "http://[::1]:80/mjpg"),
    ],
)
def test_sources_are_told_apart(text, kind, target):
    assert (address.parse(text).kind, address.parse(text).target) == (kind, target)


def test_the_log_does_not_repeat_itself(capsys):
    journal = Journal()
    for text in ["a: lost", "a: live"] * 50 + ["b: lost"]:
        journal.emit(logging.makeLogRecord({"msg": text}))
    lines = capsys.readouterr().err.splitlines()
    assert (len(lines), lines[-1][-7:]) == (7, "b: lost")
