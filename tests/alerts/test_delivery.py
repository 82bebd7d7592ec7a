"""Alerts from a real daemon to a real web hook."""

import base64
import json
import signal
import time
from contextlib import closing
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from harness.programs import free_port, houghtrack, refusal, succeed, wait_for
from harness.servers import Webhook
from harness.videos import STANDING, encode, film
from tests.events.support import read_only
from tracker.client import Daemon


@pytest.fixture
def hook(stack):
    return stack.enter_context(closing(Webhook()))


def config(source, url, rule='on = "cross"\ncooldown = 1000'):
    camera = f'[cameras.yard]\nsource = "{source}"\nloop = true\nlines.gate.points = [[0.5, 0], [0.5, 1]]\n'
    return f'{camera}[alerts.intruder]\ncamera = "yard"\nnotify = ["{url}"]\n{rule}\n'


def test_an_alert_brings_its_picture_at_once_and_keeps_a_clip_of_the_cameras_own_packets(
    run, rtsp, hook, passing, tmp_path
):
    server = rtsp().start()
    server.play(passing)
    daemon = run(config(server.url(), hook.url))
    crossing = daemon.until("events/yard", lambda body: body["type"] == "cross")
    ((_, post),) = wait_for(lambda: hook.posts)
    assert (post["title"], post["message"].partition(", at")[0]) == (
        "intruder",
        f"yard: person crossed gate {crossing['direction']}",
    )
    picture = cv2.imdecode(np.frombuffer(base64.b64decode(post["attachments"][0]["base64"]), np.uint8), 1)
    assert picture.shape == (360, 640, 3)
    (clip,) = wait_for(lambda: list((tmp_path / "state/alerts").glob("[0-9]*.mp4")))
    with av.open(clip) as copied, av.open(passing) as original:
        frames, originals = (
            [frame.to_ndarray().tobytes() for frame in each.decode(video=0)] for each in (copied, original)
        )
        assert 5 < copied.duration / av.time_base < 13
    assert set(frames) == set(originals)
    assert (daemon.stop(), len(hook.posts)) == (0, 1)
    stored = json.loads(clip.with_suffix(".json").read_text())
    assert (stored["event"]["track"], stored["owed"]) == (crossing["track"], [])
    assert (tmp_path / "state/alerts").stat().st_mode & 0o077 == 0


def test_a_dead_receiver_and_a_crash_lose_no_alert_and_no_token_gets_out(run, hook, stack, passing, tmp_path):
    hook.up, other = False, stack.enter_context(closing(Webhook()))
    daemon = run(config(passing, f'{hook.url}", "{other.url}', 'on = "cross"\ncooldown = 0\nclip = false'))
    assert (
        daemon.until("status/yard", lambda body: body.get("undelivered", 0) >= 2)["trouble"]
        == "alerts cannot be delivered"
    )
    wait_for(lambda: len(other.posts) >= 2)
    daemon.stop(signal.SIGKILL)
    hook.up, sent = True, [body["message"] for _, body in other.posts[:2]]
    daemon.start()
    wait_for(lambda: len(hook.posts) >= 2)
    assert [body["message"] for _, body in hook.posts[:2]] == sent
    assert all(body["attachments"] for _, body in hook.posts)
    daemon.until("status/yard", lambda body: body["state"] == "live" and not body["trouble"])
    stored = b"".join(path.read_bytes() for path in (tmp_path / "state/alerts").glob("[0-9]*.json"))
    assert "Zq9" not in f"{daemon.log} {daemon.heard} {stored} {Daemon(daemon.endpoint, daemon.control).ask('status')}"


def test_a_failed_disk_and_a_crash_lose_no_alert_and_repeat_none_that_was_taken(run, hook, stack, passing, tmp_path):
    hook.up, other, state = False, stack.enter_context(closing(Webhook())), tmp_path / "state"
    text = config(passing, f'{hook.url}", "{other.url}', 'on = "cross"\ncooldown = 1000\nclip = false')
    state.mkdir()
    with read_only(state):
        daemon = run(text)
        daemon.until("status/yard", lambda body: body.get("undelivered") and other.posts)
        daemon.until("status/yard")
        daemon.stop(signal.SIGKILL)
        hook.up = True
        daemon.write(text.replace("[[0.5, 0], [0.5, 1]]", "[[0, 0], [0.01, 0]]"))  # so that no other is raised
        daemon.start()
        assert wait_for(lambda: hook.posts)[0][1] == other.posts[0][1]
    (stored,) = wait_for(lambda: list(state.glob("alerts/[0-9]*.json")))
    assert (daemon.stop(), len(hook.posts), len(other.posts)) == (0, 1, 1)
    assert (json.loads(stored.read_text())["owed"], stored.with_suffix(".jpg").exists()) == ([], True)


@pytest.mark.parametrize("how", ["camera killed", "daemon killed", "daemon stopped"])
def test_an_alert_that_is_not_yet_due_outlasts_a_restart(run, hook, standing, tmp_path, how):
    zone = "zones.all.points = [[0, 0], [1, 0], [1, 1], [0, 1]]\n[alerts"
    text = config(standing, hook.url, 'on = "enter"\nafter = 5').replace("[alerts", zone)
    daemon, file = run(text), tmp_path / "state/yard.waiting.json"
    wait_for(file.exists)
    if how == "camera killed":
        daemon.workers()[0].kill()
        expected = "yard: person entered all, at"
    else:  # by the time that the visitor is due, nobody is watching, and then the camera shows nobody
        daemon.stop(signal.SIGKILL if how == "daemon killed" else signal.SIGTERM)
        empty = encode(tmp_path / "empty.mp4", film(replace(STANDING, walkers=())))
        daemon.write(text.replace(str(standing), str(empty)))
        time.sleep(5)
        daemon.start()
        expected = "yard: person entered all, and may have stayed"
    assert wait_for(lambda: hook.posts)[0][1]["message"].startswith(expected)
    assert (daemon.stop(), len(hook.posts), file.exists()) == (0, 1, False)


def test_a_trouble_is_timed_from_before_a_restart(run, hook, tmp_path):
    text = config(f"rtsp://127.0.0.1:{free_port()}/cam", hook.url, 'on = "trouble"\nafter = 3600')
    daemon, file = run(text), tmp_path / "state/waiting.json"
    wait_for(file.exists)
    daemon.stop(signal.SIGKILL)
    waiting = json.loads(file.read_text())
    waiting["entries"][0]["since"] -= 3600
    file.write_text(json.dumps(waiting))
    daemon.start()
    assert wait_for(lambda: hook.posts)[0][1]["message"].startswith("yard: lost")
    assert (daemon.stop(), len(hook.posts), file.exists()) == (0, 1, False)


def test_a_reload_adds_an_alert_and_a_lost_camera_raises_it_without_storing_a_picture(
    run, rtsp, hook, standing, tmp_path
):
    server = rtsp().start()
    player = server.play(standing)
    text = config(server.url(), hook.url, 'on = "trouble"\nafter = 1')
    daemon = run(text.partition("[alerts")[0])
    before = daemon.state("yard", "live")
    daemon.reload(text)
    wait_for(lambda: "reloaded" in daemon.log)
    player.kill()
    assert wait_for(lambda: hook.posts)[0][1]["message"].startswith(("yard: lost", "yard: stalled"))
    assert daemon.until("status/yard")["run"] == before["run"]
    assert daemon.stop() == 0
    assert [path.suffix for path in (tmp_path / "state/alerts").iterdir()] == [".json"]


def test_one_command_sends_a_test_and_mistakes_are_named_without_the_token(hook, tmp_path):
    path = tmp_path / "c.toml"
    (tmp_path / "urls").write_bytes(f"\ufeff# the office\r\n{hook.url} \r\n\r\n".encode())
    path.write_text(config("demo:", hook.url).replace(f'notify = ["{hook.url}"]', 'notify_file = "urls"'))
    assert "receiver 1 took it" in succeed("test-alert", "intruder", path)
    assert "this is a test" in hook.posts[0][1]["message"]
    hook.up = False
    failed = houghtrack("test-alert", "intruder", path)
    assert (failed.returncode, "Zq9" in failed.stdout + failed.stderr) == (1, False)
    path.write_text(config("demo:", "nonesuch://Zq9token"))
    assert refusal("check", path).endswith("[alerts.intruder]: receiver 1 is not a URL that Apprise can send to\n")
