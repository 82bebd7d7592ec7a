"""Rebuild the packaged person model: python -m codebook.recipe IMAGES MODEL"""

from pathlib import Path
from random import Random

import click
import numpy as np
from tqdm import tqdm

from codebook.boxes import overlaps
from codebook.collecting import Collection
from codebook.descriptor import Descriptor
from codebook.detection import pyramid
from codebook.exemplars import Exemplars
from codebook.model import Model
from codebook.picture import Picture
from codebook.recipe.crops import HEIGHT, WIDTH, make_crop
from codebook.recipe.export import export_codebook, export_descriptor
from codebook.recipe.fit import Curriculum, fit
from codebook.recipe.network import Network
from codebook.recipe.people import Photo, cut_outs, load_photos


def collect_exemplars(model: Model, photos: list[Photo]) -> Exemplars:
    """People at about the scale of a close-up; and as background, scenery and the codebook's false alarms."""
    random = np.random.default_rng(0)
    collection = Collection(model.descriptor, random)
    for photo in tqdm([photo for photo in photos if photo.thorough], "exemplars"):
        picture = Picture.from_bgr(photo.levels[0])
        everyone = np.vstack([photo.people[:, :4], photo.ignored])
        for box in photo.people[photo.people[:, 3] > 50, :4][:2]:
            windows, codes = model.look_closely(picture, box[None] * (1 + 0.04 * random.normal() * np.eye(4)[3]))
            collection.add_object(codes[0], windows.places[0], box)
        for codes, place in pyramid(model, picture, 1):
            collection.add_background(codes, place, everyone, 6)
            alarms = model.maxima(codes[None], place[None], 0.15).boxes
            for box in alarms[overlaps(alarms, everyone).max(1, initial=0) == 0][:2]:
                windows, close = model.look_closely(picture, box[None])
                collection.add_background(close[0], windows.places[0], everyone, 20)
    return collection.exemplars()


def quantised(network: Network, photos: list[Photo]) -> Descriptor:
    random = Random(0)
    spots = Curriculum(photos, random)
    crops = [make_crop(photos, [], spots.spot(True), (128, 128), random) for _ in range(400)]
    return export_descriptor(network, np.stack([crop.packed for crop in crops]))


def build(network: Network, photos: list[Photo]) -> Model:
    descriptor, codebook = quantised(network, photos), export_codebook(network)
    none = Exemplars(np.empty(0, np.uint64), np.empty((0, 4), np.int16), np.empty(0, np.uint64))
    exemplars = collect_exemplars(Model("person", (WIDTH, HEIGHT), descriptor, none, codebook), photos)
    return Model("person", (WIDTH, HEIGHT), descriptor, exemplars, codebook)


@click.command(help=__doc__)
@click.argument("images", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("model", type=click.Path(path_type=Path))
@click.option("--steps", default=84_000, show_default=True)
@click.option("--checkpoint", type=click.Path(path_type=Path), default="person.pt", show_default=True)
def main(images: Path, model: Path, steps: int, checkpoint: Path) -> None:
    photos = load_photos(images)
    build(fit(photos, cut_outs(photos), steps, checkpoint), photos).save(model)


if __name__ == "__main__":
    main()
