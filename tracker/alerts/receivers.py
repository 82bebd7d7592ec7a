"""Sending to one Apprise URL. A URL holds tokens, so it never reaches a log, a message or a file."""

import hashlib
import logging
from datetime import datetime

import apprise
from apprise.attachment.memory import AttachMemory

from codebook.errors import InputError
from tracker.alerts.store import Alert

log = logging.getLogger(__name__)
for library in ("apprise", "urllib3"):  # their messages quote addresses
    logging.getLogger(library).propagate = False
    logging.getLogger(library).addHandler(logging.NullHandler())


class UrlReceiver:
    def __init__(self, url: str, title: str) -> None:
        """`title` says which one it is, for errors."""
        no_icon = ""  # Apprise's own is a link, which each phone would fetch from the internet
        asset = apprise.AppriseAsset(app_id="houghtrack", async_mode=False, image_url_mask=no_icon)
        self._apprise = apprise.Apprise(asset=asset)
        if not self._apprise.add(url):
            raise InputError(f"{title} is not a URL that Apprise can send to")
        self.title, self.fingerprint = title, hashlib.sha256(url.encode()).hexdigest()[:16]
        self._refuses_pictures = False

    def send(self, alert: Alert, jpeg: bytes | None) -> bool:
        """Whether it was taken. The text gives the time, since it may be delivered late."""
        attachment = AttachMemory(jpeg, f"{alert.id}.jpg", "image/jpeg") if jpeg else None
        body = f"{alert.camera}: {alert.text}, at {datetime.fromtimestamp(alert.time):%H:%M:%S on %Y-%m-%d}"
        return bool(self._apprise.notify(body, alert.rule, body_format=apprise.NotifyFormat.TEXT, attach=attachment))

    def offer(self, alert: Alert, jpeg: bytes | None, insist: bool) -> bool:
        """As `send`, with the text alone as a second try. `insist` forbids that, unless it was needed last time."""
        if self.send(alert, jpeg):
            self._refuses_pictures = self._refuses_pictures and not jpeg
            return True
        if not jpeg or (insist and not self._refuses_pictures) or not self.send(alert, None):
            return False
        if not self._refuses_pictures:
            log.warning("%s refuses pictures, so it gets the text alone", self.title)
        self._refuses_pictures = True
        return True


def receivers_of(name: str, urls: list[str]) -> list[UrlReceiver]:
    return [UrlReceiver(url, f"[alerts.{name}]: receiver {number}") for number, url in enumerate(urls, 1)]
