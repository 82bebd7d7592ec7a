"""What is kept of labelled images: described patches, in amounts that are bounded however many images there are."""

from itertools import islice

import numpy as np

from codebook.detection.detector import detect
from codebook.detection.model import Model
from codebook.detection.shared import backgrounds_for
from codebook.detection.voting import Codebook
from codebook.imaging.boxes import pairwise_iou
from codebook.imaging.picture import Picture
from codebook.labels.dataset import Example
from codebook.training.exemplar_samples import MAX_EXEMPLARS
from codebook.training.patch_places import inside
from codebook.training.samples import Samples
from codebook.training.views import views

VIEWS = 2400  # close-ups of objects to learn votes from
MAX_VIEWS = 60  # of one object
ALARMING = 0.35  # the score from which an unlabelled detection is studied


class TrainingSet(Samples):
    def __init__(self, start: Model, with_codebook: bool, boxes: list[int]) -> None:
        """`boxes` says how many each image will have, so that each gets its share of the room."""
        super().__init__(start, with_codebook)
        self.for_exemplars.background += backgrounds_for(start.exemplar_descriptor)
        self._views = min(VIEWS / max(sum(boxes), 1), MAX_VIEWS)
        # Exemplars cost more to describe, so only as many views give any as there is room for.
        self._exemplar_chance = MAX_EXEMPLARS / self.object_class.patches / (self._views * max(sum(boxes), 1))
        self._with_boxes, self._without = max(sum(map(bool, boxes)), 1), max(boxes.count(0), 1)

    def add(self, example: Example, cap: Codebook | None = None) -> None:
        """In ignored boxes, the votes may stay as high as those of `cap`, but not rise."""
        for box in example.boxes:
            count = int(self._views + self.random.random())
            for picture, placed in islice(views(example.image, box, self.object_class.usual, self.random), count):
                self.add_view(picture, placed, self._exemplar_chance)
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
                self.add_wrong(picture, box, octaves, True)
