"""A change that is made on the page: what to ask first, so that no total changes its meaning unnoticed."""

import msgspec
import numpy as np

from codebook.errors import InputError
from tracker.config.editing import Edit, save_place
from tracker.config.loading import Config
from tracker.events import log_file
from tracker.web.daemon import Daemon

COUNTED_AS = {"lines": "cross", "zones": "enter"}


def has_totals(config: Config, edit: Edit, name: str | None) -> bool:
    if edit.kind not in COUNTED_AS or not config.event_log.is_file():
        return False
    with log_file.reading(config.event_log) as database:
        query = "SELECT 1 FROM totals WHERE camera = ? AND type = ? AND place = ? AND count > 0"
        return bool(database.execute(query, (edit.camera, COUNTED_AS[edit.kind], name)).fetchone())


def question(config: Config, edit: Edit) -> str | None:
    if edit.points is None:
        return f"Remove {edit.name or 'the ground'}?"
    if edit.kind == "ground" or edit.name == edit.was:
        return None
    warnings = []
    if edit.name in getattr(config.places[edit.camera], edit.kind):
        warnings.append(f"There is a {edit.name} already, which this replaces.")
    if has_totals(config, edit, edit.name):
        warnings.append(f"The log has totals for {edit.name}, which this adds to.")
    if has_totals(config, edit, edit.was):
        warnings.append(f"What was counted so far stays under the name {edit.was}.")
    return " ".join([*warnings, "Save?"]) if warnings else None


def keeping_direction(config: Config, edit: Edit) -> Edit:
    """A line that has counted keeps its forward side, from whichever end it is drawn again."""
    old = config.places[edit.camera].lines.get(edit.name)
    if edit.kind != "lines" or not old or not edit.points or len(edit.points) != 2:
        return edit
    is_reversed = np.diff(edit.points, axis=0)[0] @ np.diff(old.points, axis=0)[0] < 0
    return (
        msgspec.structs.replace(edit, points=edit.points[::-1])
        if is_reversed and has_totals(config, edit, edit.name)
        else edit
    )


def apply(daemon: Daemon, edit: Edit) -> dict[str, str]:
    """It has taken effect on return, unless the answer is a `question`."""
    config = daemon.config
    if edit.camera not in config.places:
        raise InputError(f"there is no camera {edit.camera!r}")
    if not edit.confirmed and (text := question(config, edit)):
        return {"question": text}
    save_place(config, keeping_direction(config, edit))
    if refusal := daemon.reload():
        raise InputError(f"It is saved, but is not in effect: {refusal}")
    return {}
