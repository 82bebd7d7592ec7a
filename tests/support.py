"""Real parts for the tests: videos, daemons and servers. Everything listens on loopback."""

import base64
import hashlib
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import av
import numpy as np
import psutil
import pytest
import zmq

from tracker.client.messages import Message
from tracker.video.stage import Stage, Walker

ROOT = Path(__file__).parent.parent
HOUGHTRACK = str(Path(sys.executable).with_name("houghtrack"))
RED, BLUE, YELLOW = (45, 45, 170), (150, 90, 30), (40, 170, 200)
PASSING = Stage((Walker(((0, 0.2, 0.8), (4, 0.8, 0.8)), 0.4, RED),), 4)
STANDING = Stage((Walker(((0, 0.3, 0.8), (1e6, 0.3, 0.8)), 0.4, RED),), 4)


def program(name):
    """Tests that need a program are skipped without it, except where all must run."""
    found = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(f"{name} is not installed")
    return found


def free_port():
    """Below the ports that the system hands out, and apart from those of other test processes."""
    base = 20000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 12)
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := base + random.SystemRandom().randrange(1000)))
            return port


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def houghtrack(*arguments, **options):
    return subprocess.run([HOUGHTRACK, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)


def succeed(*arguments, **options):
    result = houghtrack(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(*arguments, **options):
    """The one line with which a command fails."""
    result = houghtrack(*arguments, **options)
    assert result.returncode != 0
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def film(stage, rate=10):
    return (stage.render(n / rate) for n in range(round(stage.seconds * rate)))


def encode(path, images, rate=10, codec="libx264", pixels="yuv420p", rotation=0, **options):
    quick = {"preset": "ultrafast", "g": "10", "x265-params": "log-level=none"} if codec.startswith("libx") else {}
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(codec, rate, quick | options, pix_fmt=pixels, bit_rate=3_000_000)
        if rotation:
            stream.set_display_rotation(rotation)
        for image in images:
            if not stream.codec_context.is_open:
                stream.height, stream.width = image.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")))
        container.mux(stream.encode())
    return path


class Running:
    """A daemon, and a subscriber to all that it publishes."""

    def __init__(self, folder, cameras, publish="", command=(HOUGHTRACK,), env=None):
        self.endpoint, self.control = (f"tcp://127.0.0.1:{free_port()}" for _ in range(2))
        self.config, self._log = folder / "config.toml", folder / "daemon.log"
        self._head = f'[publish]\nbind = "{self.endpoint}"\n{publish}\n[control]\nbind = "{self.control}"\n'
        self._command, self._env = command, os.environ | {"STATE_DIRECTORY": str(folder / "state")} | (env or {})
        self.write(cameras)
        self.socket = zmq.Context.instance().socket(zmq.SUB)
        self.socket.linger, self.socket.reconnect_ivl, self.socket.rcvhwm = 0, 10, 0
        self.socket.subscribe("")
        self.socket.connect(self.endpoint)
        self.heard = []
        self.start()

    def start(self):
        with self._log.open("a") as log:
            arguments = [*self._command, "run", self.config]
            options = {"cwd": self.config.parent, "env": self._env, "start_new_session": True}
            self.process = subprocess.Popen(arguments, stdout=log, stderr=log, **options)

    def write(self, cameras):
        self.config.write_text(self._head + cameras)

    def reload(self, cameras):
        self.write(cameras)
        self.process.send_signal(signal.SIGHUP)

    @property
    def log(self):
        return self._log.read_text()

    def workers(self):
        return [child for child in psutil.Process(self.process.pid).children() if child.status() != "zombie"]

    def next(self):
        """None if nothing comes soon."""
        if self.socket.poll(200):
            return Message.unpack(self.socket.recv())
        assert self.process.poll() is None, self.log
        return None

    def until(self, topic, test=lambda _: True, seconds=40):
        """The body of the next message on a topic that passes the test."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if message := self.next():
                self.heard.append(message)
                if message.topic == topic and test(message.body):
                    return message.body
        raise AssertionError(f"nothing fitting on {topic}\n{self.heard[-3:]}\n{self.log}")

    def state(self, camera, state):
        return self.until(f"status/{camera}", lambda body: body["state"] == state)

    def tracked(self, camera):
        return self.until(f"tracks/{camera}", lambda body: body["tracks"])

    def bodies(self, topic):
        return [message.body for message in self.heard if message.topic == topic]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(20)

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.socket.close()


class RtspServer:
    """mediamtx, with ffmpeg as each camera."""

    def __init__(self, folder, password=None):
        self.port, self._config, self._processes = free_port(), folder / "mediamtx.yml", []
        reader = {"user": "any"}
        if password:
            reader = {
                "user": "admin",
                "pass": "sha256:" + base64.b64encode(hashlib.sha256(password.encode()).digest()).decode(),
            }
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            reader | {"permissions": [{"action": "read"}]},
        ]
        settings = {"rtspAddress": f"127.0.0.1:{self.port}", "rtspTransports": ["tcp"], "readTimeout": "60s"}
        settings |= dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
        self._config.write_text(json.dumps(settings | {"authInternalUsers": users, "paths": {"all_others": {}}}))

    def url(self, name="cam", login=""):
        return f"rtsp://{login}127.0.0.1:{self.port}/{name}"

    def _launch(self, *arguments):
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        self._processes.append(
            subprocess.Popen(arguments, cwd=self._config.parent, env=os.environ | {"MTX_MOQ": "no"}, **quiet)
        )
        return self._processes[-1]

    def start(self):
        self._launch(program("mediamtx"), self._config)
        wait_for(lambda: listening(self.port))
        return self

    def play(self, video, name="cam", loop=True, options=()):
        source = ["-re", "-stream_loop", "-1" if loop else "0", "-i", video]
        return self._launch(
            program("ffmpeg"), *source, "-c", "copy", *options, "-rtsp_transport", "tcp", "-f", "rtsp", self.url(name)
        )

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()


def silent_server():
    """Accepts connections, and never says a word."""
    return closing(socket.create_server(("127.0.0.1", 0)))
