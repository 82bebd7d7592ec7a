import json
import subprocess

import jinja2
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from harness.programs import free_port, listening, program, wait_for


@pytest.fixture
def broker(tmp_path, stack):
    """Returns its port, and a function that starts it and gives the latest payload of each topic."""
    port, latest = free_port(), {}
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "box", "Zq9secret"], check=True)
    (tmp_path / "broker.conf").write_text(f"listener {port} 127.0.0.1\npassword_file {tmp_path}/users\nuser root\n")

    def start():
        process = subprocess.Popen([program("mosquitto"), "-c", tmp_path / "broker.conf"], stderr=subprocess.DEVNULL)
        stack.callback(process.wait)
        stack.callback(process.kill)
        wait_for(lambda: listening(port))
        client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set("box", "Zq9secret")
        client.on_message = lambda _client, _data, message: latest.update(
            {message.topic: message.payload.decode("latin-1")}
        )
        client.connect("127.0.0.1", port)
        client.subscribe("#")
        client.loop_start()
        stack.callback(client.disconnect)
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
    latest = start()
    topics = "image/houghtrack-box-yard/alert", "sensor/houghtrack-box-yard/line-gate-forward-person"
    image, sensor = (
        json.loads(wait_for(lambda each=each: latest.get(f"homeassistant/{each}/config"))) for each in topics
    )
    assert wait_for(lambda: latest.get(image["image_topic"])).startswith("\xff\xd8")  # a bare JPEG, its default
    assert not image.keys() & {"content_type", "image_encoding", "url_topic"}
    assert "person crossed gate" in json.loads(wait_for(lambda: latest.get("houghtrack/box/yard/alert")))["text"]
    template = jinja2.Template(sensor["value_template"], undefined=jinja2.StrictUndefined)
    wait_for(lambda: int(template.render(value_json=json.loads(latest[sensor["state_topic"]]))) >= 1)
    daemon.reload(camera)
    wait_for(lambda: latest[image["image_topic"]] == "")
