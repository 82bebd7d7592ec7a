"""Rebuild the packaged models into OUTPUT, from the sets of images under IMAGES. Missing sets are fetched by git."""

import io
import subprocess
import tarfile
import tempfile
from pathlib import Path

import click
import cv2

from recipes.build import build, sample_crops
from recipes.cutouts import cut_outs
from recipes.fit import fit
from recipes.photos import SOURCES, load_photos, read_sources

FOLDER = click.Path(file_okay=False, path_type=Path)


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
@click.option("--crops", default=30_000, show_default=True, help="How many the exemplars are chosen from.")
def main(images: Path, output: Path, sources: Path, minutes: float, processes: int, resume: float, crops: int) -> None:
    cv2.setNumThreads(1)
    sets = read_sources(sources)
    for folder in (images, output):
        folder.mkdir(parents=True, exist_ok=True)
    for name, source in sets.items():
        if source.git and not (images / name).exists():
            fetch(source.git, images / name)
    photos = load_photos(images, sets)
    cutouts = cut_outs(photos)
    network = fit(photos, cutouts, minutes, processes, output / "network.pt", resume)
    build(network, sample_crops(photos, cutouts, crops), output)


if __name__ == "__main__":
    main()
