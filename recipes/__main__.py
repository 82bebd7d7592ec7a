"""Rebuild the packaged models into OUTPUT, from the sets of images under IMAGES. Missing sets are fetched by git."""

import io
import subprocess
import tarfile
import tempfile
from itertools import islice
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np
import torch

from codebook.detection.descriptor import Descriptor
from recipes.batches import Crops
from recipes.build import build, calibration_windows, sample_crops, without_exemplars
from recipes.completion import completed
from recipes.curriculum import Curriculum
from recipes.cutouts import cut_outs
from recipes.fit import Networks, Schedule, fit
from recipes.labeller import Labeller
from recipes.photos import SOURCES, Photo, Source, load_photos, read_sources
from recipes.strong import export_strong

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


def labelled_photos(folder: Path, source: Source, device: torch.device) -> list[Photo]:
    """The labelling model is slow, so its proposals are kept beside the folder."""
    if source.git and not folder.exists():
        fetch(source.git, folder)
    photos, kept = load_photos(folder, source), folder.with_suffix(".npz")
    proposals = dict(np.load(kept)) if kept.exists() else {}
    if new := {photo.name: photo.levels[0] for photo in photos if photo.name not in proposals}:
        proposals |= zip(new, Labeller(device).propose(list(new.values())), strict=True)
        np.savez(kept, **proposals)
    return [completed(photo, proposals[photo.name]) for photo in photos]


@click.command(help=__doc__)
@click.argument("images", type=FOLDER)
@click.argument("output", type=FOLDER)
@click.option("--sources", type=click.Path(exists=True, path_type=Path), default=SOURCES, help="The list of sets.")
@click.option("--minutes", default=600.0, show_default=True, help="For how long to train.")
@click.option("--resume", type=float, help="Take OUTPUT/network.pt back to this share of the schedule.")
@click.option("--size", default=3, show_default=True, help="Of a batch, in about 35 crops.")
@click.option("--processes", default=1, show_default=True, help="How many make crops.")
@click.option("--device", default="cpu", show_default=True, type=torch.device, help="PyTorch's name for it.")
@click.option("--bfloat16", is_flag=True, help="Compute in it, which is faster only on a processor that has it.")
@click.option("--crops", "count", default=30_000, show_default=True, help="How many the exemplars are chosen from.")
def main(images: Path, output: Path, sources: Path, resume: float | None, count: int, **options: Any) -> None:
    cv2.setNumThreads(1)
    schedule, checkpoint = Schedule(**options), output / "network.pt"
    for folder in (images, output):
        folder.mkdir(parents=True, exist_ok=True)
    sets = read_sources(sources)
    photos = [photo for name in sets for photo in labelled_photos(images / name, sets[name], schedule.device)]
    crops = Crops(photos, cut_outs(photos), Curriculum(photos))
    samples, networks = sample_crops(crops), Networks()
    windows = calibration_windows(samples)
    if checkpoint.exists():
        networks.load_state_dict(torch.load(checkpoint))
    else:
        networks.fit_hashes(windows)
    if resume is not None:
        networks.done.fill_(resume)
    fit(networks, crops, schedule, checkpoint)
    strong = Descriptor(export_strong(networks.strong.descriptor, windows))
    build(without_exemplars(networks.quick, windows), strong, islice(samples, count), output)


if __name__ == "__main__":
    main()
