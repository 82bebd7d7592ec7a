"""From the trained network to model files: each class's votes, and its exemplars."""

from dataclasses import replace
from random import Random

import numpy as np
import torch

from codebook.arrays import Array, Codes
from codebook.detection.descriptor import Descriptor, Windows
from codebook.detection.exemplars import Exemplars, as_words
from codebook.detection.kinds import KindVotes
from codebook.detection.model import Model
from codebook.detection.voting import Codebook
from codebook.imaging.boxes import pairwise_iou
from codebook.imaging.patches import BOX_TERMS, STRIDE
from codebook.training.training_set import MAX_BACKGROUND, MAX_EXEMPLARS, inside, patch_middles
from recipes.classes import CLASSES, scale_of
from recipes.crops import Crop, make_crop
from recipes.export import export_descriptor
from recipes.fit import Curriculum
from recipes.network import BOX_GAIN, VOTE_GAIN, Network, Votes
from recipes.photos import Photo

CROP_SHAPE = 112, 112
CALIBRATION = 300  # crops that set the descriptor's ranges
EXAMPLES = 600  # objects that a model keeps, so that extending it forgets nothing
ALARM = 0.3  # the score from which a false maximum's patches join the background
AT_ORIGIN = np.array([[0.0, 0, 1]])


def sample_crops(photos: list[Photo], cutouts: list[Array], count: int) -> list[Crop]:
    random = Random(0)
    curriculum = Curriculum(photos, random)
    return [make_crop(photos, cutouts, curriculum.spot(CROP_SHAPE), CROP_SHAPE, random) for _ in range(count)]


@torch.no_grad()
def export_codebook(votes: Votes) -> Codebook:
    biases = torch.cat([votes.bias[None], votes.box_bias[:BOX_TERMS]])
    box_votes = (votes.box_votes[..., :BOX_TERMS] * BOX_GAIN).numpy()
    return Codebook((votes.votes * VOTE_GAIN).numpy(), box_votes, biases.numpy())


@torch.no_grad()
def export_kinds(votes: Votes) -> KindVotes:
    return KindVotes((votes.box_votes[..., BOX_TERMS:] * BOX_GAIN).numpy(), votes.box_bias[BOX_TERMS:].clone().numpy())


def add_exemplars(model: Model, number: int, crops: list[Crop], codes: list[Codes]) -> Model:
    """Patches of objects at about their usual size; and as background, scenery and the codebook's false alarms."""
    random, (tall, wide) = np.random.default_rng(0), model.object_class.reach
    middles = patch_middles(codes[0].shape, AT_ORIGIN[0])
    own, boxes, examples, alarms, scenery = [], [], [], [], []
    for crop, window in zip(crops, codes, strict=True):
        labels, words = [label for label in crop.labels if label.number == number], as_words(window)
        for box in (label.box for label in labels if label.trust == 1 and 0.7 < scale_of(label.box, number) < 1.25):
            column, row = ((box[:2] + box[2:] / 2) // STRIDE - (wide // 2, tall // 2)).astype(int)
            if 0 <= row <= len(window) - tall and 0 <= column <= window.shape[1] - wide:
                examples.append(window[row : row + tall, column : column + wide])
            if min(box[:2]) > -STRIDE and max(box[:2] + box[2:]) < CROP_SHAPE[0] + STRIDE:
                chosen = inside(middles, box[None])
                own.append(words[chosen])
                boxes.append(np.hstack([box[:2] - middles[chosen], np.tile(box[2:].clip(1), (chosen.sum(), 1))]))
        if crop.absent[number] >= 0.7:
            near = np.reshape([label.box for label in labels if scale_of(label.box, number) < 2], (-1, 4))
            clear, found = ~inside(middles, near), model.maxima(Windows(window[None], AT_ORIGIN), ALARM).boxes
            alarms.append(words[clear & inside(middles, found[pairwise_iou(found, near).max(1, initial=0) == 0])])
            scenery.append(random.permutation(words[clear])[:8])
    kept = random.permutation(sum(map(len, own)))[:MAX_EXEMPLARS]
    hard = random.permutation(np.vstack(alarms))[: MAX_BACKGROUND // 2]
    background = np.vstack([hard, random.permutation(np.vstack(scenery))])[:MAX_BACKGROUND]
    exemplars = Exemplars(np.vstack(own)[kept], np.vstack(boxes)[kept].round().astype(np.int16), background)
    return replace(model, exemplars=exemplars, examples=random.permutation(np.array(examples))[:EXAMPLES])


def build(network: Network, crops: list[Crop]) -> list[Model]:
    descriptor = Descriptor(
        export_descriptor(network.descriptor, np.stack([crop.pixels for crop in crops[:CALIBRATION]]))
    )
    codes = [descriptor.encode(crop.pixels[None])[0] for crop in crops]
    models = []
    for number, (object_class, votes) in enumerate(zip(CLASSES, network.classes, strict=True)):
        kinds = export_kinds(votes) if object_class.kinds else None
        bare = Model(object_class, descriptor, Exemplars.none(descriptor.bits), export_codebook(votes), kinds=kinds)
        models.append(add_exemplars(bare, number, crops, codes))
    return models
