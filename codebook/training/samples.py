"""One class's samples, for its votes and for its exemplars alike."""

import numpy as np

from codebook.arrays import Box, Vector
from codebook.detection.model import Model
from codebook.detection.shared import shared
from codebook.detection.voting import Codebook
from codebook.imaging.picture import Picture
from codebook.training.exemplar_samples import ExemplarSamples
from codebook.training.vote_samples import VoteSamples

MISFIT = 0.4, 1.0  # octaves more than a scale answers for, at which an object is shown as a false alarm


class Samples:
    def __init__(self, start: Model, with_codebook: bool, cap: Codebook | None = None) -> None:
        """In the packaged scenery, the votes may stay as high as those of `cap`."""
        self.object_class, self.random = start.object_class, np.random.default_rng(0)
        self.for_votes = VoteSamples(self.object_class, start.descriptor, self.random) if with_codebook else None
        self.for_exemplars = ExemplarSamples(self.object_class, start.exemplar_descriptor, self.random)
        self.for_exemplars.old = start.exemplars
        if self.for_votes and start.descriptor.graph == shared().quick.graph:
            self.for_votes.add_described(shared().scenery, cap)

    def add_view(self, picture: Picture, box: Box, exemplar_chance: float) -> None:
        """A close-up a little off in scale, as a search would meet the object; and one so far off that it is wrong."""
        random, octaves = self.random, self.object_class.octaves
        seen_as = zoomed(box, random.uniform(-0.5, 0.5) * octaves, np.full(2, 0.5))
        if self.for_votes:
            self.for_votes.add_object(picture, box, seen_as)
        if gives_exemplars := random.random() < exemplar_chance:
            self.for_exemplars.add_object(picture, box, seen_as)
        misfit = (octaves + random.uniform(*MISFIT)) * random.choice((-1, 1))
        self.add_wrong(picture, box, misfit, gives_exemplars and random.random() < 0.5)

    def add_wrong(self, picture: Picture, box: Box, octaves: float, gives_exemplars: bool) -> None:
        seen_as = zoomed(box, octaves, self.random.uniform(0.1, 0.9, 2))
        if self.for_votes:
            self.for_votes.add_wrong(picture, seen_as)
        if gives_exemplars:
            self.for_exemplars.add_wrong(picture, box, seen_as)


def zoomed(box: Box, octaves: float, anchor: Vector) -> Box:
    """Grown about a point, which is given in fractions of its sides."""
    return np.concatenate([box[:2] + box[2:] * (1 - 2**octaves) * anchor, box[2:] * 2**octaves])
