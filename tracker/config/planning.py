"""From a config to plans: loading the models, and checking what the file alone cannot show."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from codebook.detection.model import Model, find_model
from codebook.errors import InputError
from tracker.alerts.rules import Rule
from tracker.config.loading import Config
from tracker.config.plan import ModelFile, Plan
from tracker.events.places import Place, Places
from tracker.learning import lessons
from tracker.video.opening import try_recording


class Models(dict[ModelFile, Model]):
    """Each file is loaded once, so that cameras share its memory."""

    def __missing__(self, file: ModelFile) -> Model:
        self[file] = Model.load(file.path)
        return self[file]

    def keep_only(self, plans: Iterable[Plan]) -> None:
        for file in self.keys() - {file for plan in plans for file in plan.models}:
            del self[file]


def model_files(config: Config, camera: str) -> tuple[ModelFile, ...]:
    named = config.cameras[camera].model
    paths = [find_model(name, config.folder) for name in ([named] if isinstance(named, str) else named)]
    return tuple(ModelFile(path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths)


def named_classes(places: Places, rules: dict[str, Rule]) -> dict[str, str]:
    """Each class that a place or an alert is limited to, with the name of one that is."""
    named: list[tuple[str, Place | Rule]] = [
        *places.lines.items(),
        *places.zones.items(),
        *places.masks.items(),
        *rules.items(),
    ]
    return {name: title for title, each in named for name in each.classes}


def check_classes(classes: list[str], named: dict[str, str]) -> None:
    for name, title in named.items():
        if name not in classes:
            raise InputError(f"{title} names the class {name!r}, but its models find {', '.join(classes)}")


def classes_found(models: list[Model], lesson_file: Path, wanted: frozenset[str]) -> list[str]:
    """A camera can run without lessons that cannot be read, unless a `wanted` class depends on them."""
    own = [model.name for model in models]
    if len(set(own)) < len(own):
        raise InputError("two of its models find the same class")
    if wanted.difference(own):
        return lessons.classes_of(models, lessons.load_if_any(lesson_file))
    with suppress(InputError):
        return lessons.classes_of(models, lessons.load_without_frames(lesson_file))
    return own


def make_plan(config: Config, name: str, models: Models) -> Plan:
    camera, places, files = config.cameras[name], config.places[name], model_files(config, name)
    rules = {
        title: each.rule() for title, each in config.alerts.items() if each.camera == name and each.on != "trouble"
    }
    named = named_classes(places, rules)
    wanted = frozenset([*named, *camera.classes])
    classes = classes_found([models[file] for file in files], config.lesson_file(name), wanted)
    check_classes(classes, named)
    return Plan(
        name=name,
        address=config.address(name),
        options=camera.options(config.folder),
        loop=camera.loop,
        models=files,
        tunings=config.tunings(name, classes),
        common_tuning=config.common_tuning(name),
        scene_file=config.state_folder / f"{name}.scene.npz",
        lesson_file=config.lesson_file(name),
        alert_folder=config.alert_folder,
        waiting_file=config.state_folder / f"{name}.waiting.json",
        places=places,
        counts=camera.counts or bool(rules),
        alerts=rules,
        named_classes=wanted,
    )


def make_plans(config: Config, models: Models, try_files: bool = True) -> dict[str, Plan]:
    """A camera may be away for now, but a file that cannot be played is a mistake in the config."""
    plans = {}
    for name in config.cameras:
        try:
            plans[name] = plan = make_plan(config, name, models)
            if try_files and not plan.address.live:
                try_recording(plan.address, plan.options)
        except InputError as error:
            raise (InputError(f"[cameras.{name}]: {error}") if config.path else error) from None
    return plans
