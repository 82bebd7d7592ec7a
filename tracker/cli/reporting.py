"""The `report` command."""

import gc
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from codebook.errors import InputError
from codebook.files import replacing
from tracker.cli.shared import DEFAULT_CONFIG, PATH, check_apart

if TYPE_CHECKING:
    from codebook.arrays import Array
    from tracker.reports.periods import Period
    from tracker.reports.tables import Subject

MOMENT = click.DateTime(["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M"])


def unix_seconds(local: datetime) -> float:
    """The first and the last days of the calendar have no local time, and no events."""
    return min(max(local, datetime(2, 1, 1)), datetime(9998, 1, 1)).timestamp()


def logs_of(sources: tuple[Path, ...]) -> tuple[dict[str, Path], list[Path], set[str]]:
    """Each log, by what its cameras' names are to begin with; the files not to write over; and the configs' cameras."""
    from tracker.config.loading import load
    from tracker.reports.logs import check_distinct

    paths, inputs, cameras = [], [], set[str]()
    for source in sources:
        config = None if source.suffix == ".sqlite" else load(source)
        paths.append(path := config.event_log if config else source)
        inputs += [path, Path(f"{path}-wal"), *(config.files() if config else ())]
        cameras.update(config.cameras if config else ())
    check_distinct(paths)
    distinct = len({source.stem for source in sources}) == len(sources)
    prefixes = [""] if len(sources) == 1 else [f"{source.stem if distinct else source}/" for source in sources]
    return dict(zip(prefixes, paths, strict=True)), inputs, cameras


@click.command()
@click.argument("sources", metavar="[CONFIG]...", type=PATH, nargs=-1)
@click.option("--of", type=click.Choice(["lines", "zones", "speeds"]), help="[lines; zones if nothing was crossed]")
@click.option("--by", type=click.Choice(["15min", "hour", "day", "week", "month"]), default="hour", show_default=True)
@click.option("--csv", type=PATH, help="Write the table here, instead of printing it.")
@click.option("--plot", type=PATH, help="Draw it, and a heat map of paths, as .png, .svg or .pdf.")
@click.option("--scene", type=PATH, help="A picture from the camera, to lay the heat map over.")
@click.option("--camera", help="Only this one.")
@click.option("--since", type=MOMENT, help="In local time.")
@click.option("--until", type=MOMENT, help="Up to, but without, this moment.")
def report(
    sources: tuple[Path, ...],
    of: Subject | None,
    by: Period,
    csv: Path | None,
    plot: Path | None,
    scene: Path | None,
    camera: str | None,
    since: datetime | None,
    until: datetime | None,
) -> None:
    """Add up crossings, visits or speeds from each CONFIG's event log. A CONFIG may also be the .sqlite log itself."""
    from tracker.events import log_rows
    from tracker.reports import logs, tables
    from tracker.reports.heat import heat_maps
    from tracker.reports.periods import Periods, Span

    if scene and not plot:
        raise InputError("--scene needs --plot")
    gc.disable()  # it would walk every visit again and again, and free nothing
    paths, inputs, configured = logs_of(sources or (DEFAULT_CONFIG,))
    check_apart([*inputs, scene], [csv, plot])
    span = Span(unix_seconds(since or datetime.min), unix_seconds(until or datetime.max), camera)
    periods, heat = Periods(by), dict[str, "Array"]()
    with logs.reading(paths) as databases:
        counted = {row[:2] for each in databases.values() for row in log_rows.rows(each, "totals")}
        if camera is not None and camera not in (cameras := sorted({name for name, _ in counted})):
            raise InputError(f"there is no camera {camera!r} in the log; it has {', '.join(cameras) or 'none'}")
        current = {camera} if camera else configured  # the log may also hold cameras that are gone, such as the demo
        types = {kind for name, kind in counted if name in current or not current}
        table = tables.TABLES[of or ("zones" if "enter" in types and "cross" not in types else "lines")]
        rows = logs.joined(table, databases, span, periods)
        for prefix, database in databases.items() if plot else ():
            heat |= {prefix + name: each for name, each in heat_maps(database, span).items()}
    if plot:
        from tracker.cli import plots

        plots.report(table, periods, rows, heat, scene, plot)
    if csv:
        with replacing(csv) as draft, draft.open("w", encoding="utf-8") as file:
            tables.write_csv(table, periods, rows, file)
    else:
        tables.write_csv(table, periods, rows, sys.stdout)
