"""A camera's events that concern a rule, from when they happen until the rule is due.

An entry from before a restart goes on if its visitor is found again. If not, nobody saw when the visitor left, so it is
due if its time ran out meanwhile.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tracker.alerts.rules import Rule
from tracker.alerts.waiting_file import Entry, WaitingFile
from tracker.events.counter import Counter
from tracker.protocol.bodies import Fields

COMING_IN = 0.8  # seconds that a new track gets to come wholly into view, before its picture is chosen
FINDING = 5.0  # seconds from the first frame, in which a visitor from before a restart may be found again
CONNECTING = 60.0  # seconds for which that first frame is awaited


class Due(NamedTuple):
    rule: str
    event: Fields
    time: float
    was_watched: bool = True


def _key(rule: str, event: Fields) -> tuple[str, str]:
    return rule, event.get("visit") or f"{event['run']} {event['track']} {event.get('line')}"


class Waiting:
    def __init__(self, file: WaitingFile, now: float) -> None:
        self.is_stopping = False  # visits then end though nobody has left
        self._file, self._entries = file, {_key(each.rule, each.event): each for each in file.entries}
        self._recalled = set(self._entries)
        self._resumed = now + CONNECTING  # the time of the first frame, or the latest at which it is expected

    def watch(self, now: float) -> None:
        """Call with each frame's time."""
        self._resumed = min(self._resumed, now)

    def due(self, rules: dict[str, Rule], events: list[Fields], counter: Counter, now: float) -> Iterator[Due]:
        for event in events:
            for name, rule in rules.items():
                if rule.concerns(event):
                    self._entries[_key(name, event)] = Entry(name, self._beginning(name, event, counter), event)
                elif event["type"] == "leave" and not self.is_stopping and _key(name, event) not in self._recalled:
                    self._entries.pop(_key(name, event), None)
        ended = {event["track"] for event in events if event["type"] == "end"}
        for key, entry in list(self._entries.items()):
            event, stay = entry.event, counter.stay(entry.event.get("visit"))
            if entry.rule not in rules or not (rule := rules[entry.rule]).concerns(event):  # a reload changed it
                del self._entries[key]
            elif key in self._recalled and stay is None:
                if now >= self._resumed + FINDING:
                    del self._entries[key]
                    if (moment := entry.since + (rule.after or 0)) <= self._resumed:
                        yield Due(entry.rule, event, moment, was_watched=False)
            elif _is_due(rule, entry, now, stay, event["track"] in ended):
                del self._entries[key]
                current = {"occupancy": counter.occupancy[event["zone"]]} if rule.after else {}
                yield Due(entry.rule, event | current, now)
        if now >= self._resumed + FINDING:
            self._recalled.clear()
        self._file.keep(list(self._entries.values()))

    def _beginning(self, rule: str, event: Fields, counter: Counter) -> float:
        """The event's time, unless it takes the place of a like one from before the restart."""
        for key, entry in self._entries.items() if self._recalled else ():
            is_alike = entry.rule == rule and all(
                entry.event.get(each) == event.get(each) for each in ("zone", "class")
            )
            if is_alike and key in self._recalled and counter.stay(entry.event.get("visit")) is None:
                return min(self._entries.pop(key).since, float(event["time"]))  # a reboot may set the clock back
        return float(event["time"])


def _is_due(rule: Rule, entry: Entry, now: float, stay: float | None, has_ended: bool) -> bool:
    if rule.on == "start" and rule.picture:
        return has_ended or now - entry.event["time"] >= COMING_IN
    return not rule.after or (stay is not None and stay + entry.event["time"] - entry.since >= rule.after)
