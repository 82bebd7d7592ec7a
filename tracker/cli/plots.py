"""Charts."""

from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure

from codebook.arrays import Array
from codebook.errors import InputError
from codebook.files import replacing
from tracker.events.report import Row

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


def precision_and_recall(curve: "Curve", name: str, path: Path) -> None:
    figure = Figure((5, 5), layout="tight")
    title = f"{name}: AP {curve.average_precision:.1f}"
    axes = figure.add_subplot(xlim=(0, 1), ylim=(0, 1.02), xlabel="recall", ylabel="precision", title=title)
    axes.plot(curve.recall, curve.precision)
    axes.grid()
    _save(figure, path)


def _counts(axes: Axes, rows: list[Row]) -> None:
    if not rows:
        return
    first, zone = rows[0].hour, rows[0].hour.tzinfo
    hours = np.array([round((row.hour - first).total_seconds() / 3600) for row in rows])
    edges, lines = date2num(first) + np.arange(hours[-1] + 2) / 24, np.array([row.line for row in rows])  # type: ignore[no-untyped-call]
    for line in np.unique(lines):
        for way in ("forward", "backward"):
            counts = np.bincount(hours, np.array([getattr(row, way) for row in rows]) * (lines == line))
            axes.step(edges, np.append(counts, counts[-1]), where="post", label=f"{line} {way}")
    axes.xaxis.set_major_locator(locator := AutoDateLocator(zone))  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
    axes.set_ylim(0)
    axes.legend(handles=axes.get_lines()[:MAX_NAMED], loc="upper left", fontsize="small")


def counts_and_paths(rows: list[Row], heat: dict[str, Array], path: Path) -> None:
    """A row of two panels for each camera."""
    cameras = sorted({row.camera for row in rows} | heat.keys())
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
        left.set(title=f"{camera}: crossings an hour")
        _counts(left, [row for row in rows if row.camera == camera])
        right.set(title=f"{camera}: tracks through each place", xticks=[], yticks=[])
        if camera in heat:
            figure.colorbar(right.imshow(heat[camera], "inferno", PowerNorm(0.5)))
    _save(figure, path)
