"""Finding the objects in a still image."""

from collections.abc import Iterable, Iterator

import numpy as np

from codebook.arrays import Array, Boxes, Scores
from codebook.detection.descriptor import Descriptor, Windows
from codebook.detection.model import Model
from codebook.detection.object_class import ObjectClass
from codebook.imaging.boxes import cut_to, mirror, nms, pairwise_iou
from codebook.imaging.patches import STRIDE
from codebook.imaging.picture import Picture

MAX_DETECTIONS = 300
LIKELY, BEST_FEW = 0.25, 15  # a second look is for the candidates that score so much, and for so many at least
UNSEEN = 0.3  # what the others' scores are multiplied by
MAX_CELLS = 60_000  # in the finest scale, which bounds time and memory: larger pictures are shrunk
FLOOR = 0.15  # of a candidate's score, by the codebook
FEWEST = 0.06  # hypotheses that make a candidate, as a share of the patches in a box
RIVALS = 0.55  # the overlap up to which two candidates are both looked at again
SAME = 0.47  # and the overlap from which they are then one object
NESTED = 0.65  # what the score of a box within or round better ones is multiplied by
ZOOMS = -0.2, 0, 0.2  # octaves, of the close-ups


def steps(object_class: ObjectClass, picture: Picture, octaves: float) -> Iterator[float]:
    """A picture's pixels to a window's, at scales so far apart, up to that of an object which overfills it."""
    step = max(object_class.finest, (picture.width * picture.height / MAX_CELLS) ** 0.5 / STRIDE)
    while True:
        yield step
        step *= 2**octaves
        if step * max(object_class.size[0] / picture.width, object_class.size[1] / picture.height) > 1.5:
            return


def pyramid(object_class: ObjectClass, descriptor: Descriptor, picture: Picture, octaves: float) -> Iterator[Windows]:
    """The whole picture as one window, at each scale."""
    for step in steps(object_class, picture, octaves):
        rows, columns = (int(side / step / STRIDE) + 3 for side in (picture.height, picture.width))
        left, top = (picture.width - columns * STRIDE * step) / 2, (picture.height - rows * STRIDE * step) / 2
        yield descriptor.describe(picture, np.array([[left, top, step]]), (rows, columns))


def by_exemplars(model: Model, scales: Iterable[Windows]) -> tuple[Boxes, Scores]:
    """Scores rank by QD, and then by QH."""
    boxes, counts, qualities = model.exemplars.detect((scale.at(0) for scale in scales), MAX_DETECTIONS, prune=RIVALS)
    enough = counts >= FEWEST * model.object_class.patches
    return boxes[enough], model.object_class.score(counts + qualities / (1 + qualities))[enough]


def by_codebook(model: Model, scales: Iterable[Windows]) -> tuple[Boxes, Scores]:
    levels = [model.maxima(scale, FLOOR) for scale in scales]
    boxes, scores = np.vstack([level.boxes for level in levels]), np.hstack([level.scores for level in levels])
    best = np.argsort(-scores, kind="stable")[: 10 * MAX_DETECTIONS]
    kept = best[nms(boxes[best], scores[best], RIVALS)[:MAX_DETECTIONS]]
    return boxes[kept], scores[kept]


def revoted(model: Model, picture: Picture, boxes: Boxes, scores: Scores) -> tuple[Boxes, Scores]:
    """Each box and score, averaged with what the codebook votes for in close-ups of it."""
    votes = np.zeros((1 + len(ZOOMS), len(boxes), 5))
    votes[0] = np.column_stack([boxes, scores])
    for vote, octaves in zip(votes[1:], ZOOMS, strict=True):
        maxima = model.maxima(model.look_closely(picture, boxes, 2**octaves), FLOOR / 3)
        chosen = maxima.best_in_each(boxes)
        vote[chosen >= 0] = np.column_stack([maxima.boxes, maxima.scores])[chosen[chosen >= 0]]
    weights = votes[..., 4:] ** 2
    return (votes[..., :4] * weights).sum(0) / weights.sum(0), votes[..., 4].mean(0)


def verified(model: Model, picture: Picture, boxes: Boxes, scores: Scores) -> tuple[Boxes, Scores]:
    """The boxes and scores once the exemplars have seen them."""
    agreed, support = boxes.copy(), np.zeros(len(boxes))
    for n, close_up in enumerate(model.look_for_exemplars(picture, boxes).each()):
        agreed[n], support[n], _ = model.exemplars.verdict(close_up, boxes[n])
    weight = model.object_class.exemplar_weight
    return boxes + weight * (agreed - boxes), scores ** (1 - weight) * model.object_class.score(1 + support) ** weight


def second_look(model: Model, picture: Picture, boxes: Boxes, scores: Scores) -> tuple[Boxes, Scores]:
    if model.codebook:
        boxes, scores = revoted(model, picture, boxes, scores)
    return verified(model, picture, boxes, scores)


def merged(boxes: Boxes, scores: Scores) -> tuple[Boxes, Scores]:
    """One box for each object, best first. Scores tell little of scale, so the box is a mean of the best ones."""
    kept = nms(boxes, scores, SAME)
    weights = np.where(pairwise_iou(boxes[kept], boxes) > SAME, scores**6, 0)
    return weights @ boxes / weights.sum(1, keepdims=True), scores[kept]


def nesting(boxes: Boxes) -> Array:
    """What to multiply each score by, of boxes that are best first.

    One that lies within better ones, or round one of them, is likely a part, a bridge between two, or too large.
    """
    areas, overlap = boxes[:, 2:].prod(1), np.tril(pairwise_iou(boxes, boxes), -1)
    shared = overlap / (1 + overlap) * np.add.outer(areas, areas)
    within_others, round_one = shared.sum(1) > 0.75 * areas, (shared > 0.75 * areas).any(1)
    return np.where(within_others | round_one, NESTED, 1.0)


def detect(model: Model, picture: Picture) -> tuple[Boxes, Scores]:
    """Boxes and their scores, best first."""
    propose, density = (by_codebook, 2) if model.codebook else (by_exemplars, 1)
    boxes, scores = propose(
        model, pyramid(model.object_class, model.descriptor, picture, model.object_class.octaves / density)
    )
    if not len(boxes):
        return boxes, scores
    worth_it = (scores >= LIKELY) | (np.arange(len(boxes)) < BEST_FEW)
    (boxes, rest), (scores, low_scores) = ((each[worth_it], each[~worth_it]) for each in (boxes, scores))
    flipped, its_scores = second_look(model, picture.mirrored(), mirror(boxes, picture.width), scores)
    boxes, scores = second_look(model, picture, boxes, scores)
    boxes = np.vstack([(boxes + mirror(flipped, picture.width)) / 2, rest])
    scores = np.concatenate([(scores + its_scores) / 2, UNSEEN * low_scores])
    if not model.object_class.whole_body:
        boxes = cut_to(boxes, picture.width, picture.height)
        scores, boxes = scores[left := (boxes[:, 2:] >= 1).all(1)], boxes[left]
    boxes, scores = merged(boxes, scores)
    scores *= nesting(boxes)
    order = np.argsort(-scores, kind="stable")
    return boxes[order], scores[order]
