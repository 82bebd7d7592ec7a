"""Every key of the config file, with its default and its limits."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from codebook.errors import InputError
from codebook.files import read_text
from tracker.alerts.rules import Rule
from tracker.config.tables import MAX_BYTES, Table
from tracker.events.places import Anchor
from tracker.protocol.messages import DEFAULT_CONTROL, DEFAULT_ENDPOINT
from tracker.video.options import SourceOptions, parse_aspect

Text = Annotated[str, Meta(pattern=r"^[^\x00]*$", max_length=4096)]
MAX_RECEIVERS = 16  # of one alert


def secret_path(name: str, folder: Path) -> Path:
    """Among systemd's credentials if it is there, and otherwise beside the config."""
    credential = Path(os.environ.get("CREDENTIALS_DIRECTORY", folder), name)
    return credential if credential.exists() else folder / name


def read_secret(key: str, variable: str | None, file: str | None, folder: Path) -> str | None:
    """Neither name is repeated in an error, because people put the secret itself there by mistake."""
    if variable is not None and file is not None:
        raise InputError(f"give only one of {key}_env and {key}_file")
    if variable is not None:
        if variable not in os.environ:
            raise InputError(f"the variable that {key}_env names is not set")
        return os.environ[variable]
    return None if file is None else read_text(secret_path(file, folder), MAX_BYTES, f"{key}_file").rstrip("\r\n")


class Login(Table, frozen=True, kw_only=True):
    user: Text | None = None
    password: Text | None = None
    password_env: Text | None = None
    password_file: Text | None = None

    def secret(self, folder: Path) -> str | None:
        if sum(way is not None for way in (self.password, self.password_env, self.password_file)) > 1:
            raise InputError("give only one of password, password_env and password_file")
        kept = read_secret("password", self.password_env, self.password_file, folder)
        return self.password if kept is None else kept


class Camera(Login, frozen=True, kw_only=True):
    source: Text | int
    loop: bool = False
    model: Text | Annotated[tuple[Text, ...], Meta(min_length=1, max_length=8)] = "person"
    rate: Annotated[float, Meta(ge=1, le=60)] = 10.0
    timeout: Annotated[float, Meta(ge=1, le=600)] = 4.0
    rotate: Literal[0, 90, 180, 270] = 0
    aspect: Text | None = None
    fps: Annotated[float, Meta(ge=0.1, le=1000)] | None = None
    ca_file: Text | None = None
    certificate: Text | None = None
    sensitivity: float | None = None  # these four are checked as a `Tuning`
    min_size: float | None = None
    max_size: float | None = None
    hold: float | None = None
    classes: dict[str, Any] = {}
    events: bool = False
    anchor: Anchor = "feet"
    lines: dict[str, Any] = {}
    zones: dict[str, Any] = {}
    masks: dict[str, Any] = {}
    ground: dict[str, Any] | None = None

    @property
    def counts(self) -> bool:
        return bool(self.events or self.lines or self.zones)

    def options(self, folder: Path) -> SourceOptions:
        if self.ca_file and self.certificate:
            raise InputError("give only one of ca_file and certificate")
        ca_file, certificate = (folder / name if name else None for name in (self.ca_file, self.certificate))
        aspect = None if self.aspect is None else parse_aspect(self.aspect)
        return SourceOptions(self.timeout, self.rate, self.rotate, aspect, self.fps, ca_file, certificate)


class AlertTable(Rule, frozen=True, kw_only=True):
    """Its URLs hold tokens, so like a password they may be kept in the environment or in a file."""

    notify: Text | Annotated[tuple[Text, ...], Meta(max_length=MAX_RECEIVERS)] = ()
    notify_env: Text | None = None
    notify_file: Text | None = None

    def rule(self) -> Rule:
        return Rule(**{key: getattr(self, key) for key in Rule.__struct_fields__})

    def urls(self, folder: Path) -> list[str]:
        kept = read_secret("notify", self.notify_env, self.notify_file, folder) or ""
        listed = [self.notify] if isinstance(self.notify, str) else list(self.notify)
        urls = listed + [
            line.strip() for line in kept.splitlines() if line.strip() and not line.lstrip().startswith("#")
        ]
        if len(urls) > MAX_RECEIVERS:
            raise InputError(f"has {len(urls)} receivers, over the limit of {MAX_RECEIVERS}")
        if not urls and (self.notify_env or self.notify_file):
            raise InputError("what notify_env or notify_file names holds no URL")
        return urls


class Publish(Table, frozen=True):
    bind: Text = DEFAULT_ENDPOINT
    key: Text | None = None
    clients: Text | None = None
    open: bool = False


class Control(Table, frozen=True):
    bind: Text = DEFAULT_CONTROL
    open: bool = False


class Web(Login, frozen=True, kw_only=True):
    bind: Text = "127.0.0.1:8555"
    logs: dict[str, Text] = {}  # of other boxes, by name


class Mqtt(Login, frozen=True, kw_only=True):
    host: Annotated[str, Meta(pattern=r"^[\w.:-]{1,253}$")]
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    tls: bool = False
    node: Annotated[str, Meta(pattern=r"^[a-zA-Z0-9_-]{1,64}$")] | None = None
    discovery: bool = True


class State(Table, frozen=True):
    folder: Text | None = None
    keep_days: Annotated[float, Meta(gt=0, le=36500)] = 90.0
    keep_events: Annotated[int, Meta(ge=1, le=10**9)] = 2_000_000
    keep_alert_days: Annotated[float, Meta(gt=0, le=36500)] = 14.0
    keep_alert_mb: Annotated[float, Meta(gt=0, le=1e7)] = 1000.0


class File(Table, frozen=True):
    publish: dict[str, Any] = {}
    control: dict[str, Any] | None = None
    web: dict[str, Any] | None = None
    mqtt: dict[str, Any] | None = None
    state: dict[str, Any] = {}
    cameras: dict[str, Any] = {}
    alerts: dict[str, Any] = {}
