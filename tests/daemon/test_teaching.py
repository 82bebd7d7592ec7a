"""Teaching a running daemon through its control socket."""

import time

import pytest

from codebook.imaging.picture import Picture
from harness.programs import wait_for
from harness.videos import encode
from houghtrack.client import Daemon, Refused
from tests.learning.scenes import CART, POSTER, classes_at, square
from tests.test_docs import blocks
from tracker.config.loading import parse
from tracker.config.planning import Models, make_plans
from tracker.daemon.checking import lesson_fault
from tracker.daemon.lesson_keeper import LessonKeeper, Seen
from tracker.protocol.requests import Teach

NAME = "c/../<art> #+"


def test_lessons_hold_at_once_for_one_camera_and_after_a_restart_until_they_are_undone(run, tmp_path, capsys):
    video = encode(tmp_path / "square.mp4", [square()] * 20)
    cameras = "".join(
        f'[cameras.{name}]\nsource = "{video}"\nloop = true\nevents = true\n' for name in ("other", "yard")
    )
    daemon = run(cameras)
    client = Daemon(daemon.endpoint, daemon.control)

    def tracks(camera, test=lambda _: True):
        now = time.time()
        return daemon.until(f"tracks/{camera}", lambda body: body["time"] > now and test(body["tracks"]))["tracks"]

    tracks("yard", lambda found: classes_at(POSTER, found))
    nothing = client.teach("yard", POSTER, None)
    assert not any(tracks("yard") for _ in range(5))
    cart = client.teach("yard", CART, NAME)
    tracks("yard", lambda found: classes_at(CART, found) == [NAME])
    assert [track["class"] for track in tracks("other")] == ["person"]
    status = daemon.until("status/yard", lambda body: body["lessons"] == 2)
    assert (list(status["counts_by_class"]), status["restarts"]) == (["person", NAME], 0)
    for fields, cause in (
        ({"box": CART.tolist()}, "missing required field `class`"),
        ({"box": [0, 0, 1, 1], "class": None}, "pixels across"),
        ({"box": CART.tolist(), "class": None, "held": "gone"}, "no longer holds"),
    ):
        with pytest.raises(Refused, match=cause):
            client.ask("teach", camera="yard", **fields)

    assert daemon.stop() == 0
    daemon.write(f'{cameras}[cameras.yard.zones.bay]\npoints = [[0, 0], [1, 0], [1, 1]]\nclasses = ["{NAME}"]\n')
    daemon.start()
    tracks("yard", lambda found: classes_at(CART, found) == [NAME])
    later = [body for body in daemon.bodies("tracks/yard") if body["run"] != status["run"]]
    assert not any(classes_at(POSTER, body["tracks"]) for body in later)
    assert [(each["id"], each["class"]) for each in client.lessons("yard")] == [(nothing, None), (cart, NAME)]
    with pytest.raises(Refused, match="the config names the class"):
        client.undo("yard", cart)
    daemon.reload(cameras)
    wait_for(lambda: "0 of 2 cameras start afresh" in daemon.log)
    client.undo("yard", cart)
    assert tracks("yard") == []
    client.undo("yard", nothing)
    tracks("yard", lambda found: classes_at(POSTER, found))
    with pytest.raises(Refused, match="has no lesson"):
        client.undo("yard", nothing)
    (example,) = blocks("docs/teaching.md", "python")
    exec(example.replace("tcp://127.0.0.1:5556", daemon.control).replace("demo", "other"))
    assert "'box': [420.0, 110.0, 40.0, 120.0]" in capsys.readouterr().out


@pytest.mark.parametrize(("blocked", "cause"), [("state/yard.lessons.npz", "move that file away"), ("state", "exists")])
def test_a_lesson_that_cannot_be_saved_is_refused_and_no_file_is_overwritten(person, tmp_path, blocked, cause):
    (path := tmp_path / blocked).parent.mkdir(exist_ok=True)
    path.write_text("not lessons")
    plan = make_plans(parse('[cameras.yard]\nsource = "demo:"'), Models())["yard"]
    keeper = LessonKeeper(plan, [person])
    keeper.take(7, Teach("yard", tuple(POSTER), None), Seen(Picture.from_bgr(square()), []))
    (answer,) = wait_for(lambda: list(keeper.finished(tracker=None, time=0)))
    assert cause in answer.body["error"]
    assert (keeper.lessons, path.read_text()) == ([], "not lessons")
    assert bool(keeper.warning) == bool(lesson_fault(plan.lesson_file)) == (path == plan.lesson_file)
