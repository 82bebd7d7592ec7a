"""Learning in a moment from a few boxes of one camera, in pictures whose other objects nobody has labelled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from codebook.arrays import Array, Box, Image, Vector
from codebook.detection.model import Model
from codebook.detection.shared import backgrounds_for
from codebook.imaging.boxes import cut_to
from codebook.imaging.picture import Picture
from codebook.labels.dataset import Example
from codebook.training.samples import Samples, zoomed
from codebook.training.trainer import choose_class, finish, untrained
from codebook.training.views import views
from codebook.training.votes import correct_codebook

VIEWS, FEWEST_VIEWS, MOST_VIEWS = 800, 12, 40  # of all objects together, and of each
EXEMPLAR_VIEWS = 0.3  # the share that give exemplars
WRONG_VIEWS, WRONG_ZOOM = 16, 0.2  # of a wrong box, and the octaves by which they differ from it
# Of its width and height. A real object in its place would hide the middle, so more is learned only if it must be.
PARTS = np.array([(0.4, 0.8), (0.7, 0.9), (1, 1)])
REFUSED = -3.0  # the support that outweighs any votes
SCENES = 6  # the latest pictures of objects, whose other parts are studied too
SCENE_SHARE = 0.02  # of training's room for scenery, for each
UNCHANGED = 0.6  # the correlation from which a box holds the same thing in two pictures
GLIMPSE = 16, 16  # the size at which they are compared


class Shown(NamedTuple):
    image: Callable[[], Image]  # loaded one at a time
    box: Box  # in fractions of it

    def load(self) -> tuple[Image, Box]:
        image = self.image()
        return image, self.box * (image.shape[1::-1] * 2)


def corrected(model: Model, objects: Sequence[Shown], wrong: Sequence[Shown]) -> Model:
    """It finds the `objects`, and nothing in the `wrong` boxes. Whatever else it found, it still may."""
    samples = Samples(model, model.codebook is not None, model.codebook)
    _add_objects(samples, objects)
    for part in PARTS:
        _add_wrong(samples, wrong, part)
        model = replace(model, exemplars=samples.for_exemplars.added_to_old())
        if not (wrong := [each for each in wrong if not _is_refused(model, each)]):
            break
    if not (objects and samples.for_votes and model.codebook) or model.examples is None:
        return model
    for scene in _scenes(objects):
        unlabelled = scene._replace(ignored=np.array([[0.0, 0, *scene.image.shape[1::-1]]]))
        samples.for_votes.add_scenery(Picture.from_bgr(scene.image), unlabelled, SCENE_SHARE, model.codebook)
    return replace(model, codebook=correct_codebook(samples.for_votes, model.examples, model.codebook))


def new_model(name: str, objects: Sequence[Shown]) -> Model:
    """The rest of each object's picture is taken as background, since nothing else is known of the class."""
    start = untrained(choose_class(name, np.array([each.load()[1] for each in objects])), exemplars_only=False)
    samples = Samples(start, with_codebook=True)
    assert samples.for_votes
    samples.for_exemplars.background += backgrounds_for(start.exemplar_descriptor)
    _add_objects(samples, objects)
    for scene in _scenes(objects):
        samples.for_votes.add_scenery(picture := Picture.from_bgr(scene.image), scene, SCENE_SHARE, None)
        samples.for_exemplars.add_scenery(picture, scene, 2 * SCENE_SHARE)
    return finish(samples, start)


def _add_objects(samples: Samples, objects: Sequence[Shown]) -> None:
    for each in objects:
        count = min(MOST_VIEWS, max(FEWEST_VIEWS, VIEWS // len(objects)))
        endless = views(*each.load(), samples.object_class.usual, samples.random)
        for n, (picture, box) in enumerate(islice(endless, count)):
            samples.add_view(picture, box, exemplar_chance=n < EXEMPLAR_VIEWS * count)


def _add_wrong(samples: Samples, wrong: Sequence[Shown], part: Vector) -> None:
    """Only as exemplars. Votes are too coarse: those that pass over a poster pass over whoever stands before it too."""
    for image, box in (each.load() for each in wrong):
        picture, middle = Picture.from_bgr(image), np.r_[box[:2] + box[2:] * (1 - part) / 2, box[2:] * part]
        for octaves in np.linspace(-WRONG_ZOOM, WRONG_ZOOM, WRONG_VIEWS):
            samples.for_exemplars.add_wrong(picture, middle, zoomed(box, octaves, np.full(2, 0.5)))


def _is_refused(model: Model, shown: Shown) -> bool:
    image, box = shown.load()
    return model.support(Picture.from_bgr(image), box) < REFUSED


def _scenes(objects: Sequence[Shown]) -> Iterator[Example]:
    """Each picture has the box of every object that is in it: its own, and those that were shown in like pictures."""
    glimpses = [_glimpse(*each.load()) for each in objects]
    for image, _ in (each.load() for each in objects[-SCENES:]):
        boxes = np.array([each.box for each in objects]) * (image.shape[1::-1] * 2)
        changes = [np.linalg.norm(_glimpse(image, box) - was) for box, was in zip(boxes, glimpses, strict=True)]
        yield Example(image, boxes[np.square(changes) <= 2 * (1 - UNCHANGED)])


def _glimpse(image: Image, box: Box) -> Array:
    """What a box holds, with a mean of 0 and a length of 1."""
    x, y, w, h = cut_to(box[None], *image.shape[1::-1])[0]
    small = cv2.resize(image[int(y) : int(y + h) + 1, int(x) : int(x + w) + 1], GLIMPSE, interpolation=cv2.INTER_AREA)
    levels = small - small.mean((0, 1))
    return np.asarray(levels / max(np.linalg.norm(levels), 1e-9))
