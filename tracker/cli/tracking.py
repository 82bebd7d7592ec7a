"""The `track` command."""

import json
import sys
from contextlib import ExitStack
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from codebook.errors import InputError
from codebook.files import replacing
from tracker.cli.shared import PATH, check_apart, progress
from tracker.footprint import release_start_code

if TYPE_CHECKING:
    from tracker.events.analysis import Analysis

RENDER_WIDTH, VOTES_WIDTH = 3840, 960  # at most


def parse_box(text: str) -> list[float]:
    """Counted from 0, where the option counts from 1."""
    try:
        x, y, w, h = map(float, text.replace(",", " ").split())
    except ValueError:
        raise InputError(f"--box needs four numbers, X,Y,W,H, not {text!r}") from None
    return [x - 1, y - 1, w, h]


def make_analysis(
    models: tuple[str, ...], config: Path | None, camera: str | None, alone: bool, adapt: bool, counts: bool
) -> "Analysis":
    from dataclasses import replace

    from codebook.model import Model
    from tracker.core.settings import ONE_TARGET, Settings
    from tracker.events.analysis import Analysis
    from tracker.events.places import Places
    from tracker.events.warm import warm_up

    release_start_code()
    settings, places = replace(ONE_TARGET if alone else Settings(), adapt=adapt), Places()
    chosen = [Model.load(name) for name in models or ([] if config else ["person"])]
    if config:
        from tracker.daemon.config import load
        from tracker.daemon.plan import camera_models

        loaded = load(config)
        name = camera or (next(iter(loaded.cameras)) if len(loaded.cameras) == 1 else "")
        if name not in loaded.cameras:
            raise InputError(f"{config}: choose one of {', '.join(loaded.cameras)} with --camera")
        chosen, places = chosen or [*camera_models(loaded, name)], loaded.places[name]
        settings = settings if alone else replace(settings, rate=loaded.cameras[name].rate)
    release_start_code()
    warm_up(chosen, places, counts)
    release_start_code()
    return Analysis(chosen, places, counts, settings)


@click.command()
@click.argument("video")
@click.option(
    "--mot", type=PATH, help="Write MOTChallenge rows for every frame. The default, without other output: stdout."
)
@click.option("--frames", type=click.IntRange(1, 2**62), help="Stop after so many.")
@click.option("--model", "models", multiple=True, help="A file, person (the default) or vehicle. May be repeated.")
@click.option("--box", metavar="X,Y,W,H", help="Follow this one target from the first frame. Pixels count from 1.")
@click.option("--render", type=PATH, help="Write a video with the tracks drawn.")
@click.option("--votes", is_flag=True, help="Add the class and instance voting images to --render.")
@click.option("--events", type=PATH, help="Write events as lines of JSON.")
@click.option("--config", type=PATH, help="Take a camera's lines, zones, masks, models and rate from this file.")
@click.option("--camera", help="Which one, if it has several.")
@click.option("--adapt/--no-adapt", default=True, help="Whether each target learns which entries are its own.")
def track(
    video: str,
    mot: Path | None,
    frames: int | None,
    models: tuple[str, ...],
    box: str | None,
    render: Path | None,
    votes: bool,
    events: Path | None,
    config: Path | None,
    camera: str | None,
    adapt: bool,
) -> None:
    """Track what is in VIDEO, a file, a folder of images or a stream, as fast as it decodes."""
    import numpy as np

    from tracker.video import address, opening

    if (votes and not render) or (camera and not config):
        raise InputError("--votes needs --render, and --camera needs --config")
    check_apart([video, config, *models], [mot, render, events])
    start, source = box and parse_box(box), opening.open_source(address.parse(video))
    analysis = make_analysis(models, config, camera, bool(start), adapt, bool(events))
    with ExitStack() as stack:

        def writer(path: Path) -> TextIO:
            return stack.enter_context(stack.enter_context(replacing(path)).open("w", encoding="utf-8"))

        rows = writer(mot) if mot else None if render or events else sys.stdout
        log = writer(events) if events else None
        if render:
            from tracker.video import drawing, recording

            record = stack.enter_context(recording.recording(render, source.rate))
        total = min(filter(None, (frames, source.count)), default=None)
        for number, (time, frame) in enumerate(progress(islice(source.frames(), frames), "frames", total), 1):
            picture = cache(frame.picture)
            due = analysis.tracker.due(time)
            tracks, happened = analysis.step(picture(), time) if due else (analysis.coast(time), [])
            if start and number == 1:
                analysis.tracker.follow(picture(), np.array(start), time)
                tracks = analysis.coast(time)
            for each in tracks if rows else ():
                x, y, w, h = each.box
                print(
                    f"{number},{each.id},{x + 1:.1f},{y + 1:.1f},{w:.1f},{h:.1f},{each.score:.2f},-1,-1,-1", file=rows
                )
            stamp = {"frame": number, "time": round(time, 3)}
            if log:
                log.writelines(json.dumps(stamp | event) + "\n" for event in happened)
            if render:
                image = drawing.render(picture(), tracks, VOTES_WIDTH if votes else RENDER_WIDTH)
                record(drawing.add_votes(image, analysis.tracker.voting_images(picture())) if votes else image)
        if log:
            log.writelines(json.dumps(stamp | event) + "\n" for event in analysis.finish())
    if total and number < 0.95 * total:
        click.echo(f"{source.label}: only {number} of its {source.count} frames could be decoded", err=True)
