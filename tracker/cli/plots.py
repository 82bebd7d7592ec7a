"""Charts."""

from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from codebook.arrays import Array
from codebook.errors import InputError
from codebook.files import replacing
from codebook.imaging.images import read_image
from tracker.reports.periods import Periods
from tracker.reports.tables import Rows, Table

if TYPE_CHECKING:
    from codebook.detection.scoring import Curve

SUFFIXES = (".png", ".svg", ".pdf")
MAX_CAMERAS = 64
MAX_NAMED = 12  # curves in a legend
matplotlib.rcParams["text.parse_math"] = False  # a name may hold a dollar sign


def _save(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a plot's name must end in one of {', '.join(SUFFIXES)}")
    with replacing(path) as draft:
        figure.savefig(draft)


def precision_and_recall(curve: Curve, name: str, path: Path) -> None:
    figure = Figure((5, 5), layout="tight")
    title = f"{name}: AP {curve.average_precision:.1f}"
    axes = figure.add_subplot(xlim=(0, 1), ylim=(0, 1.02), xlabel="recall", ylabel="precision", title=title)
    axes.plot(curve.recall, curve.precision)
    axes.grid()
    _save(figure, path)


def _curves(axes: Axes, table: Table, periods: Periods, rows: Rows) -> None:
    """A step for each period. Where nothing happened, a count is 0 and a speed is missing."""
    if not rows:
        return
    starts = periods.covering(min(rows).start.timestamp(), max(rows).start.timestamp())
    columns, curves = {start: n for n, start in enumerate(starts)}, dict[str, Array]()
    for key, figures in sorted(rows.items()):
        for figure in table.drawn:
            blank = np.full(len(starts), np.nan if figure.endswith("kmh") else 0.0)
            curve = curves.setdefault(f"{key.place}, {key.name}: {figure}", blank)
            curve[columns[key.start]] = figures[table.figures.index(figure)]
    edges, zone = date2num([*starts, periods.end(starts[-1])]), starts[0].tzinfo  # type: ignore[no-untyped-call]
    for label, curve in curves.items():
        axes.step(edges, np.append(curve, curve[-1]), where="post", label=label)
    axes.xaxis.set_major_locator(locator := AutoDateLocator(zone))  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
    axes.set_ylim(0)
    axes.legend(handles=axes.get_lines()[:MAX_NAMED], loc="upper left", fontsize="small")


def _heat(axes: Axes, heat: Array, scene: Path | None) -> AxesImage:
    if scene is None:
        return axes.imshow(heat, "inferno", PowerNorm(0.5))
    extent = axes.imshow(read_image(scene)[..., ::-1]).get_extent()
    return axes.imshow(heat, "inferno", PowerNorm(0.5), alpha=0.85 * (heat / heat.max()) ** 0.25, extent=extent)


def report(table: Table, periods: Periods, rows: Rows, heat: dict[str, Array], scene: Path | None, path: Path) -> None:
    """A row of two panels for each camera."""
    cameras = sorted({key.camera for key in rows} | heat.keys())
    if scene and len(cameras) > 1:
        raise InputError("--scene shows one camera, so choose it with --camera")
    if not 0 < len(cameras) <= MAX_CAMERAS:
        raise InputError(f"a plot needs events of 1 to {MAX_CAMERAS} cameras, and there are {len(cameras)}")
    height = 3.4 * len(cameras)
    figure = Figure((13, height))
    margins = {
        "left": 0.06,
        "right": 0.97,
        "top": 1 - 0.4 / height,
        "bottom": 0.5 / height,
        "hspace": 0.35,
        "wspace": 0.08,
    }
    panels = figure.subplots(len(cameras), 2, squeeze=False, width_ratios=(3, 2), gridspec_kw=margins)
    for camera, (left, right) in zip(cameras, panels, strict=True):
        left.set(title=f"{camera}: {table.place}s, by {periods.period}")
        _curves(left, table, periods, {key: figures for key, figures in rows.items() if key.camera == camera})
        right.set(title=f"{camera}: tracks through each place", xticks=[], yticks=[])
        if camera in heat:
            figure.colorbar(_heat(right, heat[camera], scene))
    _save(figure, path)
