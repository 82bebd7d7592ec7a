"""One camera of a config, with everything that its process needs."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tracker.alerts.rules import Rule
from tracker.core.tuning import Tuning
from tracker.events.places import Places
from tracker.video.address import Address
from tracker.video.options import SourceOptions


class ModelFile(NamedTuple):
    """Equal for as long as the file stays the same."""

    path: Path
    modified: int
    size: int


@dataclass(frozen=True)
class Plan:
    name: str
    address: Address
    options: SourceOptions
    loop: bool
    models: tuple[ModelFile, ...]
    tunings: dict[str, Tuning]  # by class
    scene_file: Path
    alert_folder: Path
    places: Places = field(default_factory=Places)
    counts: bool = False  # it makes events
    alerts: dict[str, Rule] = field(default_factory=dict)  # on its events

    def can_switch_to(self, other: "Plan") -> bool:
        """Whether a camera that runs by this plan can go on by the other, with its tracks."""
        return replace(self, places=other.places, counts=other.counts, alerts=other.alerts) == other

    def same_scene_as(self, other: "Plan") -> bool:
        """Whether visits that began under this plan still mean something under the other."""
        same_source = self.address.fingerprint == other.address.fingerprint
        return same_source and self.options.rotate == other.options.rotate
