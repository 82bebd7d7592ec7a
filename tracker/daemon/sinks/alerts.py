"""The daemon's alerts: those that cameras raise, and those about a camera's trouble."""

import math
import time
from collections import Counter

from tracker.alerts.outbox import Outbox
from tracker.alerts.receivers import Receiver, receivers_of
from tracker.alerts.rules import TROUBLE_AFTER, Cooldowns, Rule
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
        self._prepared: tuple[dict[str, Rule], dict[str, list[Receiver]]] = {}, {}
        self._spells: dict[str, tuple[float, set[str]]] = {}  # by camera: when its trouble began, and the rules raised
        self._cooldowns, self._pruned = Cooldowns(), -math.inf

    def prepare(self, config: Config) -> None:
        """Nothing changes until `adopt`, since the config may yet be refused."""
        rules: dict[str, Rule] = {name: rule for name, rule in config.alerts.items() if rule.on == "trouble"}
        self._prepared = rules, read_receivers(config)

    def adopt(self) -> None:
        self._rules, receivers = self._prepared
        self.outbox.adopt(receivers)

    def tend(self) -> None:
        self.undelivered = self.outbox.undelivered()
        self.outbox.saver.retry()
        if time.monotonic() - self._pruned > PRUNE_EVERY:
            self._pruned = time.monotonic()
            self.outbox.prune_soon()

    def of_trouble(self, camera: str, trouble: str | None) -> list[Alert]:
        """Call with each status. A spell of trouble raises each rule once."""
        if not trouble:
            self._spells.pop(camera, None)
            return []
        now, moment, alerts = time.monotonic(), time.time(), []
        since, raised = self._spells.setdefault(camera, (now, set()))
        for name, rule in self._rules.items():
            lasted = now - since >= (TROUBLE_AFTER if rule.after is None else rule.after)
            if rule.camera == camera and lasted and name not in raised and self._cooldowns.admit(name, rule, moment):
                raised.add(name)
                alerts.append(Alert(id=new_id(moment), rule=name, camera=camera, time=moment, text=trouble))
        return alerts
