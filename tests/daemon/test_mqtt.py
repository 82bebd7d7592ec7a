import json
import signal
import subprocess
import threading

import jinja2
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from harness.programs import free_port, houghtrack, listening, program, succeed, wait_for


@pytest.fixture
def broker(tmp_path, stack):
    """Returns its port, and a function that starts it and gives the latest payload of each topic."""
    port, latest = free_port(), {}
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "box", "Zq9secret"], check=True)
    (tmp_path / "broker.conf").write_text(f"listener {port} 127.0.0.1\npassword_file {tmp_path}/users\nuser root\n")

    def start(heard=None):
        process = subprocess.Popen([program("mosquitto"), "-c", tmp_path / "broker.conf"], stderr=subprocess.DEVNULL)
        stack.callback(process.wait)
        stack.callback(process.kill)
        wait_for(lambda: listening(port))
        client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set("box", "Zq9secret")

        def note(_client, _data, message):
            latest[message.topic] = message.payload.decode("latin-1")
            if heard is not None:
                heard.append(message)

        subscribed = threading.Event()
        client.on_message, client.on_subscribe = note, lambda *_: subscribed.set()
        client.connect("127.0.0.1", port)
        client.subscribe("#")
        client.loop_start()
        stack.callback(client.disconnect)
        wait_for(subscribed.is_set)
        return latest

    return port, start


def available(sensor, latest):
    """As Home Assistant works it out."""
    assert sensor["availability_mode"] == "all"
    for each in sensor["availability"]:
        payload = latest.get(each["topic"])
        if payload and "value_template" in each:
            payload = jinja2.Template(each["value_template"]).render(value_json=json.loads(payload))
        if payload != "online":
            return False
    return True


def config(port, video, password="Zq9secret", line="gate"):
    mqtt = f'[mqtt]\nhost = "127.0.0.1"\nport = {port}\nnode = "box"\nuser = "box"\npassword = "{password}"\n'
    return f'{mqtt}[cameras.yard]\nsource = "{video}"\nloop = true\nlines.{line}.points = [[0.5, 0], [0.5, 1]]\n'


def test_a_broker_that_comes_late_gets_discovery_state_and_events(run, broker, passing):
    port, start = broker
    daemon = run(config(port, passing))
    daemon.until("events/yard", lambda body: body["type"] == "cross")
    latest, topic = start(), "homeassistant/sensor/houghtrack-box-yard/line-gate-forward/config"
    sensor = json.loads(wait_for(lambda: latest.get(topic)))
    wait_for(lambda: available(sensor, latest))
    template = jinja2.Template(sensor["value_template"], undefined=jinja2.StrictUndefined)
    wait_for(lambda: int(template.render(value_json=json.loads(latest[sensor["state_topic"]]))) >= 1)
    assert json.loads(wait_for(lambda: latest.get("houghtrack/box/yard/event")))["camera"] == "yard"
    daemon.reload(config(port, passing, line="door"))
    wait_for(lambda: latest[topic] == "" and latest.get(topic.replace("gate", "door")))
    daemon.process.kill()
    wait_for(lambda: latest["houghtrack/box/online"] == "offline")


def test_a_lost_cameras_zone_is_unavailable_and_not_empty(run, broker, rtsp, standing):
    (port, start), server = broker, rtsp().start()
    latest, player = start(), server.play(standing)
    run(config(port, server.url()) + "zones.all.points = [[0, 0], [1, 0], [1, 1], [0, 1]]")
    topics = (f"homeassistant/sensor/houghtrack-box-yard/{key}/config" for key in ("zone-all", "state"))
    zone, state = (json.loads(wait_for(lambda topic=topic: latest.get(topic))) for topic in topics)
    wait_for(lambda: available(zone, latest))
    player.kill()
    wait_for(lambda: not available(zone, latest))
    assert available(state, latest)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_alerts_wait_for_an_absent_broker_through_a_restart(run, broker, passing, tmp_path, how):
    (port, start), heard = broker, []
    text = config(port, passing) + '[alerts.a]\ncamera = "yard"\non = "cross"\ncooldown = 0\nclip = false'
    daemon = run(text)
    daemon.until("status/yard", lambda body: body.get("undelivered", 0) >= 2)
    daemon.stop(how)
    stored = sorted(tmp_path.glob("state/alerts/[0-9]*.json"))
    start(heard)
    daemon.write(text.replace("[[0.5, 0], [0.5, 1]]", "[[0, 0], [0.01, 0]]"))  # so that no other is raised
    daemon.start()
    wait_for(lambda: not any(json.loads(path.read_text())["owed"] for path in stored))
    assert daemon.stop() == 0
    wait_for(lambda: heard[-1].payload == b"offline")
    assert [json.loads(each.payload)["id"] for each in heard if each.topic.endswith("/alert")] == [
        path.stem for path in stored
    ]
    pictures = [each.payload for each in heard if each.topic.endswith("/picture")]
    assert pictures[-1] == stored[-1].with_suffix(".jpg").read_bytes()


def test_a_test_alert_reaches_the_broker_or_says_that_it_did_not(broker, tmp_path):
    (port, start), path, rule = broker, tmp_path / "c.toml", '[alerts.a]\ncamera = "yard"\non = "cross"'
    latest = start()
    path.write_text(config(port, "demo:") + rule)
    assert succeed("test-alert", "a", path) == "mqtt: the broker took it\n"
    assert json.loads(wait_for(lambda: latest.get("houghtrack/box/yard/alert")))["text"] == "this is a test"
    assert latest.keys() == {"houghtrack/box/yard/alert", "houghtrack/box/yard/picture"}
    path.write_text(config(port, "demo:", "Zq9wrong") + rule)
    failed = houghtrack("test-alert", "a", path)
    assert (failed.returncode, failed.stdout + failed.stderr) == (
        1,
        "mqtt: the broker cannot be reached, or refused it\n",
    )


def test_a_refused_login_is_logged_without_the_password(run, broker, passing):
    port, start = broker
    start()
    daemon = run(config(port, passing, "Zq9wrong"))
    wait_for(lambda: "mqtt: the broker refused" in daemon.log)
    daemon.tracked("yard")
    assert daemon.stop() == 0
    assert "Zq9" not in daemon.log


def test_an_alerts_picture_and_the_counts_by_class_reach_a_home_assistant_that_comes_late(run, broker, passing):
    port, start = broker
    camera = config(port, passing) + 'model = ["person", "vehicle"]\n'
    daemon = run(camera + '[alerts.a]\ncamera = "yard"\non = "cross"\ncooldown = 1000')
    daemon.until("events/yard", lambda body: body["type"] == "cross")
    daemon.until("status/yard")
    daemon.process.send_signal(signal.SIGSTOP)  # an alert is not retained, so it must not beat the subscriber there
    latest = start()
    daemon.process.send_signal(signal.SIGCONT)
    topics = "image/houghtrack-box-yard/alert", "sensor/houghtrack-box-yard/line-gate-forward-person"
    image, sensor = (
        json.loads(wait_for(lambda each=each: latest.get(f"homeassistant/{each}/config"))) for each in topics
    )
    assert wait_for(lambda: latest.get(image["image_topic"])).startswith("\xff\xd8")  # a bare JPEG, its default
    assert not image.keys() & {"content_type", "image_encoding", "url_topic"}
    assert "person crossed gate" in json.loads(wait_for(lambda: latest.get("houghtrack/box/yard/alert")))["text"]
    template = jinja2.Template(sensor["value_template"], undefined=jinja2.StrictUndefined)
    wait_for(lambda: int(template.render(value_json=json.loads(latest[sensor["state_topic"]]))) >= 1)
    state = json.loads(latest[sensor["state_topic"]])
    for older in ({"counts": None, "counts_by_class": None}, {"counts": {"lines": {}}}, {"counts_by_class": {}}):
        assert template.render(value_json=state | older) == "None"  # as before a new line or class is in the state
    daemon.reload(camera)
    wait_for(lambda: latest[image["image_topic"]] == "")
