"""Starting, stopping, reloading, and keeping cameras apart."""

import json
import os
import signal
import socket
import time
import urllib.error
import urllib.request

import cv2
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from codebook.detection.model import Model
from harness.programs import free_port, houghtrack, refusal, succeed, wait_for
from harness.videos import PASSING, STANDING, encode, film


def cameras(video, *names, extra=""):
    return "".join(f'[cameras.{name}]\nsource = "{video}"\nloop = true\n{extra}\n' for name in names)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_every_process_cleanly(run, how):
    daemon = run(cameras("demo:", "a", "b"))
    daemon.tracked("b")
    workers = daemon.workers()
    assert daemon.stop(how) == 0
    assert not psutil.wait_procs(workers, 5)[1] or all(
        each.status() == "zombie" for each in workers if each.is_running()
    )
    assert "Traceback" not in daemon.log


def test_cameras_do_not_outlive_a_killed_daemon(run, standing):
    daemon = run(cameras(standing, "a"))
    daemon.tracked("a")
    (worker,) = daemon.workers()
    daemon.stop(signal.SIGKILL)
    assert wait_for(lambda: not worker.is_running() or worker.status() == "zombie", 5)


def test_a_file_plays_once_at_its_own_pace_and_gives_what_track_gives(run, passing):
    daemon = run(f'[cameras.a]\nsource = "{passing}"')
    daemon.state("a", "ended")
    assert daemon.process.wait(10) == 0
    bodies = daemon.bodies("tracks/a")
    assert bodies[-1]["frame"] == 40
    assert (bodies[-1]["time"] - bodies[0]["time"]) / (40 - bodies[0]["frame"]) == pytest.approx(0.1, rel=0.2)
    x, y, w, h = map(float, succeed("track", passing).splitlines()[-1].split(",")[2:6])
    assert bodies[-1]["tracks"][0]["box"] == pytest.approx(
        [x - 1, y - 1, w, h], abs=0.11 if bodies[-1]["sequence"] == 40 else 5
    )


@pytest.mark.parametrize(("how", "cause"), [(signal.SIGSEGV, "crashed"), (signal.SIGSTOP, "hung")])
def test_a_camera_that_crashes_or_hangs_is_restarted_and_disturbs_no_other(run, standing, how, cause):
    daemon = run(cameras(standing, "a", "b"))
    first, other = daemon.tracked("a"), daemon.tracked("b")
    min(daemon.workers(), key=lambda worker: worker.pid).send_signal(how)
    assert cause in daemon.state("a", "lost")["cause"]
    assert daemon.tracked("a")["run"] != first["run"]
    since = [body for body in daemon.bodies("tracks/b") if body["sequence"] >= other["sequence"]]
    assert [body["sequence"] for body in since] == list(range(other["sequence"], other["sequence"] + len(since)))
    assert {(body["run"], body["tracks"][0]["id"]) for body in since} == {(other["run"], other["tracks"][0]["id"])}


def test_opening_a_source_again_and_again_leaks_nothing(run, tmp_path):
    daemon = run(cameras(encode(tmp_path / "short.mp4", film(STANDING), 500), "a"))
    sizes = []
    for frame in (400, 2400):
        daemon.until("tracks/a", lambda body, frame=frame: body["frame"] > frame)
        (worker,) = daemon.workers()
        sizes.append((worker.num_fds(), worker.memory_info().rss >> 20))
    assert sizes[1][0] <= sizes[0][0] + 1
    assert sizes[1][1] < sizes[0][1] + 25


def test_a_reload_leaves_untouched_cameras_alone_and_a_bad_config_is_refused(run, standing):
    daemon = run(cameras(standing, "kept", "changed", "removed"))
    kept, changed = daemon.tracked("kept"), daemon.tracked("changed")
    daemon.reload(cameras(standing, "kept", extra="lop = true"))
    wait_for(lambda: "refused" in daemon.log)
    assert "did you mean 'loop'" in daemon.log
    assert len(daemon.workers()) == 3
    daemon.reload(cameras(standing, "kept", "added") + cameras(standing, "changed", extra="rate = 5"))
    daemon.tracked("added")
    assert daemon.tracked("changed")["run"] != changed["run"]
    now = daemon.tracked("kept")
    assert (now["run"], now["tracks"][0]["id"]) == (kept["run"], kept["tracks"][0]["id"])
    assert len(daemon.workers()) == 3


def test_systemd_hears_of_readiness_progress_reloads_and_stopping(run, standing, tmp_path, stack):
    listener = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    listener.bind(path := f"\0houghtrack-{free_port()}")
    listener.settimeout(40)
    daemon = run(cameras(standing, "a"), env={"NOTIFY_SOCKET": "@" + path[1:], "JOURNAL_STREAM": "1:1"})

    def hear(start):
        return next(text for text in iter(lambda: listener.recv(999).decode(), "") if text.startswith(start))

    hear("READY=1")
    hear("WATCHDOG=1\nSTATUS=1 of 1 cameras live")
    daemon.process.send_signal(signal.SIGHUP)
    assert int(hear("RELOADING=1\nMONOTONIC_USEC=").split("=")[-1]) / 1e6 == pytest.approx(time.monotonic(), abs=5)
    hear("READY=1")
    daemon.stop()
    hear("STOPPING=1")
    assert "<6>a: live" in daemon.log


def test_health_and_metrics_tell_a_live_camera_from_a_lost_one(run, standing):
    port = free_port()
    web = f'[web]\nbind = "127.0.0.1:{port}"\n'
    daemon = run(web + cameras(standing, "a") + cameras(f"rtsp://127.0.0.1:{free_port()}/", "b"))
    daemon.state("b", "lost")
    daemon.until("status/a", lambda body: body["tracks"])
    with pytest.raises(urllib.error.HTTPError) as unwell:
        urllib.request.urlopen(f"http://127.0.0.1:{port}/health")
    assert unwell.value.code == 503
    assert json.load(unwell.value)["cameras"]["a"] == "ok"
    families = text_string_to_metric_families(
        urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
    )
    samples = {(sample.name, sample.labels["camera"]): sample.value for family in families for sample in family.samples}
    assert (samples["houghtrack_live", "a"], samples["houghtrack_live", "b"], samples["houghtrack_tracks", "a"]) == (
        1,
        0,
        1,
    )
    daemon.reload(web + cameras(standing, "a"))
    wait_for(lambda: "reloaded" in daemon.log)
    assert json.load(urllib.request.urlopen(f"http://127.0.0.1:{port}/health"))["ok"]


@pytest.mark.parametrize("table", ['[publish]\nbind = "tcp://{}"', '[publish]\nbind = "ipc://s"\n[web]\nbind = "{}"'])
def test_a_port_in_use_is_named(tmp_path, table):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        where = f"127.0.0.1:{taken.getsockname()[1]}"
        (tmp_path / "config.toml").write_text(table.format(where) + '\n[cameras.a]\nsource = "demo:"')
        assert f"{where}: Address already in use" in refusal("run", cwd=tmp_path)


def test_an_ipc_path_never_replaces_a_file(tmp_path):
    (tmp_path / "config.toml").write_text(
        text := '[publish]\nbind = "ipc://config.toml"\n[cameras.a]\nsource = "demo:"'
    )
    assert "already in use" in refusal("run", cwd=tmp_path)
    assert (tmp_path / "config.toml").read_text() == text


def test_listen_prints_what_is_published(run, standing):
    daemon = run(cameras(standing, "door", "door2"))
    daemon.tracked("door2")
    assert "person 1 [" in succeed("listen", daemon.endpoint, "--topic", "tracks", "--count", 4)
    lines = succeed("listen", daemon.endpoint, "--topic", "tracks/door", "--count", 6, "--json").splitlines()
    assert {json.loads(line)["topic"] for line in lines} == {"tracks/door"}
    assert "not an endpoint" in refusal("listen", "5555")


def test_no_process_with_threads_forks_and_the_publisher_loads_no_tracker(run, standing):
    daemon = run(cameras(standing, "a"))
    daemon.tracked("a")
    (worker,), supervisor = daemon.workers(), psutil.Process(daemon.process.pid)
    assert (worker.parent().num_threads(), worker.parent().parent()) == (1, supervisor)
    assert not any("llvmlite" in each.path for each in supervisor.memory_maps())


def test_a_killed_fork_server_disturbs_no_camera_and_is_replaced(run, standing):
    daemon = run(cameras(standing, "a"))
    first, (worker,) = daemon.tracked("a"), daemon.workers()
    worker.parent().kill()
    assert daemon.until("tracks/a", lambda body: body["sequence"] > first["sequence"] + 10)["run"] == first["run"]
    worker.kill()
    daemon.until("tracks/a", lambda body: body["run"] != first["run"] and body["tracks"])


def test_a_pause_of_the_whole_daemon_kills_nothing(run, standing):
    daemon = run(cameras(standing, "a"))
    first = daemon.tracked("a")
    os.killpg(daemon.process.pid, signal.SIGSTOP)
    time.sleep(12)
    daemon.process.send_signal(signal.SIGCONT)  # the supervisor wakes first, and hears nothing for a moment
    time.sleep(0.3)
    os.killpg(daemon.process.pid, signal.SIGCONT)
    status = daemon.until("status/a", lambda body: body["time"] > first["time"] + 15)
    assert (status["run"], status["restarts"]) == (first["run"], 0)


def test_reloads_with_a_replaced_model_keep_no_old_one(run, standing, tmp_path):
    model, sizes = tmp_path / "m.npz", []
    Model.load().save(model)
    daemon = run(text := cameras(standing, "a", extra='model = "m.npz"'))
    for _ in range(9):
        last = daemon.tracked("a")["run"]
        sizes.append(sum(each.memory_info().rss for each in daemon.workers()[0].parents()[:2]) / 1e6)
        os.utime(model)
        daemon.reload(text)
        daemon.until("tracks/a", lambda body, last=last: body["run"] != last)
    assert min(sizes[-2:]) < max(sizes[1:3]) + 10


def test_a_second_daemon_is_refused_the_same_state_folder(run, standing, tmp_path):
    daemon = run(camera := cameras(standing, "a", extra="events = true"))
    daemon.until("events/a")
    (tmp_path / "other.toml").write_text(f'publish.bind = "tcp://127.0.0.1:{free_port()}"\n{camera}')
    assert "another houghtrack is using this state folder" in refusal("run", tmp_path / "other.toml")


def test_an_empty_image_is_skipped_and_named_and_the_folder_plays_once(run, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for n, image in enumerate(film(PASSING)):
        (folder / f"{n}.jpg").write_bytes(b"" if n == 30 else cv2.imencode(".jpg", image)[1])
    daemon = run(f'[cameras.a]\nsource = "{folder}"\nlines.gate.points = [[0.5, 0], [0.5, 1]]')
    assert daemon.state("a", "ended")["counts"]["lines"]["gate"] == {"forward": 1, "backward": 0}
    assert (daemon.process.wait(10), "30.jpg: is empty" in daemon.log) == (0, True)
    result = houghtrack("track", folder)
    assert (result.returncode, result.stdout.count("\n") > 30, "30.jpg: is empty" in result.stderr) == (0, True, True)
