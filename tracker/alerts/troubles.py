"""In the supervisor: raising alerts about a camera's trouble."""

import time

from tracker.alerts.rules import TROUBLE_AFTER, Cooldowns, Rule
from tracker.alerts.store import Alert, new_id
from tracker.alerts.waiting_file import Entry, WaitingFile

FINDING = 60.0  # seconds in which a trouble from before a restart may show again; a frozen picture takes 30


class Troubles:
    """A spell of trouble raises each rule once. One that shows again after a restart is taken to have gone on."""

    def __init__(self, file: WaitingFile) -> None:
        self._rules: dict[str, Rule] = {}
        self._file, self._cooldowns = file, Cooldowns()
        self._recalled = {entry.rule: entry for entry in file.entries}
        self._recalled_until: float | None = None
        self._began: dict[str, float] = {}  # by rule, its camera's present spell, by the monotonic clock
        self._waiting: dict[str, Entry] = {}  # and those of them that have not raised it

    def adopt(self, rules: dict[str, Rule]) -> None:
        for name, rule in self._rules.items():
            if name not in rules or rules[name].camera != rule.camera:
                self._end_spell(name)
        self._rules = rules

    def judge(self, camera: str, trouble: str | None) -> list[Alert]:
        """Call with each status."""
        now, moment, alerts = time.monotonic(), time.time(), []
        self._recalled_until = self._recalled_until or now + FINDING
        if now > self._recalled_until:
            self._recalled.clear()
        for name, rule in self._rules.items():
            if rule.camera != camera:
                continue
            self._follow(name, trouble, now, moment)
            after = TROUBLE_AFTER if rule.after is None else rule.after
            has_lasted = name in self._waiting and now - self._began[name] >= after
            if trouble and has_lasted and self._cooldowns.admit(name, rule, moment):
                del self._waiting[name]
                self._recalled.pop(name, None)
                alerts.append(Alert(id=new_id(moment), rule=name, camera=camera, time=moment, text=trouble))
        self._file.keep([entry for name, entry in (self._waiting | self._recalled).items() if name in self._rules])
        return alerts

    def _follow(self, rule: str, trouble: str | None, now: float, moment: float) -> None:
        if not trouble:
            self._end_spell(rule)
        elif trouble != "connecting" and rule in self._recalled:  # every camera connects after a restart
            entry = self._waiting[rule] = self._recalled.pop(rule)
            self._began[rule] = now - max(0, moment - entry.since)
        elif rule not in self._began:
            self._began[rule], self._waiting[rule] = now, Entry(rule, moment)

    def _end_spell(self, rule: str) -> None:
        self._began.pop(rule, None)
        self._waiting.pop(rule, None)
