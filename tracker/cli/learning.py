"""The commands that make and judge models."""

import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from codebook.errors import InputError
from codebook.files import replacing
from tracker.cli.shared import PATH, check_apart, progress, source_options
from tracker.video.options import SourceOptions

if TYPE_CHECKING:
    from codebook.labels.dataset import Dataset, Lazy

CLASSES = click.option("--class", "classes", multiple=True, metavar="NAME", help="Repeat it to treat several as one.")
SKIP_MISSING = click.option("--skip-missing", is_flag=True, help="Go on without images that the labels name in vain.")
SURE = 0.5  # the score from which a detection is printed and drawn


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(100)


def labelled(dataset: Dataset, names: list[str], skip_missing: bool) -> list[Lazy]:
    from codebook.labels.dataset import load

    if report := dataset.drop_missing(skip_missing):
        click.echo(report, err=True)
    return [partial(load, entry, names) for entry in dataset.entries]


@click.command()
@click.argument("data", type=PATH, required=False)
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL")
@CLASSES
@click.option("--name", help="What tracks will call the class. The default is its name in the labels.")
@click.option("--backgrounds", type=PATH, help="A folder of pictures without the class, such as false alarms.")
@click.option("--exemplars-only", is_flag=True, help="Only keep the patches, and learn no codebook.")
@click.option("--extend", metavar="MODEL", help="Add to this model, instead of starting afresh.")
@click.option("--mot", type=PATH, help="The MOTChallenge rows, when DATA is a video. The default is gt.txt beside it.")
@SKIP_MISSING
@source_options
def train(
    data: Path | None,
    output: Path,
    classes: tuple[str, ...],
    name: str | None,
    backgrounds: Path | None,
    exemplars_only: bool,
    extend: str | None,
    mot: Path | None,
    skip_missing: bool,
    given: dict[str, Any],
) -> None:
    """Make a model from DATA: labels in COCO, Pascal VOC, YOLO, CVAT or LabelMe format, or a video with MOT rows."""
    from codebook.detection.model import Model
    from codebook.labels.reading import read_dataset, read_images
    from codebook.training import trainer
    from tracker.learning import labelled_video as footage

    if not data and not (extend and backgrounds):
        raise InputError("train needs DATA, or else --extend with --backgrounds")
    images: list[Lazy] = []
    base, found = Model.load(extend) if extend else None, ""
    likely = base.name if base else None
    with ExitStack() as stack:
        if data and (rows := mot or footage.rows_beside(data)):
            check_apart([data, rows, video := footage.video_in(data)], [output])
            frames = footage.labelled_frames(video, rows, classes, likely, SourceOptions(**given), progress)
            images, found = stack.enter_context(frames)
        elif data:
            dataset = read_dataset(data)
            check_apart(dataset.files, [output])
            names = dataset.choose(classes, likely)
            images, found = labelled(dataset, names, skip_missing), names[0]
            if empty := sum(not entry.marks for entry in dataset.entries):
                click.echo(f"{empty} of {len(images)} images have no labels, and are taken as background", err=True)
        if backgrounds:
            scenery = read_images(backgrounds)
            check_apart(scenery.files, [output])
            images += labelled(scenery, [], False)
        draft = stack.enter_context(replacing(output))
        model, held_out = trainer.train(
            name or likely or found, images, exemplars_only=exemplars_only, base=base, progress=progress
        )
        model.save(draft)
    codebook = " and a codebook" if model.codebook else ""
    click.echo(f"{output}: {model.name}, {len(model.exemplars.codes)} exemplars{codebook}")
    if held_out:
        advice = "more labelled pictures should help" if held_out.average_precision < 85 else "that is good"
        advice = "too few to tell much, so label more" if held_out.objects < 10 else advice
        click.echo(f"held out: AP {held_out.average_precision:.1f} on {held_out.objects} boxes; {advice}")
    elif model.codebook and data:
        click.echo(f"held out: nothing, since a score needs boxes in at least {trainer.HELD_OUT} pictures")


@click.command()
@click.argument("model")
@click.argument("video")
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL")
@click.option("--frames", type=click.IntRange(1, 2**62), help="Stop after so many. A stream needs this.")
@source_options
def improve(model: str, video: str, output: Path, frames: int | None, given: dict[str, Any]) -> None:
    """Teach MODEL from unlabelled VIDEO of a fixed camera, by the tracks that it confirms there."""
    from codebook.detection.model import Model
    from codebook.training import trainer
    from tracker.learning import pseudo_labels
    from tracker.learning.labelled_video import row_files
    from tracker.video import address, opening

    check_apart([video, *row_files(Path(video))], [output])
    base, where = Model.load(model), address.parse(video)
    if where.live and not frames:
        raise InputError("a stream never ends, so it needs --frames")
    with replacing(output) as draft:
        images, boxes = pseudo_labels.pseudo_label(
            base, opening.open_source(where, SourceOptions(**given)), frames, progress
        )
        trainer.train(base.name, images, base=base, self_taught=True, progress=progress).model.save(draft)
    click.echo(f"{output}: {base.name}, taught {boxes} model-labelled boxes from {len(images)} frames")


@click.command()
@click.argument("model")
@click.argument("images", type=PATH)
@click.option("--coco", type=PATH, help="Write every detection, weak ones too, as a COCO results list.")
@click.option("--draw", type=PATH, metavar="FOLDER", help="Write each image with its detections drawn.")
@SKIP_MISSING
def detect(model: str, images: Path, coco: Path | None, draw: Path | None, skip_missing: bool) -> None:
    """Find objects in IMAGES: an image, a folder of them, or a COCO file."""
    from codebook.detection import detector
    from codebook.detection.model import Model, find_model
    from codebook.imaging.picture import Picture
    from codebook.labels.reading import read_images
    from tracker.video import drawing

    loaded, dataset, results = Model.load(model), read_images(images), []
    labels = (
        [coco] if coco and coco.is_file() and b"{" in first_bytes(coco).partition(b"[")[0] else []
    )  # results are a list
    check_apart([*dataset.files, find_model(model), *labels], [coco, draw])
    examples, categories = labelled(dataset, [], skip_missing), dataset.categories
    category = categories.get(loaded.name, next(iter(categories.values())) if len(categories) == 1 else 1)
    with ExitStack() as stack:
        draft = stack.enter_context(replacing(coco)) if coco else None
        for number, (entry, example) in enumerate(zip(dataset.entries, progress(examples, "images"), strict=True), 1):
            image = example().image
            boxes, scores = detector.detect(loaded, Picture.from_bgr(image))
            for box, score in zip(boxes.round(1).tolist(), scores.tolist(), strict=True):
                if draft:
                    results.append({"image_id": entry.id, "category_id": category, "bbox": box, "score": score})
                elif score >= SURE:
                    click.echo(f"{entry.path}\t{loaded.name}\t{score:.2f}\t{','.join(map(str, box))}")
            if draw:
                draw.mkdir(parents=True, exist_ok=True)
                own = "" if entry.id == entry.path.name else f"{number}-"
                with replacing(draw / f"{own}{entry.path.name}.found.jpg") as picture:
                    picture.write_bytes(drawing.jpeg(drawing.draw_detections(image, boxes, scores, SURE)))
        if draft:
            draft.write_text(json.dumps(results))


@click.command()
@click.argument("model")
@click.argument("data", type=PATH)
@CLASSES
@click.option("--plot", type=PATH, help="Draw precision against recall, as .png, .svg or .pdf.")
@SKIP_MISSING
def score(model: str, data: Path, classes: tuple[str, ...], plot: Path | None, skip_missing: bool) -> None:
    """Score MODEL against the labels in DATA."""
    from codebook.detection import scoring
    from codebook.detection.model import Model, find_model
    from codebook.labels.reading import read_dataset

    loaded, dataset = Model.load(model), read_dataset(data)
    check_apart([*dataset.files, find_model(model)], [plot])
    images = labelled(dataset, dataset.choose(classes, loaded.name), skip_missing)
    curve = scoring.score(loaded, (image() for image in progress(images, "images")))
    click.echo(
        f"AP {curve.average_precision:.1f}, recall at equal error {curve.equal_error:.1f}, on {curve.objects} boxes"
    )
    if plot:
        from tracker.cli import plots

        plots.precision_and_recall(curve, loaded.name, plot)


COMMANDS = [train, improve, detect, score]
