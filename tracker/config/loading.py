"""The config file, read and checked."""

import ipaddress
import os
import re
import tomllib
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict
from platformdirs import user_state_path

from codebook.errors import InputError
from codebook.files import read_text
from tracker.config.schema import AlertTable, Camera, Control, File, Login, Mqtt, Publish, State, Web, secret_path
from tracker.config.tables import MAX_BYTES, convert
from tracker.core.tuning import Tuning
from tracker.events.places import MAX_PLACES, Ground, Line, Mask, Places, Zone
from tracker.video import address

MAX_CAMERAS = 256
MAX_ALERTS = 500
MAX_LOGS = 100
MAX_NAME = 48


@dataclass(frozen=True)
class Config:
    path: Path | None
    folder: Path  # that relative paths start from
    publish: Publish
    control: Control | None
    web: Web | None = field(repr=False)
    mqtt: Mqtt | None = field(repr=False)
    state: State
    cameras: dict[str, Camera] = field(repr=False)
    places: dict[str, Places]
    alerts: dict[str, AlertTable] = field(repr=False)
    source: str | None = field(repr=False)  # from the command line

    @property
    def state_folder(self) -> Path:
        named = self.state.folder or os.environ.get("STATE_DIRECTORY") or str(user_state_path("houghtrack"))
        return self.folder / os.path.expanduser(named)  # noqa: PTH111

    @property
    def event_log(self) -> Path:
        return self.state_folder / "events.sqlite"

    @property
    def other_logs(self) -> dict[str, Path]:
        """Those of other boxes, for the page's reports."""
        named = self.web.logs if self.web else {}
        return {box: self.folder / os.path.expanduser(path) for box, path in named.items()}  # noqa: PTH111

    @property
    def alert_folder(self) -> Path:
        return self.state_folder / "alerts"

    def lesson_file(self, camera: str) -> Path:
        return self.state_folder / f"{camera}.lessons.npz"

    def receivers(self, alert: str) -> list[str]:
        try:
            return self.alerts[alert].urls(self.folder)
        except InputError as error:
            raise InputError(f"[alerts.{alert}]: {error}") from None

    def files(self) -> list[Path]:
        """Itself and every file that it names, none of which a command may write over."""
        logins: list[Login | None] = [*self.cameras.values(), self.web, self.mqtt]
        secrets = [login.password_file for login in logins if login] + [self.publish.key]
        secrets += [alert.notify_file for alert in self.alerts.values()]
        named = [self.publish.clients]
        for camera in self.cameras.values():
            named += [str(camera.source), camera.ca_file, camera.certificate]
            named += [camera.model] if isinstance(camera.model, str) else camera.model
        paths = [self.folder / name for name in named if name] + [
            secret_path(name, self.folder) for name in secrets if name
        ]
        paths += self.other_logs.values()
        return [*filter(None, [self.path]), self.event_log, *map(self.lesson_file, self.cameras), *paths]

    def common_tuning(self, name: str) -> Tuning:
        common = {key: getattr(self.cameras[name], key) for key in Tuning.__struct_fields__}
        return convert(common, Tuning, f"[cameras.{name}]")

    def tunings(self, name: str, classes: list[str]) -> dict[str, Tuning]:
        """For each of the classes that a camera's models find."""
        camera, title = self.cameras[name], f"cameras.{name}"
        if unknown := camera.classes.keys() - set(classes):
            raise InputError(f"classes names {min(unknown)!r}, but its models find {', '.join(classes)}")
        common = asdict(self.common_tuning(name))
        tables = {each: camera.classes.get(each, {}) for each in classes}
        return {
            each: convert(common | table if isinstance(table, dict) else table, Tuning, f"[{title}.classes.{each}]")
            for each, table in tables.items()
        }

    def address(self, name: str) -> address.Address:
        """Passwords are read only here, so that commands which need no camera need no secret."""
        camera, base = self.cameras[name], self.folder if self.source is None else Path()
        return address.parse(str(camera.source), base, camera.user, camera.secret(self.folder))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def is_name(text: str) -> bool:
    """Letters of any script with their accents, and digits; and dots, - and _ after the first."""
    fitting = all(unicodedata.category(char)[0] in "LMN" or char in "._-" for char in text)
    return fitting and 0 < len(text) <= MAX_NAME and text[0] not in ".-"


def _check_names(tables: dict[str, Any], title: str, limit: int) -> None:
    if len(tables) > limit:
        raise InputError(f"[{title}]: has {len(tables)} entries, over the limit of {limit}")
    for name in tables:
        if not is_name(name):
            raise InputError(f"[{title}]: the name {name[:50]!r} must be 1 to 48 letters, digits, dots, - or _")


def _named[T: Struct](tables: dict[str, Any], kind: type[T], title: str, limit: int) -> dict[str, T]:
    _check_names(tables, title, limit)
    return {name: convert(table, kind, f"[{title}.{name}]") for name, table in tables.items()}


def _places(camera: Camera, title: str) -> Places:
    return Places(
        _named(camera.lines, Line, f"{title}.lines", MAX_PLACES),
        _named(camera.zones, Zone, f"{title}.zones", MAX_PLACES),
        _named(camera.masks, Mask, f"{title}.masks", MAX_PLACES),
        None if camera.ground is None else convert(camera.ground, Ground, f"[{title}.ground]"),
        camera.anchor,
    )


def _host(bind: str, prefix: str, title: str, example: str) -> str:
    found = re.fullmatch(prefix + r"([\w.*:\[\]-]+):([0-9]{1,5})", bind, re.ASCII)
    if not found or not 0 < int(found[2]) < 65536:
        raise InputError(f"{title}: bind must look like {example}")
    return found[1]


def _check_exposure(config: Config) -> None:
    if bool(config.publish.key) != bool(config.publish.clients):
        raise InputError("[publish]: key and clients go together")
    for title, table in (("[publish]", config.publish), ("[control]", config.control)):
        if table and not re.fullmatch(r"ipc://.+", table.bind):
            host = _host(table.bind, "tcp://", title, f"{type(table)().bind} or ipc:///run/houghtrack/socket")
            if not (is_loopback(host) or config.publish.key or table.open):
                raise InputError(
                    f"{title}: {table.bind} can be reached from the network; set key and clients in [publish] "
                    f"(see houghtrack keygen), or open = true in {title} to let anybody in"
                )
    if web := config.web:
        has_password = web.password or web.password_env or web.password_file
        if not is_loopback(_host(web.bind, "", "[web]", Web().bind)) and not has_password:
            raise InputError(f"[web]: {web.bind} can be reached from the network, so it needs a password")


def _check_alerts(config: Config) -> None:
    for name, alert in config.alerts.items():
        if alert.camera not in config.cameras:
            raise InputError(f"[alerts.{name}]: there is no camera {alert.camera[:50]!r}")
        if missing := alert.missing_place(config.places[alert.camera]):
            raise InputError(f"[alerts.{name}]: {alert.camera} has no {missing}")


def parse(text: str, path: Path | None = None, source: str | None = None) -> Config:
    """`source` takes the place of the cameras, or of the source if there is one camera."""
    try:
        file = convert(tomllib.loads(text), File, "top level")
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid TOML: {error}") from None
    tables = file.cameras
    if source is not None:
        name, table = next(iter(tables.items())) if len(tables) == 1 else ("camera", {})
        # The file's login belongs to the file's camera, and must not be sent to another host.
        keys = table.keys() - Login.__struct_fields__ if isinstance(table, dict) else ()
        tables = {name: {key: table[key] for key in keys} | {"source": source}}
    if not tables:
        raise InputError('has no camera; add [cameras.NAME] with a source = "...", or give --source')
    cameras = _named(tables, Camera, "cameras", MAX_CAMERAS)
    config = Config(
        path,
        path.parent if path else Path(),
        convert(file.publish, Publish, "[publish]"),
        None if file.control is None else convert(file.control, Control, "[control]"),
        None if file.web is None else convert(file.web, Web, "[web]"),
        None if file.mqtt is None else convert(file.mqtt, Mqtt, "[mqtt]"),
        convert(file.state, State, "[state]"),
        cameras,
        {name: _places(camera, f"cameras.{name}") for name, camera in cameras.items()},
        _named(file.alerts if source is None else {}, AlertTable, "alerts", MAX_ALERTS),
        source,
    )
    _check_alerts(config)
    _check_exposure(config)
    _check_names(config.other_logs, "web.logs", MAX_LOGS)
    return config


def check_reloadable(running: Config, new: Config) -> None:
    for table in ("publish", "control", "web", "mqtt", "state"):
        if getattr(new, table) != getattr(running, table):
            raise InputError(f"the config has a change to [{table}], which needs a restart")


def load(path: Path | None, source: str | None = None) -> Config:
    if path is None:
        return parse("", None, source)
    text = read_text(path, MAX_BYTES, address.showable(str(path)))
    try:
        return parse(text, path, source)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
