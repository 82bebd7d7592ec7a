"""However a camera's pictures travel, they count as its clean file does."""

import http.server
import os
import re
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest

from harness.programs import free_port, houghtrack, program, refusal
from harness.servers import silent_server
from harness.videos import PASSING, STANDING, encode, film

GATE = "lines.gate.points = [[0.5, 0], [0.5, 1]]"


def camera(url, extra=""):
    return f'[cameras.yard]\nsource = "{url}"\n{extra}\n'


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def serve(stack):
    def start(handler, certificate=None):
        server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        return f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"

    return start


def make_certificate(path, name, *options):
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", path.with_suffix(".key")]
    command = [program("openssl"), "req", "-x509", *key, "-out", path, "-subj", f"/CN={name}", *options]
    subprocess.run(command, check=True, capture_output=True)
    return path


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """A root; what it signed for this address and for another name; and what two cameras signed for themselves."""
    folder = tmp_path_factory.mktemp("certificates")
    root = make_certificate(folder / "root.pem", "root")
    signed = "-CA", root, "-CAkey", root.with_suffix(".key"), "-addext", "basicConstraints=CA:FALSE"
    make_certificate(folder / "signed.pem", "127.0.0.1", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    make_certificate(folder / "misnamed.pem", "elsewhere.test", *signed)
    for name in ("own", "stranger"):
        make_certificate(folder / f"{name}.pem", "IPC")
    return folder


def to_hls(video, folder, seconds):
    options = ["-c", "copy", "-hls_time", str(seconds), "-hls_list_size", "0", folder / "all.m3u8"]
    subprocess.run([program("ffmpeg"), "-v", "error", "-i", video, *options], check=True)


def test_a_url_that_serves_one_jpeg_is_polled_at_the_rate(run, serve):
    class Snapshot(Files):
        def do_GET(self):
            jpeg = cv2.imencode(".jpg", PASSING.render(time.monotonic() % 4))[1].tobytes()
            self.send_response(200)
            self.send_header("Content-Length", len(jpeg))
            self.end_headers()
            self.wfile.write(jpeg)

    daemon = run(camera(serve(Snapshot) + "/snapshot.cgi", f"rate = 5\n{GATE}"))
    daemon.until("tracks/yard", lambda body: body["sequence"] > 25)
    assert np.median(np.diff([body["time"] for body in daemon.bodies("tracks/yard")])) == pytest.approx(0.2, abs=0.05)
    assert {body["state"] for body in daemon.bodies("status/yard")} <= {"connecting", "live"}
    daemon.until("events/yard", lambda body: body.get("direction") == "forward")


def test_live_hls_with_long_segments_gives_every_frame(run, serve, tmp_path):
    class Live(Files):
        def do_GET(self):
            if not self.path.endswith("m3u8"):
                return super().do_GET()
            asked.append(time.monotonic())
            segments = range(min(3, 1 + int((asked[-1] - asked[0]) / 6)))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                b"#EXTM3U\n#EXT-X-TARGETDURATION:6\n" + b"".join(b"#EXTINF:6,\nall%d.ts\n" % n for n in segments)
            )

    asked = []
    to_hls(encode(tmp_path / "v.mp4", film(replace(STANDING, seconds=18), 25), 25, g="25"), tmp_path, 6)
    daemon = run(camera(serve(partial(Live, directory=tmp_path)) + "/live.m3u8"))
    status = daemon.until("status/yard", lambda body: body["frames"] > 445)
    assert (status["skipped"], status["analysed"]) == (0, pytest.approx(180, abs=3))
    assert {body["state"] for body in daemon.bodies("status/yard")} <= {"connecting", "live"}


def test_a_recording_behind_a_url_is_counted_once(run, serve, passing, tmp_path):
    to_hls(passing, tmp_path, 2)
    daemon = run(camera(serve(partial(Files, directory=tmp_path)) + "/all.m3u8", GATE))
    assert daemon.state("yard", "ended")["counts"]["lines"]["gate"]["forward"] == 1


def test_rtsp_that_is_held_up_catches_up_and_loses_no_frame(run, rtsp, tmp_path, stack):
    def carry(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                flowing.wait()
                sink.sendall(data)

    def relay():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", server.port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=carry, args=pair, daemon=True).start()

    server, flowing, listener = rtsp().start(), threading.Event(), stack.enter_context(silent_server())
    flowing.set()
    threading.Thread(target=relay, daemon=True).start()
    daemon = run(camera(f"rtsp://127.0.0.1:{listener.getsockname()[1]}/cam"))
    daemon.state("yard", "lost")
    server.play(encode(tmp_path / "v.mp4", film(replace(STANDING, seconds=12)), g="30"))
    daemon.tracked("yard")
    for _ in range(3):
        flowing.clear()
        time.sleep(1.5)
        flowing.set()
        time.sleep(0.7)
    now = time.time()
    daemon.until("tracks/yard", lambda body: body["time"] > now)
    assert set(np.diff([body["frame"] for body in daemon.bodies("tracks/yard")])) == {1}
    assert np.diff([body["time"] for body in daemon.bodies("tracks/yard")]).max() < 0.7
    assert not any(body["skipped"] or body["overloaded"] for body in daemon.bodies("status/yard"))


def test_a_camera_that_speaks_only_udp(run, rtsp, standing):
    port = free_port() // 2 * 2
    server = rtsp(rtspTransports=["udp"], rtpAddress=f"127.0.0.1:{port}", rtcpAddress=f"127.0.0.1:{port + 1}").start()
    server.play(standing, transport="udp")
    assert run(camera(server.url())).tracked("yard")["tracks"][0]["class"] == "person"


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps", "http", "https"])
def test_a_silent_server_is_said_to_be(scheme):
    with silent_server() as silent:
        assert "did not answer in time" in refusal("track", f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/cam")


@pytest.mark.parametrize(
    ("shown", "option", "trusted", "cause"),
    [
        ("own", None, None, 'not trusted .self.signed.*set certificate = "camera.pem"'),
        ("own", "--certificate", "own", None),
        ("stranger", "--certificate", "own", "not trusted"),
        ("signed", None, None, "not trusted"),
        ("signed", "SSL_CERT_FILE", "root", None),
        ("signed", "--ca-file", "root", None),
        ("misnamed", "--ca-file", "root", "not trusted .*mismatch"),
        ("misnamed", "--certificate", "misnamed", None),
    ],
)
@pytest.mark.parametrize("transport", ["rtsps", "hls"])
def test_a_certificate_is_checked(
    rtsp, serve, certificates, standing, tmp_path, transport, shown, option, trusted, cause
):
    certificate, trusted = certificates / f"{shown}.pem", certificates / f"{trusted}.pem"
    if transport == "rtsps":
        files = {"rtspServerCert": str(certificate), "rtspServerKey": str(certificate.with_suffix(".key"))}
        server = rtsp(rtspEncryption="optional", rtspsAddress=f"127.0.0.1:{(port := free_port())}", **files).start()
        server.play(standing)
        url = f"rtsps://127.0.0.1:{port}/cam"
    else:
        to_hls(standing, tmp_path, 2)
        url = serve(partial(Files, directory=tmp_path), certificate) + "/all.m3u8"
    options = [option, trusted] if option in ("--certificate", "--ca-file") else []
    env = os.environ | ({option: str(trusted)} if option == "SSL_CERT_FILE" else {})
    result = houghtrack("track", url, "--frames", 8, *options, env=env)
    if cause:
        assert re.search(cause, result.stderr)
    else:
        assert (result.returncode, result.stdout.count("\n") > 3) == (0, True), result.stderr


def test_a_segment_from_an_untrusted_server_is_not_read(serve, certificates, standing, tmp_path):
    class Noting(Files):
        def do_GET(self):
            asked.append(self.path)
            super().do_GET()

    asked, playlist = [], tmp_path / "all.m3u8"
    to_hls(standing, tmp_path, 2)
    other = serve(partial(Noting, directory=tmp_path), certificates / "stranger.pem")
    playlist.write_text(playlist.read_text().replace("\nall", f"\n{other}/all"))
    url = serve(partial(Files, directory=tmp_path), certificates / "signed.pem") + "/all.m3u8"
    refusal("track", url, "--ca-file", certificates / "root.pem")
    assert asked == []


def test_a_name_that_is_given_another_source_starts_with_no_old_scene(run, rtsp, standing, tmp_path):
    server = rtsp().start()
    server.play(standing)
    server.play(encode(tmp_path / "other.mp4", (np.roll(image, (70, 150), (0, 1)) for image in film(PASSING))), "other")
    daemon = run(camera(server.url()))
    first = daemon.tracked("yard")
    daemon.reload(camera(server.url("other")))
    status = daemon.until("status/yard", lambda body: body["run"] != first["run"] and body["frames"] > 80)
    assert ((tmp_path / "state/yard.scene.npz").exists(), status["trouble"]) == (True, None)
