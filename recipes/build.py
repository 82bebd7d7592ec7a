"""From the trained network to a model: its descriptor, its votes and its exemplars."""

from dataclasses import replace
from random import Random

import msgspec
import numpy as np
from tqdm import tqdm

from codebook.arrays import Boxes, Words
from codebook.detection.descriptor import Window
from codebook.detection.detector import pyramid
from codebook.detection.exemplars import Exemplars, as_words
from codebook.detection.model import Model
from codebook.imaging.boxes import pairwise_iou, scale_of
from codebook.imaging.picture import Picture
from codebook.training.training_set import TrainingSet, inside, patch_middles
from recipes.classes import Recipe
from recipes.crops import make_crop
from recipes.export import export_codebook, export_descriptor
from recipes.fit import Curriculum
from recipes.network import Network
from recipes.photos import Photo

CALIBRATION = 400  # crops that set the descriptor's ranges
ALARM = 0.4  # the score from which a false maximum's patches join the background
PER_SCALE, PER_ALARM = 6, 20  # patches of background that are kept


def add_exemplars(model: Model, photos: list[Photo]) -> Model:
    """Objects at about the scale of a close-up; and as background, scenery and the codebook's false alarms."""
    object_class, random, background = model.object_class, np.random.default_rng(0), []
    training_set = TrainingSet(msgspec.structs.replace(object_class, octaves=0.3), model.descriptor, [1])

    def some_background(window: Window, labelled: Boxes, limit: int) -> Words:
        clear = as_words(window.codes)[~inside(patch_middles(window.codes.shape, window.placement), labelled)]
        return clear[random.permutation(len(clear))[:limit]]

    for photo in tqdm([photo for photo in photos if photo.complete], "exemplars", mininterval=10):
        picture, labelled = Picture.from_bgr(photo.levels[0]), np.vstack([photo.objects[:, :4], photo.ignored])
        large = [box for box in photo.objects[:, :4] if scale_of(box, object_class.usual) > 0.7 * object_class.finest]
        for box in large[:3]:
            training_set.add_view(picture, box)
        for scale in pyramid(object_class, model.descriptor, picture, 1):
            background.append(some_background(scale.at(0), labelled, PER_SCALE))
            found = model.maxima(scale, ALARM).boxes
            for box in found[pairwise_iou(found, labelled).max(1, initial=0) == 0][:2]:
                background.append(some_background(model.look_closely(picture, box[None]).at(0), labelled, PER_ALARM))
    training_set.add_exemplars(Exemplars(model.exemplars.codes, model.exemplars.boxes, np.concatenate(background)))
    return replace(model, exemplars=training_set.exemplars(), examples=random.permutation(training_set.centred)[:1000])


def build(network: Network, photos: list[Photo], recipe: Recipe) -> Model:
    random = Random(0)
    spots = Curriculum(photos, recipe, random)
    crops = [make_crop(photos, [], recipe, spots.spot(wide=True), (128, 128), random) for _ in range(CALIBRATION)]
    descriptor = export_descriptor(network, np.stack([crop.pixels for crop in crops]))
    bare = Model(recipe.object_class, descriptor, Exemplars.none(descriptor.bits), export_codebook(network))
    return add_exemplars(bare, photos)
