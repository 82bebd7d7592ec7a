"""The daemon's alerts: those that cameras raise, and those about a camera's trouble."""

import math
import time
from collections import Counter

from tracker.alerts.outbox import Outbox, Receiver
from tracker.alerts.receivers import UrlReceiver, receivers_of
from tracker.alerts.rules import Rule
from tracker.alerts.store import AlertStore
from tracker.alerts.troubles import Troubles
from tracker.alerts.waiting_file import WaitingFile
from tracker.config.loading import Config

PRUNE_EVERY = 60.0  # seconds


def read_receivers(config: Config) -> dict[str, list[UrlReceiver]]:
    """Raises InputError for a URL that cannot be used."""
    return {name: receivers_of(name, config.receivers(name)) for name in config.alerts}


class Alerts:
    def __init__(self, config: Config, broker: Receiver | None) -> None:
        state, self._brokers = config.state, [broker] if broker else []
        self.outbox = Outbox(
            AlertStore(config.alert_folder), state.keep_alert_days * 86400, int(state.keep_alert_mb * 1e6)
        )
        self.undelivered: Counter[str] = Counter()
        self._troubles_file = WaitingFile(config.state_folder / "waiting.json")
        self.troubles = Troubles(self._troubles_file)
        self._prepared: tuple[dict[str, Rule], dict[str, list[Receiver]]] = {}, {}
        self._pruned = -math.inf

    @property
    def fault(self) -> str | None:
        return self.outbox.saver.fault or self._troubles_file.fault

    def prepare(self, config: Config) -> None:
        """Nothing changes until `adopt`, since the config may yet be refused."""
        rules: dict[str, Rule] = {name: rule for name, rule in config.alerts.items() if rule.on == "trouble"}
        self._prepared = rules, {name: [*own, *self._brokers] for name, own in read_receivers(config).items()}

    def adopt(self) -> None:
        rules, receivers = self._prepared
        self.troubles.adopt(rules)
        self.outbox.adopt(receivers)

    def tend(self) -> None:
        self.undelivered = self.outbox.undelivered()
        self.outbox.saver.retry()
        if time.monotonic() - self._pruned > PRUNE_EVERY:
            self._pruned = time.monotonic()
            self.outbox.prune_soon()

    def close(self) -> None:
        self.outbox.close()
        self._troubles_file.close()
