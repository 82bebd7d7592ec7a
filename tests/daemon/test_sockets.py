"""Who may connect, and what a careless or greedy peer costs."""

import socket
import time

import cv2
import msgpack
import numpy as np
import psutil
import pytest
import zmq

from harness.programs import refusal, succeed, wait_for
from tracker.client import Daemon, Refused, Tracks, follow
from tracker.protocol.messages import Message


@pytest.fixture
def yard(standing):
    return f'[cameras.yard]\nsource = "{standing}"\nloop = true\n'


def hears(daemon, seconds):
    try:
        return isinstance(next(follow(daemon, topics="tracks", timeout=seconds)), Tracks)
    except TimeoutError:
        return False


def test_only_listed_clients_get_in_and_one_that_is_struck_off_is_cut_off(run, yard, tmp_path):
    (tmp_path / "clients").mkdir()
    for name in ("server", "clients/friend", "stranger"):
        succeed("keygen", tmp_path / name)
    assert (tmp_path / "server.key_secret").stat().st_mode & 0o077 == 0
    assert "exists already" in refusal("keygen", tmp_path / "server")
    daemon = run(yard, publish='key = "server.key_secret"\nclients = "clients"')
    friend, stranger = (
        Daemon(daemon.endpoint, daemon.control, tmp_path / f"{name}.key_secret", tmp_path / "server.key", 1.5)
        for name in ("clients/friend", "stranger")
    )
    assert hears(friend, 40)
    assert wait_for(friend.status)["yard"]["camera"] == "yard"
    for outsider in (stranger, Daemon(daemon.endpoint, daemon.control, timeout=1)):
        assert not hears(outsider, 1)
        with pytest.raises(TimeoutError):
            outsider.status()
    stream = follow(friend, timeout=2)
    next(stream)
    (tmp_path / "clients/friend.key").unlink()
    daemon.reload(yard)
    with pytest.raises(TimeoutError):
        [next(stream) for _ in range(200)]


def test_a_subscriber_that_wants_only_the_latest_gets_it(run, yard, stack):
    daemon = run(yard)
    latest = stack.enter_context(zmq.Context.instance().socket(zmq.SUB))
    latest.conflate, latest.linger, latest.rcvtimeo = 1, 0, 40_000
    latest.subscribe("tracks/yard ")
    latest.connect(daemon.endpoint)
    first = Message.unpack(latest.recv()).body["sequence"]
    daemon.until("tracks/yard", lambda body: body["sequence"] > first + 10)
    assert Message.unpack(latest.recv()).body["sequence"] >= first + 10


def test_a_flood_of_filters_costs_bounded_memory(run, yard, stack):
    daemon = run(yard)
    daemon.tracked("yard")
    before, random = psutil.Process(daemon.process.pid).memory_info().rss, np.random.default_rng(0)
    greedy = stack.enter_context(zmq.Context.instance().socket(zmq.XSUB))
    greedy.linger = 0
    greedy.connect(daemon.endpoint)
    for _ in range(40):
        for _ in range(100):
            greedy.send(b"\1" + random.bytes(900))
        time.sleep(0.05)
    assert psutil.Process(daemon.process.pid).memory_info().rss - before < 100e6
    greedy.close()
    assert "too many topic filters" in daemon.log
    assert hears(Daemon(daemon.endpoint), 10)


def test_a_message_that_never_ends_costs_bounded_memory(run, yard):
    daemon = run(yard)
    daemon.tracked("yard")
    greeting = b"\xff" + bytes(8) + b"\x7f\3\0NULL".ljust(55, b"\0") + b"\4\x19\5READY\x0bSocket-Type\0\0\0\3SUB"
    with socket.create_connection(("127.0.0.1", int(daemon.endpoint.rpartition(":")[2])), 20) as greedy:
        greedy.sendall(greeting)
        heard = b""
        while b"Socket-Type" not in heard:  # anything sent before the handshake's end only breaks it
            heard += greedy.recv(999) or pytest.fail("cut off")
        with pytest.raises(ConnectionError):
            [greedy.sendall((b"\1\xc8" + bytes(200)) * 5000) for _ in range(1500)]
    wait_for(lambda: "too much memory" in daemon.log)
    assert hears(Daemon(daemon.endpoint), 10)


def test_the_control_socket_gives_status_and_snapshots_and_follows_and_drops(run, yard):
    daemon = run(yard)
    (track,) = daemon.tracked("yard")["tracks"]
    client = Daemon(daemon.endpoint, daemon.control)
    daemon.state("yard", "live")
    assert client.status()["yard"]["state"] == "live"
    assert cv2.imdecode(np.frombuffer(client.snapshot("yard"), np.uint8), 1).shape == (360, 640, 3)
    assert client.ask("snapshot", camera="yard").keys() == {"jpeg", "size", "tracks"}
    window = client.follow("yard", [440, 25, 75, 65])
    client.drop("yard", track["id"])
    daemon.until("tracks/yard", lambda body: [each["id"] for each in body["tracks"]] == [window])
    for _ in range(20):
        (followed,) = daemon.until("tracks/yard")["tracks"]
    assert followed["box"] == pytest.approx([440, 25, 75, 65], abs=15)
    for wrong, cause in [
        (lambda: client.drop("yard", 99), "no track 99"),
        (lambda: client.snapshot("roof"), "no camera 'roof'"),
        (lambda: client.follow("yard", [9000, 0, 10, 10]), "lie in the 640x360"),
        (lambda: client.follow("yard", [float("nan"), 0, 10, 10]), "not a valid request"),
        (lambda: client.ask("reboot"), "not a valid request"),
    ]:
        with pytest.raises(Refused, match=cause):
            wrong()


def test_a_web_page_cannot_post_a_command_to_the_control_socket(run, yard):
    daemon = run(yard)
    (track,) = daemon.tracked("yard")["tracks"]
    command = msgpack.packb({"command": "drop", "camera": "yard", "track": track["id"]})
    with socket.create_connection(("127.0.0.1", int(daemon.control.rpartition(":")[2]))) as browser:
        # In ZeroMQ's oldest protocol, the P of POST is the length of a first frame.
        browser.sendall(b"PNST / HTTP/1.1\r\n".ljust(81) + bytes([len(command) + 1, 0]) + command)
        time.sleep(1)
    now = time.time()
    assert daemon.until("tracks/yard", lambda body: body["time"] > now)["tracks"][0]["id"] == track["id"]
