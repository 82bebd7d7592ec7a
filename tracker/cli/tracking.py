"""The `track` command."""

import dataclasses
import os
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from codebook.errors import InputError
from tracker.cli.shared import PATH, check_apart, parse_box, progress, source_options
from tracker.compiling import saying_if_slow
from tracker.video.options import SourceOptions

if TYPE_CHECKING:
    from tracker.config.loading import Config


def choose_camera(config: Config, camera: str | None) -> str:
    name = camera or (next(iter(config.cameras)) if len(config.cameras) == 1 else "")
    if name not in config.cameras:
        raise InputError(f"{config.path}: choose one of {', '.join(config.cameras)} with --camera")
    return name


@click.command()
@click.argument("video")
@click.option(
    "--mot", type=PATH, help="Write MOTChallenge rows for every frame. The default, without other output: stdout."
)
@click.option("--frames", type=click.IntRange(1, 2**62), help="Stop after so many.")
@click.option("--model", "models", multiple=True, help="A file, or a packaged model's name. May be repeated. [person]")
@click.option(
    "--box",
    "boxes",
    multiple=True,
    metavar="X,Y,W,H",
    help="Follow only this, from the first frame. Pixels count from 1. May be repeated.",
)
@click.option("--render", type=PATH, help="Write a video with the tracks drawn.")
@click.option("--votes", is_flag=True, help="Add the class and instance voting images to --render.")
@click.option("--events", type=PATH, help="Write events as lines of JSON.")
@click.option("--config", type=PATH, help="Take a camera's places, models and other settings from this file.")
@click.option("--camera", help="Which one, if it has several.")
@click.option("--lessons", type=PATH, help="A camera's lessons. With --config, its own are the default.")
@click.option("--adapt/--no-adapt", default=True, help="Whether each target learns which entries are its own.")
@source_options
def track(
    video: str,
    mot: Path | None,
    frames: int | None,
    models: tuple[str, ...],
    boxes: tuple[str, ...],
    render: Path | None,
    votes: bool,
    events: Path | None,
    config: Path | None,
    camera: str | None,
    lessons: Path | None,
    adapt: bool,
    given: dict[str, Any],
) -> None:
    """Track what is in VIDEO, a file, a folder of images or a stream, as fast as it decodes."""
    from codebook.detection.model import Model, find_model
    from tracker.cli.outputs import Outputs, labels_beside
    from tracker.config.loading import load
    from tracker.config.planning import check_classes, model_files, named_classes
    from tracker.core.settings import ONE_TARGET, Settings
    from tracker.events.counter import Counter
    from tracker.events.places import Places
    from tracker.learning.teacher import teach_from
    from tracker.pipeline import Pipeline
    from tracker.video import address, opening
    from tracker.warm_up import warm_up

    if (votes and not render) or (camera and not config):
        raise InputError("--votes needs --render, and --camera needs --config")
    starts, paths, inputs = list(map(parse_box, boxes)), list(map(find_model, models)), [Path(video)]
    places, options = Places(), SourceOptions()
    if config:
        loaded = load(config)
        name = choose_camera(loaded, camera)
        places, options = loaded.places[name], loaded.cameras[name].options(loaded.folder)
        paths, inputs = paths or [file.path for file in model_files(loaded, name)], inputs + loaded.files()
        if not (lessons or models) and loaded.lesson_file(name).exists():
            lessons = loaded.lesson_file(name)
    paths, options = paths or [find_model("person")], dataclasses.replace(options, **given)
    inputs += [*paths, *labels_beside(Path(video))]
    check_apart([*inputs, lessons, options.ca_file, options.certificate], [mot, render, events])
    chosen, known_places = teach_from(list(map(Model.load, paths)), lessons)
    source = opening.open_source(address.parse(video), options)
    if not models:
        check_classes([model.name for model in chosen], named_classes(places, {}))
    tunings = loaded.tunings(name, [model.name for model in chosen]) if config else None
    counts = bool(events or (render and (places.lines or places.zones)))
    with saying_if_slow(lambda notice: click.echo(notice, err=True) if os.isatty(2) else None):
        warm_up(chosen, counts or bool(places.masks))
    settings = dataclasses.replace(ONE_TARGET if starts else Settings(rate=options.rate), adapt=adapt)
    pipeline, failure = Pipeline(chosen, settings, Counter(places), counts, tunings=tunings), None
    pipeline.tracker.attend_to(known_places)
    total, number = min(filter(None, (frames, source.count)), default=None), 0
    with Outputs(pipeline, mot, events, render, votes, source.rate) as outputs:
        try:
            for time, frame in progress(islice(source.frames(), frames), "frames", total):
                picture = cache(frame.picture)
                due = pipeline.tracker.due(time)
                tracks, happened = pipeline.step(picture(), time) if due else (pipeline.coast(time), [])
                if starts and not number:
                    for box in starts:
                        pipeline.follow(picture(), box, time)
                    tracks = pipeline.coast(time)
                number += 1
                outputs.add(number, time, picture, tracks, happened)
        except (KeyboardInterrupt, InputError) as error:
            # A stream cannot be read again, so what it gave is kept. A file can, so any older output is.
            if not (source.live and number):
                raise
            failure = error if isinstance(error, InputError) else None
        outputs.add_last(pipeline.finish())
    if failure:
        raise InputError(f"{failure}; the results of its {number} frames are kept")
    if total and number < 0.95 * total and not source.live:
        click.echo(f"{source.label}: only {number} of its {source.count} frames could be decoded", err=True)
