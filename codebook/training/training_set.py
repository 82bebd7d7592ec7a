"""What is kept of labelled images: described patches, in amounts that are bounded however many images there are."""

from itertools import islice

import numpy as np

from codebook.arrays import Box, Vector
from codebook.detection.detector import detect
from codebook.detection.model import Model
from codebook.detection.shared import shared
from codebook.detection.voting import Codebook
from codebook.imaging.boxes import pairwise_iou
from codebook.imaging.picture import Picture
from codebook.labels.dataset import Example
from codebook.training.exemplar_samples import MAX_EXEMPLARS, ExemplarSamples
from codebook.training.patch_places import inside
from codebook.training.views import views
from codebook.training.vote_samples import VoteSamples

VIEWS = 2400  # close-ups of objects to learn votes from
MAX_VIEWS = 60  # of one object
ALARMING = 0.35  # the score from which an unlabelled detection is studied
MISFIT = 0.4, 1.0  # octaves more than a scale answers for, at which an object is shown as a false alarm


class TrainingSet:
    def __init__(self, start: Model, with_codebook: bool, boxes: list[int]) -> None:
        """`boxes` says how many each image will have, so that each gets its share of the room."""
        self.object_class, self.random = start.object_class, np.random.default_rng(0)
        self.for_votes = VoteSamples(self.object_class, start.descriptor, self.random) if with_codebook else None
        self.for_exemplars = ExemplarSamples(self.object_class, start.exemplar_descriptor, self.random)
        self.for_exemplars.old = start.exemplars
        if self.for_votes and start.descriptor.graph == shared().quick.graph:
            self.for_votes.add_described(shared().scenery)
        if start.exemplar_descriptor.graph == shared().strong.graph:
            self.for_exemplars.background.append(shared().background)
        self._views = min(VIEWS / max(sum(boxes), 1), MAX_VIEWS)
        # Exemplars cost more to describe, so only as many views give any as there is room for.
        self._exemplar_chance = MAX_EXEMPLARS / self.object_class.patches / (self._views * max(sum(boxes), 1))
        self._with_boxes, self._without = max(sum(map(bool, boxes)), 1), max(boxes.count(0), 1)

    def add(self, example: Example, cap: Codebook | None = None) -> None:
        """In ignored boxes, the votes may stay as high as those of `cap`, but not rise."""
        for box in example.boxes:
            count = int(self._views + self.random.random())
            for picture, placed in islice(views(example.image, box, self.object_class.usual, self.random), count):
                self._add_view(picture, placed)
        picture = Picture.from_bgr(example.image)
        share = 1 / (self._with_boxes if len(example.boxes) else self._without)
        self.for_exemplars.add_scenery(picture, example, share)
        if self.for_votes:
            self.for_votes.add_scenery(picture, example, share, cap)

    def add_alarms(self, example: Example, model: Model) -> None:
        """Close-ups of what a model finds where nothing is labelled, as varied as those of objects."""
        picture = Picture.from_bgr(example.image)
        boxes, scores = detect(model, picture)
        labelled = np.vstack([example.boxes, example.ignored])
        wrong = boxes[(scores > ALARMING) & (pairwise_iou(boxes, labelled).max(1, initial=0) == 0)]
        count = max(2, min(30, VIEWS // (self._with_boxes + self._without) // 4))
        for box in wrong[~inside(wrong[:, :2] + wrong[:, 2:] / 2, labelled)][:10]:
            for octaves in self.random.uniform(-0.5, 0.5, count) * self.object_class.octaves:
                self._add_wrong(picture, box, octaves, True)

    def _add_view(self, picture: Picture, box: Box) -> None:
        """A close-up a little off in scale, as a search would meet the object; and one so far off that it is wrong."""
        random, octaves = self.random, self.object_class.octaves
        seen_as = zoomed(box, random.uniform(-0.5, 0.5) * octaves, np.full(2, 0.5))
        if self.for_votes:
            self.for_votes.add_object(picture, box, seen_as)
        if gives_exemplars := random.random() < self._exemplar_chance:
            self.for_exemplars.add_object(picture, box, seen_as)
        misfit = (octaves + random.uniform(*MISFIT)) * random.choice((-1, 1))
        self._add_wrong(picture, box, misfit, gives_exemplars and random.random() < 0.5)

    def _add_wrong(self, picture: Picture, box: Box, octaves: float, gives_exemplars: bool) -> None:
        seen_as = zoomed(box, octaves, self.random.uniform(0.1, 0.9, 2))
        if self.for_votes:
            self.for_votes.add_wrong(picture, seen_as)
        if gives_exemplars:
            self.for_exemplars.add_wrong(picture, box, seen_as)


def zoomed(box: Box, octaves: float, anchor: Vector) -> Box:
    """Grown about a point, which is given in fractions of its sides."""
    return np.concatenate([box[:2] + box[2:] * (1 - 2**octaves) * anchor, box[2:] * 2**octaves])
