"""From a config to plans: loading the models, and checking what the file alone cannot show."""

from collections.abc import Iterable

from codebook.detection.model import Model, find_model
from codebook.errors import InputError
from tracker.alerts.rules import Rule
from tracker.config.loading import Config
from tracker.config.plan import ModelFile, Plan
from tracker.events.places import Place, Places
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


def check_classes(models: list[Model], places: Places, rules: dict[str, Rule]) -> None:
    classes = [model.name for model in models]
    if len(set(classes)) < len(classes):
        raise InputError("two of its models find the same class")
    named: list[tuple[str, Place | Rule]] = [
        *places.lines.items(),
        *places.zones.items(),
        *places.masks.items(),
        *rules.items(),
    ]
    for title, each in named:
        if unknown := set(each.classes) - set(classes):
            raise InputError(f"{title} names the class {min(unknown)!r}, but its models find {', '.join(classes)}")


def make_plans(config: Config, models: Models, try_files: bool = True) -> dict[str, Plan]:
    """A camera may be away for now, but a file that cannot be played is a mistake in the config."""
    plans = {}
    for name, camera in config.cameras.items():
        rules = {
            title: each.rule() for title, each in config.alerts.items() if each.camera == name and each.on != "trouble"
        }
        try:
            address, options, files = config.address(name), camera.options(config.folder), model_files(config, name)
            check_classes([models[file] for file in files], config.places[name], rules)
            tunings = config.tunings(name, [models[file].name for file in files])
            if try_files and not address.live:
                try_recording(address, options)
        except InputError as error:
            raise (InputError(f"[cameras.{name}]: {error}") if config.path else error) from None
        scene_file = config.state_folder / f"{name}.scene.npz"
        places, counts = config.places[name], camera.counts or bool(rules)
        plans[name] = Plan(
            name, address, options, camera.loop, files, tunings, scene_file, config.alert_folder, places, counts, rules
        )
    return plans
