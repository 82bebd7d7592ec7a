"""Tracks and visits that have begun and not ended, and the events that end them when no camera's process can."""

from collections import Counter
from collections.abc import Iterator

from tracker.protocol.bodies import Fields
from tracker.protocol.messages import compose

OPENING, CLOSING = ("start", "enter"), ("end", "leave")


def key_of(event: Fields) -> str:
    """The same for the event that opens something and the one that closes it."""
    return f"{event['camera']} {event.get('visit') or (event.get('run'), event.get('track'))}"


def changes(events: list[Fields]) -> dict[str, Fields | None]:
    """By key, what these events leave open, and None for what they close."""
    paired = (event for event in events if event["type"] in OPENING + CLOSING)
    return {key_of(event): event if event["type"] in OPENING else None for event in paired}


def closing_events(opened: list[Fields], until: float) -> Iterator[Fields]:
    """For one camera's `start` and `enter` events, visits first. Each is taken to have lasted `until` then."""
    inside = Counter(event.get("zone") for event in opened)
    for event in sorted(opened, key=lambda event: event["type"] == "start"):
        fields: Fields = {name: event[name] for name in ("frame", "track", "class", "zone", "visit") if name in event}
        if event["type"] == "enter":
            inside[event["zone"]] -= 1
            fields |= {"type": "leave", "occupancy": inside[event["zone"]]}
        else:
            fields |= {"type": "end", "path": []}
        duration = round(max(0, until - event["time"]), 2)
        yield compose("events", event["camera"], event["run"], 0, until, duration=duration, **fields).body
