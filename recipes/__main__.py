"""Rebuild the packaged models into OUTPUT, from the sets of images under IMAGES. Missing sets are fetched by git."""

import io
import subprocess
import tarfile
import tempfile
from itertools import islice
from pathlib import Path

import click
import cv2

from codebook.detection.descriptor import Descriptor
from recipes.build import build, calibration_windows, sample_crops, without_exemplars
from recipes.cutouts import cut_outs
from recipes.fit import Schedule, fit
from recipes.metric import train_strong
from recipes.photos import SOURCES, load_photos, read_sources
from recipes.strong import Strong, export_strong

FOLDER = click.Path(file_okay=False, path_type=Path)
FOR_STRONG = 0.2  # the strong descriptor's share of the time


def fetch(origin: str, folder: Path) -> None:
    """`origin` is owner/repository@commit:folder on GitHub, or has a whole URL before the @."""
    repository, _, tree = origin.rpartition("@")
    url = repository if "://" in repository else f"https://github.com/{repository}"
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        subprocess.run(["git", "clone", "--quiet", "--bare", url, Path(scratch, "git")], check=True)
        archive = subprocess.run(
            ["git", "-C", Path(scratch, "git"), "archive", tree], check=True, stdout=subprocess.PIPE
        )
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(Path(scratch, "files"), filter="data")
        Path(scratch, "files").rename(folder)


@click.command(help=__doc__)
@click.argument("images", type=FOLDER)
@click.argument("output", type=FOLDER)
@click.option("--sources", type=click.Path(exists=True, path_type=Path), default=SOURCES, help="The list of sets.")
@click.option("--minutes", default=110.0, show_default=True, help="For how long to train.")
@click.option("--processes", default=2, show_default=True, help="How many train at once, on shared weights.")
@click.option("--resume", default=0.0, help="Go on from OUTPUT/network.pt, at this share of the schedule.")
@click.option("--bfloat16", is_flag=True, help="Compute in it, which is faster only on a processor that has it.")
@click.option("--crops", default=30_000, show_default=True, help="How many the exemplars are chosen from.")
def main(
    images: Path, output: Path, sources: Path, minutes: float, processes: int, resume: float, bfloat16: bool, crops: int
) -> None:
    cv2.setNumThreads(1)
    sets = read_sources(sources)
    for folder in (images, output):
        folder.mkdir(parents=True, exist_ok=True)
    for name, source in sets.items():
        if source.git and not (images / name).exists():
            fetch(source.git, images / name)
    photos = load_photos(images, sets)
    cutouts = cut_outs(photos)
    schedule = Schedule((1 - FOR_STRONG) * minutes, processes, resume, bfloat16)
    network, samples = fit(photos, cutouts, schedule, output / "network.pt"), sample_crops(photos, cutouts)
    windows = calibration_windows(samples)
    models = without_exemplars(network, windows)
    backbone = Strong()
    backbone.fit_hash(windows)
    trained = train_strong(models, backbone, samples, FOR_STRONG * minutes, bfloat16)
    strong, general = (Descriptor(export_strong(each, windows)) for each in (trained, backbone))
    build(models, strong, general, islice(samples, crops), output)


if __name__ == "__main__":
    main()
