"""A change that is made on the page: what to ask first, so that no total changes its meaning unnoticed."""

import msgspec
import numpy as np

from codebook.errors import InputError
from tracker.config.editing import Edit, save_place
from tracker.config.loading import Config
from tracker.events import log_file
from tracker.web.daemon import Daemon

COUNTED_AS = {"lines": "cross", "zones": "enter"}


def counted_names(config: Config, edit: Edit) -> set[str]:
    """Of this camera's places of this kind, present or past, those that have totals."""
    with log_file.reading_or_empty(config.event_log) as database:
        query = "SELECT place FROM totals WHERE camera = ? AND type = ? AND count > 0"
        return {name for (name,) in database.execute(query, (edit.camera, COUNTED_AS[edit.kind]))}


def question(config: Config, edit: Edit, counted: set[str]) -> str | None:
    if edit.points is None:
        return f"Remove {edit.name or 'the ground'}?"
    if edit.kind == "ground" or edit.name == edit.was:
        return None
    warnings = []
    if edit.name in getattr(config.places[edit.camera], edit.kind):
        warnings.append(f"There is a {edit.name} already, which this replaces.")
    if edit.name in counted:
        warnings.append(f"The log has totals for {edit.name}, which this adds to.")
    if edit.was in counted:
        warnings.append(f"What was counted so far stays under the name {edit.was}.")
    return " ".join([*warnings, "Save?"]) if warnings else None


def keeping_direction(config: Config, edit: Edit, counted: set[str]) -> Edit:
    """A line that has counted keeps its forward side, from whichever end it is drawn again."""
    old = config.places[edit.camera].lines.get(edit.name)
    if edit.kind != "lines" or not old or not edit.points or len(edit.points) != 2:
        return edit
    is_reversed = np.diff(edit.points, axis=0)[0] @ np.diff(old.points, axis=0)[0] < 0
    return msgspec.structs.replace(edit, points=edit.points[::-1]) if is_reversed and edit.name in counted else edit


def apply(daemon: Daemon, edit: Edit) -> dict[str, str]:
    """It has taken effect on return, unless the answer is a `question`."""
    config = daemon.config
    if edit.camera not in config.places:
        raise InputError(f"there is no camera {edit.camera!r}")
    counted = counted_names(config, edit) if edit.kind in COUNTED_AS else set()
    if not edit.confirmed and (text := question(config, edit, counted)):
        return {"question": text}
    save_place(config, keeping_direction(config, edit, counted))
    if refusal := daemon.reload():
        raise InputError(f"It is saved, but is not in effect: {refusal}")
    return {}
