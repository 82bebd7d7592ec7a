"""Cameras on this machine."""

import base64
import hashlib
import json
import os
import socket
import subprocess
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.programs import free_port, listening, program, wait_for


class RtspServer:
    """mediamtx, with ffmpeg as each camera."""

    def __init__(self, folder, password=None, **more):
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
        self._config.write_text(json.dumps(settings | {"authInternalUsers": users, "paths": {"all_others": {}}} | more))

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

    def play(self, video, name="cam", loop=True, options=(), transport="tcp"):
        source = ["-re", "-stream_loop", "-1" if loop else "0", "-i", video]
        return self._launch(
            program("ffmpeg"),
            *source,
            "-c",
            "copy",
            *options,
            "-rtsp_transport",
            transport,
            "-f",
            "rtsp",
            self.url(name),
        )

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()


def silent_server():
    """Accepts connections, and never says a word."""
    return closing(socket.create_server(("127.0.0.1", 0)))


class Webhook(ThreadingHTTPServer):
    """Takes what Apprise posts to a json:// URL, while it is `up`."""

    def __init__(self):
        self.posts, self.up = [], True  # each with the time at which it came
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, up = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), outer.up
                if up:
                    outer.posts.append((time.time(), body))
                self.send_response(200 if up else 500)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/Zq9token"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
