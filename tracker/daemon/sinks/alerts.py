"""The daemon's alerts: those that cameras raise, and those about a camera's trouble."""

import math
import time
from collections import Counter

from tracker.alerts.outbox import Outbox
from tracker.alerts.receivers import Receiver, receivers_of
from tracker.alerts.rules import TROUBLE_AFTER, Rule
from tracker.alerts.store import Alert, AlertStore, new_id
from tracker.config.loading import Config

PRUNE_EVERY = 60.0  # seconds


def read_receivers(config: Config) -> dict[str, list[Receiver]]:
    """Raises InputError for a URL that cannot be used."""
    return {name: receivers_of(name, config.receivers(name)) for name in config.alerts}


class Alerts:
    def __init__(self, config: Config) -> None:
        state = config.state
        self.outbox = Outbox(
            AlertStore(config.alert_folder), state.keep_alert_days * 86400, int(state.keep_alert_mb * 1e6)
        )
        self.undelivered: Counter[str] = Counter()
        self._rules: dict[str, Rule] = {}
        self._troubled_since: dict[str, float] = {}  # by camera
        self._raised_at: dict[str, float] = {}  # by rule
        self._pruned = -math.inf

    def adopt(self, config: Config, receivers: dict[str, list[Receiver]]) -> None:
        self._rules = {name: rule for name, rule in config.alerts.items() if rule.on == "trouble"}
        self.outbox.adopt(receivers)

    def tend(self) -> None:
        self.undelivered = self.outbox.undelivered()
        if time.monotonic() - self._pruned > PRUNE_EVERY:
            self._pruned = time.monotonic()
            self.outbox.prune_soon()

    def of_trouble(self, camera: str, trouble: str | None) -> list[Alert]:
        """Call with each status. A spell of trouble raises each rule once."""
        if not trouble:
            self._troubled_since.pop(camera, None)
            return []
        now, moment, alerts = time.monotonic(), time.time(), []
        since = self._troubled_since.setdefault(camera, now)
        for name, rule in self._rules.items():
            raised_at = self._raised_at.get(name, -math.inf)
            lasted = now - since >= (TROUBLE_AFTER if rule.after is None else rule.after)
            if (
                rule.camera == camera
                and lasted
                and raised_at < min(since, now - rule.cooldown)
                and rule.is_armed(moment)
            ):
                self._raised_at[name] = now
                alerts.append(Alert(id=new_id(moment), rule=name, camera=camera, time=moment, text=trouble))
        return alerts
