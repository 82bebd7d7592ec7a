"""The daemon against a real RTSP server, and the ways that cameras fail."""

import base64
import http.server
import signal
import subprocess
import threading
import time
from dataclasses import replace
from urllib.parse import quote

import av
import cv2
import numpy as np
import pytest

from codebook.imaging.boxes import iou
from harness.programs import HOUGHTRACK, free_port, houghtrack, program, wait_for
from harness.servers import silent_server
from harness.videos import PASSING, STANDING, encode, film

AWKWARD = "Zq9 m@rk#er/?%x"  # mediamtx takes no colon, so that has a test of its own


def camera(url, extra=""):
    return f'[cameras.yard]\nsource = "{url}"\n{extra}\n'


def test_tracks_go_from_a_real_server_to_a_real_socket(run, rtsp, standing):
    server = rtsp().start()
    server.play(standing)
    daemon = run(camera(server.url()))
    body = daemon.tracked("yard")
    assert (body["version"], body["camera"], body["size"]) == (1, "yard", [640, 360])
    assert abs(body["time"] - time.time()) < 5
    (track,) = body["tracks"]
    assert (track["class"], track["state"]) == ("person", "seen")
    assert iou(np.array(track["box"]), STANDING.truth(0)[0]) > 0.65
    assert daemon.until("tracks/yard")["sequence"] == body["sequence"] + 1
    assert daemon.stop() == 0


def test_a_silent_camera_with_an_open_socket_is_noticed_and_taken_up_again(run, rtsp, standing):
    server = rtsp().start()
    player = server.play(standing)
    daemon = run(camera(server.url()))
    before = daemon.tracked("yard")
    player.send_signal(signal.SIGSTOP)
    daemon.state("yard", "stalled")
    assert "did not answer" in daemon.state("yard", "lost")["cause"]
    player.kill()
    server.play(standing)
    after = daemon.tracked("yard")
    assert after["run"] == before["run"]
    assert after["sequence"] > before["sequence"]


def test_a_camera_whose_sound_alone_goes_on_is_lost(run, rtsp, standing, tmp_path):
    mixed = tmp_path / "mixed.mkv"
    inputs = ["-stream_loop", "1", "-i", standing, "-f", "lavfi", "-i", "sine=d=60"]
    subprocess.run([program("ffmpeg"), "-v", "error", *inputs, "-c:v", "copy", "-c:a", "aac", mixed], check=True)
    server = rtsp().start()
    daemon = run(camera(server.url(), "timeout = 2"))
    daemon.state("yard", "lost")
    player = server.play(mixed, loop=False, options=["-max_interleave_delta", "100000"])
    daemon.tracked("yard")
    daemon.state("yard", "lost")
    assert player.poll() is None


def test_a_daemon_that_starts_before_its_camera_and_outlives_it_resumes(run, rtsp, standing):
    server = rtsp()
    daemon = run(camera(server.url()))
    assert "refused the connection" in daemon.state("yard", "lost")["cause"]
    for _ in range(2):
        server.start().play(standing)
        daemon.tracked("yard")
        server.close()
        daemon.state("yard", "lost")
        for _ in range(6):
            daemon.state("yard", "lost")
    assert daemon.log.count("refused the connection") <= 3
    assert daemon.bodies("status/yard")[-1]["restarts"] == 0


def test_a_slow_stream_has_no_standing_delay(run, rtsp, tmp_path):
    server = rtsp().start()
    daemon = run(camera(server.url()))
    daemon.state("yard", "lost")
    server.play(encode(tmp_path / "slow.mp4", film(STANDING, 5), 5, g="5"))
    bodies = [daemon.until("tracks/yard") for _ in range(12)]
    assert np.diff([body["frame"] for body in bodies[2:]]).max() == 1
    assert bodies[-1]["time"] - bodies[0]["time"] > 1.5  # a backlog from probing would come in a burst


@pytest.mark.parametrize("way", ["raw", "encoded", "key", "file", "env"])
def test_an_awkward_password_connects(rtsp, standing, tmp_path, way, monkeypatch):
    server = rtsp(AWKWARD).start()
    server.play(standing)
    (tmp_path / "secret").write_text(AWKWARD + "\n")
    monkeypatch.setenv("YARD", AWKWARD)
    login = {"raw": f"admin:{AWKWARD}@", "encoded": f"admin:{quote(AWKWARD, safe='')}@"}.get(way, "admin@")
    extra = {"key": f'password = "{AWKWARD}"', "file": 'password_file = "secret"', "env": 'password_env = "YARD"'}
    (tmp_path / "c.toml").write_text(camera(server.url(login=login), extra.get(way, "")))
    wait_for(lambda: houghtrack("check", tmp_path / "c.toml").stdout == "yard: ok, 640x360\n")


def test_a_password_with_a_colon_reaches_the_camera_whole():
    with silent_server() as server:
        server.settimeout(30)
        url = f"rtsp://admin:{AWKWARD}:1@127.0.0.1:{server.getsockname()[1]}/cam"
        with subprocess.Popen([HOUGHTRACK, "track", url]), server.accept()[0] as link:
            link.recv(4096)
            link.sendall(b'RTSP/1.0 401 Unauthorized\r\nCSeq: 1\r\nWWW-Authenticate: Basic realm="cam"\r\n\r\n')
            assert base64.b64encode(f"admin:{AWKWARD}:1".encode()) in link.recv(4096)


def test_a_password_is_in_no_output(run, rtsp, standing):
    server = rtsp("another").start()
    server.play(standing)
    login = f"admin:{AWKWARD}@"
    with silent_server() as silent:
        urls = {
            "refused": f"rtsp://{login}127.0.0.1:{free_port()}/cam?token=Zq9",
            "unauthorised": server.url(login=login),
            "slow": f"http://{login}127.0.0.1:{silent.getsockname()[1]}/cam",
        }
        daemon = run("".join(f'[cameras.{name}]\nsource = "{url}"\ntimeout = 3\n' for name, url in urls.items()))
        causes = {name: daemon.state(name, "lost")["cause"] for name in urls}
        results = [houghtrack("check", daemon.config)]
        mistyped = [f"rtps://{login}127.0.0.1/cam", f"rtsp:/{login}127.0.0.1/cam", f"{login}127.0.0.1/cam"]
        results += [houghtrack("track", url) for url in [*urls.values(), *mistyped]]
        results += [houghtrack("run", "--source", url) for url in mistyped] + [houghtrack("run", urls["refused"])]
    assert "refused the connection" in causes["refused"]
    assert "user name or password" in causes["unauthorised"]
    assert "did not answer" in causes["slow"]
    assert all(result.returncode == 1 for result in results)
    everything = daemon.log + str(daemon.heard) + "".join(result.stdout + result.stderr for result in results)
    assert "Zq9" not in everything
    assert "Traceback" not in everything


def test_boxes_and_zones_are_right_when_a_stream_changes_to_an_odd_size(run, rtsp, tmp_path):
    stages = [STANDING, replace(STANDING, size=(630, 474))]
    parts = [encode(tmp_path / f"{n}.h264", film(stage)).read_bytes() for n, stage in enumerate(stages)]
    (tmp_path / "both.h264").write_bytes(b"".join(parts))
    remux = ["-r", "10", "-i", tmp_path / "both.h264", "-c", "copy", tmp_path / "both.mkv"]
    subprocess.run([program("ffmpeg"), "-v", "error", *remux], check=True)
    server = rtsp().start()
    server.play(tmp_path / "both.mkv")
    daemon = run(camera(server.url(), "zones.here.points = [[0.2, 0.7], [0.4, 0.7], [0.4, 0.9], [0.2, 0.9]]"))
    for stage in [*stages, stages[0]]:
        for _ in range(15):
            body = daemon.until("tracks/yard", lambda body, stage=stage: body["size"] == list(stage.size))
        assert iou(np.array(body["tracks"][0]["box"]), stage.truth(0)[0]) > 0.6
        assert body["occupancy"] == {"here": 1}
    assert [event["type"] for event in daemon.bodies("events/yard")] == ["start", "enter"]


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_lost_and_damaged_frames_bring_no_crash_and_no_false_tracks(run, rtsp, tmp_path, codec):
    server = rtsp().start()
    whole = encode(tmp_path / "whole.ts", film(replace(STANDING, seconds=12)), codec=codec, bf="0")
    with av.open(whole) as source, av.open(tmp_path / "damaged.ts", "w") as damaged:
        stream = damaged.add_stream_from_template(source.streams.video[0])
        for n, packet in enumerate(source.demux()):
            if packet.size and n % 23 != 17:
                kept = av.Packet(bytes(packet)[: packet.size // 2] if n % 30 in (20, 25) else bytes(packet))
                kept.pts, kept.dts, kept.time_base, kept.stream = packet.pts, packet.dts, packet.time_base, stream
                damaged.mux(kept)
    server.play(tmp_path / "damaged.ts")
    daemon = run(camera(server.url()))
    daemon.tracked("yard")
    bodies = [daemon.until("tracks/yard") for _ in range(50)]
    assert len({track["id"] for body in bodies for track in body["tracks"]}) == 1
    assert len({body["run"] for body in bodies}) == 1


def test_a_covered_camera_is_reported(run, rtsp, tmp_path):
    server = rtsp().start()
    server.play(encode(tmp_path / "dark.mp4", (image // 40 for image in film(PASSING))))
    daemon = run(camera(server.url()))
    assert daemon.until("status/yard", lambda body: body["view"])["view"] == "covered"
    assert houghtrack("check", daemon.config).stdout == "yard: answers at 640x360, but seems covered\n"


def test_what_a_camera_learned_survives_a_restart_and_a_damaged_file_is_set_aside(run, rtsp, standing, tmp_path):
    from tracker.daemon.scene_store import load

    server = rtsp().start()
    server.play(standing)
    daemon, path, learned = run(camera(server.url())), tmp_path / "state/yard.scene.npz", []
    for count in (20, 3):
        first = daemon.tracked("yard")
        daemon.until("tracks/yard", lambda body, last=first["sequence"] + count: body["sequence"] >= last)
        assert daemon.stop() == 0
        learned.append(load(path).priors["person"].heights.sum())
        if count == 3:
            path.write_bytes(path.read_bytes()[:200])
        daemon.start()
        daemon.until("status/yard", lambda body, old=first["run"]: body["run"] != old)
    assert 1 < learned[0] < learned[1]
    assert "learned again" in daemon.state("yard", "live")["warning"]
    assert path.with_suffix(".unreadable").exists()


def test_mjpeg_over_http_is_timed_by_arrival(run, stack):
    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            start = time.monotonic()
            while (now := time.monotonic() - start) < 4:
                jpeg = cv2.imencode(".jpg", PASSING.render(now))[1].tobytes()
                self.wfile.write(
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
                )
                time.sleep(0.12)

    server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    daemon = run(camera(f"http://127.0.0.1:{server.server_port}/video"))
    body = daemon.until("tracks/yard", lambda body: body["tracks"] and body["tracks"][0]["box"][0] > 400)
    assert body["tracks"][0]["velocity"][0] == pytest.approx(96, rel=0.3)
