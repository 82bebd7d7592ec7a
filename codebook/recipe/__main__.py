"""Rebuild a packaged file from the sets of images under IMAGES. It needs PyTorch and ONNX."""

from dataclasses import replace
from pathlib import Path
from random import Random

import click
import cv2
import msgspec
import numpy as np
import torch
from tqdm import tqdm

from codebook.boxes import overlaps, scale_of
from codebook.detection import pyramid
from codebook.exemplars import Exemplars, as_words
from codebook.model import Model
from codebook.picture import Picture
from codebook.recipe.crops import make_crop
from codebook.recipe.cutouts import cut_outs
from codebook.recipe.export import export_codebook, export_descriptor
from codebook.recipe.fit import Curriculum, fit
from codebook.recipe.kinds import KINDS, PERSON, VEHICLE, Kind
from codebook.recipe.network import Network
from codebook.recipe.photos import Photo, load_photos
from codebook.training.material import Material, inside, patch_middles


def add_exemplars(model: Model, photos: list[Photo]) -> Model:
    """Objects at about the scale of a close-up; and as background, scenery and the codebook's false alarms."""
    subject, random = model.subject, np.random.default_rng(0)
    material, background = Material(msgspec.structs.replace(subject, octaves=0.3), model.descriptor, 1, 1), []
    for photo in tqdm([photo for photo in photos if photo.thorough], "exemplars", mininterval=10):
        picture, everything = Picture.from_bgr(photo.levels[0]), np.vstack([photo.objects[:, :4], photo.ignored])
        for box in [box for box in photo.objects[:, :4] if scale_of(box, subject.size) > 0.7 * subject.finest][:3]:
            material.add_view(picture, box)
        for codes, place in pyramid(subject, model.descriptor, picture, 1):
            alarms = model.maxima(codes[None], place[None], 0.4).boxes
            windows = [(codes, place, 6)]
            for box in alarms[overlaps(alarms, everything).max(1, initial=0) == 0][:2]:
                close, its_codes = model.look_closely(picture, box[None])
                windows.append((its_codes[0], close.places[0], 20))
            for codes, place, limit in windows:
                clear = as_words(codes)[~inside(patch_middles(codes.shape, place), everything)]
                background.append(clear[random.permutation(len(clear))[:limit]])
    material.add_exemplars(Exemplars(model.exemplars.codes, model.exemplars.boxes, np.concatenate(background)))
    return replace(model, exemplars=material.exemplars(), examples=random.permutation(material.centred)[:1000])


def build(network: Network, photos: list[Photo], kind: Kind) -> Model:
    random = Random(0)
    spots = Curriculum(photos, kind, random)
    crops = [make_crop(photos, [], kind, spots.spot(True), (128, 128), random) for _ in range(400)]
    descriptor = export_descriptor(network, np.stack([crop.packed for crop in crops]))
    return add_exemplars(
        Model(kind.subject, descriptor, Exemplars.none(descriptor.bits), export_codebook(network)), photos
    )


@click.command(help=__doc__)
@click.argument("name", type=click.Choice([*KINDS, "general"]))
@click.argument("images", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--checkpoint", type=click.Path(path_type=Path), help="Saved as it goes, and resumed from. [NAME.pt]")
def main(name: str, images: Path, output: Path, checkpoint: Path | None) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    if name == "general":
        from codebook.recipe.distil import STEPS, distil

        photos = load_photos(
            images, replace(PERSON, classes=(*PERSON.classes, *VEHICLE.classes, "motorbike", "bicycle"))
        )
        empty = [p for p in photos if not len(p.labelled) and not len(p.ignored) and "backgrounds" not in p.path.parts]
        distil(photos, empty, STEPS).save(output)
        return
    kind = KINDS[name]
    photos = load_photos(images, kind)
    network = fit(photos, cut_outs(photos, kind), kind, checkpoint or Path(f"{name}.pt"))
    build(network, photos, kind).save(output)


if __name__ == "__main__":
    main()
