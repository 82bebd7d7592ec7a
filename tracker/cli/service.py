"""The commands round the daemon."""

import json
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import click

from codebook.errors import InputError
from tracker.cli.shared import DEFAULT_CONFIG, PATH
from tracker.protocol.messages import DEFAULT_ENDPOINT

UNSHOWN = {"version", "camera", "run", "time", "sequence", "path", "trouble", "cpu", "counts_by_class"}


def show(topic: str, body: dict[str, Any]) -> str:
    """One line, for people."""
    if topic.startswith("tracks/") and "tracks" in body:
        tracks = (f"{t['class']} {t['id']} [{' '.join(f'{v:.0f}' for v in t['box'])}]" for t in body["tracks"])
        return f"{topic} frame {body['frame']}: {', '.join(tracks) or 'nothing'}"
    rest = {key: value for key, value in body.items() if value and key not in UNSHOWN}
    return f"{topic} " + " ".join(f"{key}={value}" for key, value in rest.items())


@click.command()
@click.argument("config", type=PATH, required=False)
@click.option("--source", help="Watch this alone: a URL, a video, a folder of images, /dev/video0 or demo:")
def run(config: Path | None, source: str | None) -> None:
    """Watch the cameras of CONFIG (default: config.toml) and publish their tracks."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the config is yet to be read
    with suppress(KeyboardInterrupt):
        from tracker.config.loading import load
        from tracker.daemon.supervisor import Supervisor
        from tracker.daemon.systemd import log_to_journal

        log_to_journal()
        daemon = Supervisor(lambda: load(config or (DEFAULT_CONFIG if source is None else None), source))
        if daemon.config.web:
            from tracker.web.server import serve  # those who do without it do not pay for it

            daemon.run(lambda: serve(daemon))
        else:
            daemon.run()


@click.command()
@click.argument("endpoint", default=DEFAULT_ENDPOINT)
@click.option("--topic", "topics", multiple=True, help="Such as tracks or status/yard. May be repeated.")
@click.option("--json", "as_json", is_flag=True, help="Print each whole message as a line of JSON.")
@click.option("--count", type=click.IntRange(1), help="Stop after so many messages.")
@click.option("--timeout", type=click.FloatRange(0, 1e6), help="Fail after so many seconds without a message.")
@click.option("--key", type=PATH, help="This client's .key_secret file.")
@click.option("--server-key", type=PATH, help="The daemon's .key file.")
def listen(
    endpoint: str,
    topics: tuple[str, ...],
    as_json: bool,
    count: int | None,
    timeout: float | None,
    key: Path | None,
    server_key: Path | None,
) -> None:
    """Print what a daemon publishes."""
    from tracker.client import Daemon, Gap, follow

    try:
        for item in islice(
            follow(Daemon(endpoint, None, key, server_key), topics=topics or "", timeout=timeout), count
        ):
            if isinstance(item, Gap):
                click.echo(f"{item.topic}: missed messages {item.first} to {item.last}", err=True)
            else:
                click.echo(
                    json.dumps({"topic": item.topic, **item.body}) if as_json else show(item.topic, {**item.body})
                )
    except ValueError as error:
        raise InputError(str(error)) from None
    except KeyboardInterrupt:
        pass


@click.command()
@click.argument("config", type=PATH, default=DEFAULT_CONFIG)
def check(config: Path) -> None:
    """Read CONFIG, try each of its cameras, their lessons and the event logs, and say what is wrong."""
    from concurrent.futures import ThreadPoolExecutor

    from tracker.config.loading import load
    from tracker.config.planning import Models, make_plans
    from tracker.daemon.checking import copy_fault, lesson_fault, log_fault, try_camera
    from tracker.daemon.sinks.zeromq import read_keys

    loaded = load(config)
    read_keys(loaded)
    if loaded.alerts:
        from tracker.daemon.sinks.alerts import read_receivers

        read_receivers(loaded)
    plans, failed = make_plans(loaded, Models(), try_files=False), False
    with ThreadPoolExecutor(32) as pool:
        for name, (well, finding) in zip(plans, pool.map(try_camera, plans.values()), strict=True):
            click.echo(f"{name}: {finding}")
            failed |= not well
    faults = [lesson_fault(plan.lesson_file) for plan in plans.values()]
    faults += [log_fault(loaded.event_log)] if any(plan.counts for plan in plans.values()) else []
    faults += map(copy_fault, loaded.other_logs.values())
    for fault in filter(None, faults):
        click.echo(fault)
    sys.exit(int(failed or any(faults)))


@click.command()
@click.argument("name", type=PATH)
def keygen(name: Path) -> None:
    """Write a CURVE key pair: NAME.key to hand out, and NAME.key_secret to keep."""
    from zmq.auth.certs import create_certificates

    for path in (Path(f"{name}.key"), Path(f"{name}.key_secret")):
        if os.path.lexists(path):
            raise InputError(f"{path}: exists already, and is left as it is")
    os.umask(0o077)
    public, secret = create_certificates(name.parent, name.name)
    Path(public).chmod(0o644)
    click.echo(f"public key: {public}\nsecret key: {secret}")


@click.command("test-alert")
@click.argument("name")
@click.argument("config", type=PATH, default=DEFAULT_CONFIG)
def test_alert(name: str, config: Path) -> None:
    """Send a test, with a picture of the demo, to each receiver of the alert NAME in CONFIG, and to its broker."""
    from tracker.alerts.receivers import receivers_of
    from tracker.alerts.store import Alert, new_id
    from tracker.config.loading import load
    from tracker.daemon.sinks import mqtt
    from tracker.video import demo, drawing

    loaded, now, failed = load(config), time.time(), False
    if name not in loaded.alerts:
        raise InputError(f"{config}: has no alert {name!r}; it has {', '.join(loaded.alerts) or 'none'}")
    if not (receivers := receivers_of(name, loaded.receivers(name))) and not loaded.mqtt:
        raise InputError(f"[alerts.{name}]: has no receiver; give it notify")
    rule = loaded.alerts[name]
    alert = Alert(id=new_id(now), rule=name, camera=rule.camera, time=now, text="this is a test")
    jpeg = drawing.jpeg(demo.DEMO.render(5)) if rule.picture else None
    senders: dict[str, Callable[[Alert, bytes | None], bool]] = {each.title: each.send for each in receivers}
    if loaded.mqtt:
        senders[mqtt.Bridge.title] = partial(mqtt.send_test, loaded.mqtt, loaded.mqtt.secret(loaded.folder))
    for title, send in senders.items():
        taken = send(alert, jpeg)
        click.echo(f"{title} {'took it' if taken else 'cannot be reached, or refused it'}")
        failed |= not taken
    sys.exit(int(failed))


COMMANDS = [run, listen, check, keygen, test_alert]
