"""The `report` command."""

import sys
from datetime import datetime
from pathlib import Path

import click

from codebook.files import replacing
from tracker.cli.shared import DEFAULT_CONFIG, PATH, check_apart

MOMENT = click.DateTime(["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M"])


def unix_seconds(local: datetime) -> float:
    """The first and the last days of the calendar have no local time, and no events."""
    return min(max(local, datetime(2, 1, 1)), datetime(9998, 1, 1)).timestamp()


@click.command()
@click.argument("config", type=PATH, default=DEFAULT_CONFIG)
@click.option("--csv", type=PATH, help="Write the counts here, instead of printing them.")
@click.option("--plot", type=PATH, help="Draw the counts and a heat map of paths, as .png, .svg or .pdf.")
@click.option("--camera", help="Only this one.")
@click.option("--since", type=MOMENT, help="In local time.")
@click.option("--until", type=MOMENT, help="Up to, but without, this moment.")
def report(
    config: Path,
    csv: Path | None,
    plot: Path | None,
    camera: str | None,
    since: datetime | None,
    until: datetime | None,
) -> None:
    """Count crossings by hour and line, from CONFIG's event log. CONFIG may also be the .sqlite log itself."""
    from codebook.errors import InputError
    from tracker.config.loading import load
    from tracker.events import log_file, report

    loaded = None if config.suffix == ".sqlite" else load(config)
    path = loaded.event_log if loaded else config
    check_apart([path, Path(f"{path}-wal"), *(loaded.files() if loaded else ())], [csv, plot])
    span = report.Span(unix_seconds(since or datetime.min), unix_seconds(until or datetime.max), camera)
    with log_file.reading(path) as database:
        cameras = [name for (name,) in database.execute("SELECT camera FROM cameras")]
        if camera is not None and camera not in cameras:
            raise InputError(f"{path}: has no camera {camera!r}; it has {', '.join(cameras) or 'none'}")
        rows, heat = report.hourly(database, span), report.heat_maps(database, span) if plot else {}
    if plot:
        from tracker.cli import plots

        plots.counts_and_paths(rows, heat, plot)
    if csv:
        with replacing(csv) as draft, draft.open("w", encoding="utf-8") as file:
            report.write_csv(rows, file)
    else:
        report.write_csv(rows, sys.stdout)
