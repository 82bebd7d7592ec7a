"""What numbered events add up to: each camera's latest number, the totals, and what has begun and not ended."""

from collections import Counter

from tracker.events.places import Places
from tracker.events.unfinished import changes
from tracker.protocol.bodies import Fields

Totals = Counter[tuple[str, ...]]
# Each table of totals, and how many of an event's `labels` are its key. The first does not follow from the second,
# since a log may have counted events, long since deleted, before it kept their classes.
KEY_LENGTHS = {"totals": 4, "class_totals": 5}


def labels(event: Fields) -> tuple[str, str, str, str, str]:
    place = event.get("line") or event.get("zone", "")
    return event["camera"], event["type"], place, event.get("direction", ""), event["class"]


def totals_of(events: list[Fields]) -> dict[str, Totals]:
    found = list(map(labels, events))
    return {table: Counter(each[:length] for each in found) for table, length in KEY_LENGTHS.items()}


class Ledger:
    def __init__(self) -> None:
        self.sequences: dict[str, int] = {}  # each camera's latest number
        self.tables = totals_of([])
        self.unfinished: dict[str, Fields] = {}

    @property
    def totals(self) -> Totals:
        """Of all classes."""
        return self.tables["totals"]

    def count(self, event: Fields) -> None:
        self.sequences[event["camera"]] = event["sequence"]
        for table, length in KEY_LENGTHS.items():
            self.tables[table][labels(event)[:length]] += 1
        for key, opening in changes([event]).items():
            self.unfinished.pop(key, None)
            if opening:
                self.unfinished[key] = opening

    def counts(self, camera: str, places: Places, name: str | None = None) -> Fields:
        """Lifetime crossings of each line, and entries to each zone: by one class, or by all."""

        def total(*key: str) -> int:
            return self.tables["class_totals"][camera, *key, name] if name else self.totals[camera, *key]

        lines = {line: {way: total("cross", line, way) for way in ("forward", "backward")} for line in places.lines}
        return {"lines": lines, "zones": {zone: total("enter", zone, "") for zone in places.zones}}
