"""Sending to one Apprise URL. A URL holds tokens, so it never reaches a log, a message or a file."""

import hashlib
import logging
from datetime import datetime

import apprise
from apprise.attachment.memory import AttachMemory

from codebook.errors import InputError
from tracker.alerts.store import Alert

for library in ("apprise", "urllib3"):  # their messages quote addresses
    logging.getLogger(library).propagate = False
    logging.getLogger(library).addHandler(logging.NullHandler())


class Receiver:
    def __init__(self, url: str, title: str) -> None:
        """`title` says which one it is, for errors."""
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(app_id="houghtrack", async_mode=False))
        if not self._apprise.add(url):
            raise InputError(f"{title} is not a URL that Apprise can send to")
        self.title, self.fingerprint = title, hashlib.sha256(url.encode()).hexdigest()[:16]

    def send(self, alert: Alert, jpeg: bytes | None) -> bool:
        """Whether it was taken. The text gives the time, since it may be delivered late."""
        attachment = AttachMemory(jpeg, f"{alert.id}.jpg", "image/jpeg") if jpeg else None
        body = f"{alert.camera}: {alert.text}, at {datetime.fromtimestamp(alert.time):%H:%M:%S on %Y-%m-%d}"
        return bool(self._apprise.notify(body, alert.rule, body_format=apprise.NotifyFormat.TEXT, attach=attachment))


def receivers_of(name: str, urls: list[str]) -> list[Receiver]:
    return [Receiver(url, f"[alerts.{name}]: receiver {number}") for number, url in enumerate(urls, 1)]
