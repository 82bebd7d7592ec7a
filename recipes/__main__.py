"""Rebuild a packaged file from the sets of images under IMAGES. It needs PyTorch and ONNX."""

from dataclasses import replace
from pathlib import Path

import click
import cv2
import torch

from recipes.build import build
from recipes.classes import PERSON, RECIPES, VEHICLE
from recipes.cutouts import cut_outs
from recipes.distil import STEPS, distil
from recipes.fit import fit
from recipes.photos import load_photos


@click.command(help=__doc__)
@click.argument("name", type=click.Choice([*RECIPES, "general"]))
@click.argument("images", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--checkpoint", type=click.Path(path_type=Path), help="Saved as it goes, and resumed from. [NAME.pt]")
@click.option("--steps", type=click.IntRange(1), help="Of training. [as many as the packaged file had]")
def main(name: str, images: Path, output: Path, checkpoint: Path | None, steps: int | None) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    if name == "general":
        photos = load_photos(
            images, replace(PERSON, classes=(*PERSON.classes, *VEHICLE.classes, "motorbike", "bicycle"))
        )
        empty = [p for p in photos if not len(p.labelled) and not len(p.ignored) and "backgrounds" not in p.path.parts]
        distil(photos, empty, steps or STEPS).save(output)
        return
    recipe = replace(RECIPES[name], steps=steps or RECIPES[name].steps)
    photos = load_photos(images, recipe)
    network = fit(photos, cut_outs(photos, recipe), recipe, checkpoint or Path(f"{name}.pt"))
    build(network, photos, recipe).save(output)


if __name__ == "__main__":
    main()
