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
    common_tuning: Tuning  # for a class that is taught later
    scene_file: Path
    lesson_file: Path
    alert_folder: Path
    waiting_file: Path
    places: Places = field(default_factory=Places)
    counts: bool = False  # it makes events
    alerts: dict[str, Rule] = field(default_factory=dict)  # on its events
    named_classes: frozenset[str] = frozenset()  # that the config relies on

    def finding(self, classes: list[str]) -> Plan:
        return replace(self, tunings={name: self.tunings.get(name, self.common_tuning) for name in classes})

    def can_switch_to(self, other: Plan) -> bool:
        """Whether a camera that runs by this plan can go on by the other, with its tracks."""
        switchable = {key: getattr(other, key) for key in ("places", "counts", "alerts", "named_classes")}
        return replace(self, **switchable) == other

    def same_scene_as(self, other: Plan) -> bool:
        """Whether visits that began under this plan still mean something under the other."""
        same_source = self.address.fingerprint == other.address.fingerprint
        return same_source and self.options.rotate == other.options.rotate
