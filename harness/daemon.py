"""A daemon in a process of its own."""

import os
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import zmq

from harness.programs import HOUGHTRACK, free_port
from tracker.protocol.messages import Message


class Running:
    """A daemon, and a subscriber to all that it publishes."""

    def __init__(self, folder, cameras, publish="", command=(HOUGHTRACK,), env=None):
        self.endpoint, self.control = (f"tcp://127.0.0.1:{free_port()}" for _ in range(2))
        self.config, self._log = folder / "config.toml", folder / "daemon.log"
        self._head = f'[publish]\nbind = "{self.endpoint}"\n{publish}\n[control]\nbind = "{self.control}"\n'
        self._command, self._env = (
            command,
            os.environ | {"STATE_DIRECTORY": str(folder / "state"), "RUNTIME_DIRECTORY": str(folder)} | (env or {}),
        )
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
        """The cameras' processes, oldest first. All the daemon's others are its own children."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                ours = os.getsid(process.pid) == self.process.pid not in (process.pid, process.ppid())
                if ours and process.status() != "zombie":
                    found.append(process)
        return found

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
