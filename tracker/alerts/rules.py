"""When an alert is raised."""

import math
import time
from datetime import datetime, timedelta
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from tracker.events.places import Places
from tracker.protocol.bodies import Fields

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_TIME = r"([01]?[0-9]|2[0-3]):[0-5][0-9]"
_Seconds = Annotated[float, Meta(ge=0, le=86_400)]
TROUBLE_AFTER = 15.0  # seconds, so that a camera's brief stall wakes nobody


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    camera: str
    on: Literal["enter", "cross", "linger", "start", "trouble"]
    place: str | None = None  # a line or a zone; none means any
    classes: tuple[str, ...] = ()
    direction: Literal["forward", "backward"] | None = None
    hours: Annotated[str, Meta(pattern=f"^{_TIME} ?[-\u2013] ?({_TIME}|24:00)$")] | None = None
    days: tuple[Day, ...] = ()
    cooldown: _Seconds = 30.0
    after: _Seconds | None = None  # for how long the visit, or the trouble, must have lasted
    above: Annotated[int, Meta(ge=0)] | None = None  # the zone's occupancy
    picture: bool = True
    clip: bool = True

    def __post_init__(self) -> None:
        fits = {
            "place": ("enter", "cross", "linger"),
            "classes": ("enter", "cross", "linger", "start"),
            "direction": ("cross",),
            "after": ("enter", "trouble"),
            "above": ("enter", "linger"),
        }
        for key, events in fits.items():
            if getattr(self, key) not in (None, ()) and self.on not in events:
                raise ValueError(f"{key} means nothing with on = {self.on!r}")

    def missing_place(self, places: Places) -> str | None:
        """What it needs and the camera lacks, in words."""
        kind, named = ("line", places.lines) if self.on == "cross" else ("zone", places.zones)
        if self.on in ("start", "trouble") or (self.place in named if self.place else named):
            return None
        return f"{kind} {self.place!r}" if self.place else kind

    def concerns(self, event: Fields) -> bool:
        return (
            event["type"] == self.on
            and self.place in (None, event.get("line"), event.get("zone"))
            and self.direction in (None, event.get("direction"))
            and (not self.classes or event["class"] in self.classes)
        )

    def is_armed(self, moment: float) -> bool:
        """In local time. Hours that pass midnight belong to the day on which they begin."""
        local = datetime.fromtimestamp(moment)
        if self.hours:
            begin, end = (_minutes(text) for text in self.hours.replace("\u2013", "-").split("-"))
            since_begin = (60 * local.hour + local.minute - begin) % 1440
            if since_begin >= ((end - begin) % 1440 or 1440):
                return False
            local -= timedelta(minutes=since_begin)
        return not self.days or get_args(Day)[local.weekday()] in self.days


class Cooldowns:
    def __init__(self) -> None:
        self._raised_at: dict[str, float] = {}  # by rule

    def admit(self, name: str, rule: Rule, moment: float) -> bool:
        """Whether the rule is armed and has rested. If so, it is taken to be raised, and its cooldown begins."""
        if time.monotonic() - self._raised_at.get(name, -math.inf) < rule.cooldown or not rule.is_armed(moment):
            return False
        self._raised_at[name] = time.monotonic()
        return True


def _minutes(text: str) -> int:
    hours, minutes = text.split(":")
    return 60 * int(hours) + int(minutes)
