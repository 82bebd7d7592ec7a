"""Events and each camera's state on an MQTT broker, described so that Home Assistant finds them."""

import json
import logging
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion

from tracker.alerts.store import Alert
from tracker.config.plan import Plan
from tracker.config.schema import Mqtt
from tracker.events.places import Places

log = logging.getLogger(__name__)
MAX_QUEUED = 10_000  # events that wait for a broker that is away
PATIENCE = 5.0  # seconds to connect, and to acknowledge an alert


def slug(text: str) -> str:
    """In the characters that Home Assistant allows in an id. Different names stay different."""
    return re.sub(r"[^a-zA-Z0-9]", lambda found: f"_{ord(found[0]):x}_", text)


class Sensor(NamedTuple):
    key: str
    name: str
    value: str  # where it is in the state
    state_class: str | None
    known_if: str | None  # a condition on the state; otherwise its value is unknown, which is not the same as 0


def sensors(places: Places, classes: list[str]) -> Iterator[Sensor]:
    live = "value_json.state == 'live'"
    yield Sensor("state", "State", "state", None, None)
    yield Sensor("tracks", "Tracks", "tracks", "measurement", live)
    for name in places.zones:
        counting = f"{live} and value_json.view in (none, 'frozen') and '{name}' in value_json.occupancy"
        yield Sensor(f"zone-{slug(name)}", f"{name} occupancy", f"occupancy['{name}']", "measurement", counting)
    for name in places.lines:
        for way in ("forward", "backward"):
            key, title, value = f"line-{slug(name)}-{way}", f"{name} {way}", f"lines['{name}'].{way}"
            logged = f"value_json.counts and '{name}' in value_json.counts.lines"
            yield Sensor(key, title, f"counts.{value}", "total_increasing", logged)
            for each in classes if len(classes) > 1 else ():
                quoted = json.dumps(each, ensure_ascii=False)
                own, is_known = (
                    f"counts_by_class[{quoted}].{value}",
                    f"{logged} and {quoted} in value_json.counts_by_class",
                )
                yield Sensor(f"{key}-{slug(each)}", f"{title} {each}", own, "total_increasing", is_known)


def _device(camera: str, identifier: str) -> dict[str, Any]:
    return {"identifiers": [identifier], "name": camera, "model": "houghtrack"}


def _node(settings: Mqtt) -> str:
    return settings.node or re.sub(r"[^a-zA-Z0-9_-]", "_", socket.gethostname())


def _start(client: Client, settings: Mqtt, password: str | None) -> None:
    client.username_pw_set(settings.user, password)
    if settings.tls:
        client.tls_set()
    client.connect_async(settings.host, settings.port or (8883 if settings.tls else 1883), 30)
    client.loop_start()


def _alert_text(alert: Alert) -> str:
    return json.dumps({key: getattr(alert, key) for key in ("id", "rule", "camera", "time", "text", "event")})


def _is_acknowledged(sent: MQTTMessageInfo) -> bool:
    with suppress(RuntimeError, ValueError):  # the connection has just broken, or the queue is full
        sent.wait_for_publish(PATIENCE)
        return sent.is_published()
    return False


def send_test(settings: Mqtt, password: str | None, alert: Alert, jpeg: bytes | None) -> bool:
    """Whether it was taken. A running daemon keeps its connection, and nothing is retained."""
    client, is_connected = Client(CallbackAPIVersion.VERSION2), threading.Event()
    client.on_connect = lambda *_: is_connected.set()
    _start(client, settings, password)
    topic, is_taken = f"houghtrack/{_node(settings)}/{alert.camera}", False
    if is_connected.wait(PATIENCE) and client.is_connected():
        if jpeg:
            client.publish(f"{topic}/picture", jpeg)
        is_taken = _is_acknowledged(client.publish(f"{topic}/alert", _alert_text(alert), 1))
    client.disconnect()
    return is_taken


class Bridge:
    """The client has a thread of its own, so a slow or absent broker holds nothing up."""

    title, fingerprint = "mqtt: the broker", "mqtt"  # as a receiver of alerts

    def __init__(self, settings: Mqtt, password: str | None) -> None:
        self._discovery = settings.discovery
        self._node = _node(settings)
        self._online = f"houghtrack/{self._node}/online"
        self._descriptions: dict[str, str] = {}
        self._states: dict[str, str | bytes] = {}  # each camera's, and its latest picture
        self._pictured: list[str] = []  # cameras
        self._lock, self._is_connected = threading.Lock(), threading.Event()
        self._offered: dict[str, MQTTMessageInfo] = {}  # by its id, the latest alert
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"houghtrack-{self._node}")
        client.will_set(self._online, "offline", 1, retain=True)
        client.max_queued_messages_set(MAX_QUEUED)
        client.reconnect_delay_set(1, 10)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._connected(reason)
        client.on_disconnect = lambda *_: self._is_connected.clear()
        client.on_connect_fail = lambda *_: log.warning("mqtt: the broker cannot be reached, or its certificate is bad")
        _start(client, settings, password)

    def _connected(self, reason: Any) -> None:
        if reason.is_failure:
            log.warning("mqtt: the broker refused the connection: %s", reason)
            return
        log.info("mqtt: connected")
        for topic, text in (self._descriptions | self._states | {self._online: "online"}).items():
            self._client.publish(topic, text, retain=True)
        self._is_connected.set()

    def describe(self, cameras: dict[str, Plan]) -> None:
        """Announce these cameras' sensors, and withdraw any others that were announced."""
        descriptions = {}
        pictured = [camera for camera, plan in cameras.items() if any(rule.picture for rule in plan.alerts.values())]
        for camera, plan in cameras.items() if self._discovery else ():
            device = f"houghtrack-{self._node}-{slug(camera)}"
            for sensor in sensors(plan.places, list(plan.tunings)):
                topic = f"homeassistant/sensor/{device}/{sensor.key}/config"
                descriptions[topic] = json.dumps(self._description(camera, device, sensor))
            if camera in pictured:
                image = {
                    "name": "Latest alert",
                    "unique_id": f"{device}-alert",
                    "image_topic": self._topic(camera, "picture"),
                }
                descriptions[f"homeassistant/image/{device}/alert/config"] = json.dumps(
                    image | {"device": _device(camera, device)}
                )
        kept = {self._topic(each, "state") for each in cameras} | {self._topic(each, "picture") for each in pictured}
        with self._lock:
            states = {topic: payload for topic, payload in self._states.items() if topic in kept}
            gone = dict.fromkeys((self._descriptions | self._states).keys() - descriptions.keys() - states.keys(), "")
            self._descriptions, self._states, self._pictured = descriptions, states, pictured
        for topic, text in (gone | descriptions).items():
            self._client.publish(topic, text, retain=True)

    def _description(self, camera: str, device: str, sensor: Sensor) -> dict[str, Any]:
        state, availability = self._topic(camera, "state"), [{"topic": self._online}]
        value = f"value_json.{sensor.value}"
        if sensor.known_if:  # Home Assistant reads the value of an unavailable sensor too, and would log an error
            value += f" if {sensor.known_if} else none"
            availability.append(
                {"topic": state, "value_template": f"{{{{ 'online' if {sensor.known_if} else 'offline' }}}}"}
            )
        return {
            "name": sensor.name,
            "unique_id": f"{device}-{sensor.key}",
            "state_topic": state,
            "value_template": f"{{{{ {value} }}}}",
            "availability": availability,
            "availability_mode": "all",
            "device": _device(camera, device),
        } | ({"state_class": sensor.state_class} if sensor.state_class else {})

    def status(self, body: dict[str, Any]) -> None:
        keys = "state", "view", "trouble", "tracks", "occupancy", "counts", "counts_by_class"
        self._retain(self._topic(body["camera"], "state"), json.dumps({key: body.get(key) for key in keys}))

    def event(self, body: dict[str, Any]) -> None:
        self._client.publish(self._topic(body["camera"], "event"), json.dumps(body), 1)

    def offer(self, alert: Alert, jpeg: bytes | None, insist: bool) -> bool:
        """On the outbox's thread. The client itself repeats what is not acknowledged, so a retry only waits again."""
        if not self._is_connected.wait(PATIENCE):
            return False
        if alert.id not in self._offered or self._offered[alert.id].rc:
            if jpeg and alert.camera in self._pictured:
                self._retain(self._topic(alert.camera, "picture"), jpeg)
            self._offered = {alert.id: self._client.publish(self._topic(alert.camera, "alert"), _alert_text(alert), 1)}
        return _is_acknowledged(self._offered[alert.id])

    def _retain(self, topic: str, payload: str | bytes) -> None:
        with self._lock:
            if self._states.get(topic) != payload:
                self._states = self._states | {topic: payload}
                self._client.publish(topic, payload, retain=True)

    def _topic(self, camera: str, leaf: str) -> str:
        return f"houghtrack/{self._node}/{camera}/{leaf}"

    def close(self) -> None:
        with suppress(RuntimeError, ValueError):  # not connected
            self._client.publish(self._online, "offline", 1, retain=True).wait_for_publish(1)
        self._client.disconnect()
