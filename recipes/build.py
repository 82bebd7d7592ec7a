"""From the trained network to model files: each class's votes, and its exemplars."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, cycle, islice
from pathlib import Path
from random import Random

import numpy as np
import torch

from codebook.arrays import Array, Pixels, Words
from codebook.detection.descriptor import Descriptor
from codebook.detection.exemplars import Exemplars, as_words
from codebook.detection.kinds import KindVotes
from codebook.detection.model import Model
from codebook.detection.shared import General, Shared
from codebook.detection.voting import Codebook
from codebook.imaging.patches import BOX_TERMS
from recipes.classes import CLASSES
from recipes.crops import Crop, make_crop
from recipes.exemplars import gather, make_examples, make_exemplars
from recipes.export import export_descriptor
from recipes.fit import BATCHES, Curriculum
from recipes.network import BOX_GAIN, VOTE_GAIN, Network, Votes
from recipes.photos import Photo

CROP_SHAPE = 144, 144
CALIBRATION = 400  # crops that set the descriptors' ranges
SCENERY = 300  # crops without objects, which every class that users train has as background


def sample_crops(photos: list[Photo], cutouts: list[Array], seed: int = 0) -> Iterator[Crop]:
    """Without end. The rarer classes get a turn of their own."""
    curriculum = Curriculum(photos, Random(seed))
    for batch in cycle((BATCHES[0], BATCHES[0], BATCHES[3])):
        yield make_crop(photos, cutouts, curriculum.spot(batch._replace(shape=CROP_SHAPE)), CROP_SHAPE)


def calibration_windows(crops: Iterator[Crop]) -> Pixels:
    return np.stack([crop.pixels for crop in islice(crops, CALIBRATION)])


@torch.no_grad()
def export_codebook(votes: Votes) -> Codebook:
    biases = torch.cat([votes.bias[None], votes.box_bias[:BOX_TERMS]])
    box_votes = (votes.box_votes[..., :BOX_TERMS] * BOX_GAIN).numpy()
    return Codebook((votes.votes * VOTE_GAIN).numpy(), box_votes, biases.numpy())


@torch.no_grad()
def export_kinds(votes: Votes) -> KindVotes:
    return KindVotes((votes.box_votes[..., BOX_TERMS:] * BOX_GAIN).numpy(), votes.box_bias[BOX_TERMS:].clone().numpy())


def without_exemplars(network: Network, windows: Pixels) -> list[Model]:
    quick = Descriptor(export_descriptor(network.descriptor, windows))
    return [
        Model(
            object_class,
            quick,
            quick,
            Exemplars.none(quick.bits),
            export_codebook(votes),
            kinds=export_kinds(votes) if object_class.kinds else None,
        )
        for object_class, votes in zip(CLASSES, network.classes, strict=True)
    ]


def some_patches(descriptor: Descriptor, windows: Pixels) -> Words:
    codes = (as_words(descriptor.encode(window[None]))[0, ::2, ::2] for window in windows)
    return np.vstack([each.reshape(-1, descriptor.bits // 64) for each in codes])


def build(models: list[Model], strong: Descriptor, general: Descriptor, crops: Iterator[Crop], folder: Path) -> None:
    """Give the models their exemplars, and save them."""
    first, quick = list(islice(crops, 8 * SCENERY)), models[0].descriptor
    empty = np.stack([crop.pixels for crop in first if not crop.labels and crop.absent.all()][:SCENERY])
    shared = Shared(quick, strong, quick.encode(empty), some_patches(strong, empty))
    shared.save(folder)
    General(general, some_patches(general, empty)).save(folder)
    for voter, cases in zip(models, gather(models, chain(first, crops)), strict=True):
        model = replace(voter, exemplar_descriptor=strong, exemplars=Exemplars.none(strong.bits))
        exemplars, examples = make_exemplars(model, cases, shared.background[::4]), make_examples(model, cases)
        replace(model, exemplars=exemplars, examples=examples).save(folder / f"{model.name}.npz", packaged=True)
