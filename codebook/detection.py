"""Finding the objects in a still image."""

from collections.abc import Iterable, Iterator

import numpy as np

from codebook.boxes import Array, cut_to, distinct, mirror, overlaps, upright
from codebook.clusters import consensus
from codebook.descriptor import Descriptor
from codebook.exemplars import within
from codebook.geometry import STRIDE
from codebook.model import Model, Subject
from codebook.picture import Picture
from codebook.windows import Windows, cut

MAX_DETECTIONS = 300
MAX_CELLS = 60_000  # in the finest scale, which bounds time and memory: larger pictures are shrunk
FLOOR = 0.15  # of a candidate's score, by the codebook
FEWEST = 0.06  # hypotheses that make a candidate, as a share of the patches in a box
RIVALS = 0.55  # the overlap up to which two candidates are both looked at again
SAME = 0.47  # and the overlap from which they are then one object
NESTED = 0.65  # what the score of a box within or round better ones is multiplied by
ZOOMS = -0.2, 0, 0.2  # octaves, of the close-ups


def pyramid(
    subject: Subject, descriptor: Descriptor, picture: Picture, octaves: float
) -> Iterator[tuple[Array, Array]]:
    """The codes and place of the whole picture at scales so far apart, up to that of an object which overfills it."""
    step = max(subject.finest, (picture.width * picture.height / MAX_CELLS) ** 0.5 / STRIDE)
    while True:
        rows, columns = (int(side / step / STRIDE) + 3 for side in (picture.height, picture.width))
        left, top = (picture.width - columns * STRIDE * step) / 2, (picture.height - rows * STRIDE * step) / 2
        place = np.array([left, top, step])
        yield descriptor.describe(cut(picture, place[None], (rows, columns)).pixels)[0], place
        step *= 2**octaves
        if step * max(subject.size[0] / picture.width, subject.size[1] / picture.height) > 1.5:
            return


def by_exemplars(model: Model, scales: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Scores rank by QD, and then by QH."""
    boxes, counts, qualities = model.exemplars.detect(scales, MAX_DETECTIONS, prune=RIVALS)
    enough = counts >= FEWEST * model.subject.patches
    return boxes[enough], model.subject.score(counts + qualities / (1 + qualities))[enough]


def by_codebook(model: Model, scales: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    levels = [model.maxima(codes[None], place[None], FLOOR) for codes, place in scales]
    boxes, scores = np.vstack([level.boxes for level in levels]), np.hstack([level.scores for level in levels])
    best = np.argsort(-scores, kind="stable")[: 10 * MAX_DETECTIONS]
    kept = best[distinct(boxes[best], scores[best], RIVALS)[:MAX_DETECTIONS]]
    return boxes[kept], scores[kept]


def revoted(model: Model, looks: list[tuple[Windows, Array]], boxes: Array, scores: Array) -> tuple[Array, Array]:
    """Each box and score, averaged with what the codebook votes for in close-ups of it."""
    votes = np.zeros((1 + len(looks), len(boxes), 5))
    votes[0] = np.column_stack([boxes, scores])
    for vote, (windows, codes) in zip(votes[1:], looks, strict=True):
        maxima = model.maxima(codes, windows.places, FLOOR / 3)
        chosen = maxima.best_in_each(boxes)
        vote[chosen >= 0] = np.column_stack([maxima.boxes, maxima.scores])[chosen[chosen >= 0]]
    weights = votes[..., 4:] ** 2
    return (votes[..., :4] * weights).sum(0) / weights.sum(0), votes[..., 4].mean(0)


def second_look(model: Model, picture: Picture, boxes: Array, scores: Array) -> tuple[Array, Array]:
    """Candidates' boxes and scores once the codebook, and then the exemplars, have seen close-ups of them."""
    looks = [model.look_closely(picture, boxes, 2**octaves) for octaves in ZOOMS]
    voted, scores = revoted(model, looks, boxes, scores) if model.codebook else (boxes, scores)
    agreed, counts = np.empty_like(boxes), np.empty(len(boxes))
    for n, box in enumerate(voted):
        parts = [within(codes[n], windows.places[n], box) for windows, codes in looks]
        agreed[n], counts[n] = consensus(np.vstack([model.exemplars.hypotheses(*part)[0] for part in parts]), box)
    say = model.subject.exemplars_say
    return voted + say * (agreed - voted), scores ** (1 - say) * model.subject.score(1 + counts / len(looks)) ** say


def merged(boxes: Array, scores: Array) -> tuple[Array, Array]:
    """One box for each object, best first. Scores tell little of scale, so the box is a mean of the best ones."""
    kept = distinct(boxes, scores, SAME)
    weights = (overlaps(boxes[kept], boxes) > SAME) * scores**6
    return weights @ boxes / weights.sum(1, keepdims=True), scores[kept]


def nesting(boxes: Array) -> Array:
    """What to multiply each score by, of boxes that are best first.

    One that lies within better ones, or round one of them, is likely a part, a bridge between two, or too large.
    """
    areas, overlap = boxes[:, 2:].prod(1), np.tril(overlaps(boxes, boxes), -1)
    shared = overlap / (1 + overlap) * np.add.outer(areas, areas)
    within_others, round_one = shared.sum(1) > 0.75 * areas, (shared > 0.75 * areas).any(1)
    return np.where(within_others | round_one, NESTED, 1.0)


def detect(model: Model, picture: Picture) -> tuple[Array, Array]:
    """Boxes and their scores, best first."""
    propose, density = (by_codebook, 2) if model.codebook else (by_exemplars, 1)
    boxes, scores = propose(model, pyramid(model.subject, model.descriptor, picture, model.subject.octaves / density))
    if not len(boxes):
        return boxes, scores
    flipped, its_scores = second_look(model, picture.mirrored(), mirror(boxes, picture.width), scores)
    boxes, scores = second_look(model, picture, boxes, scores)
    boxes, scores = (boxes + mirror(flipped, picture.width)) / 2, (scores + its_scores) / 2
    if not upright(model.subject.size):  # a person's box is the whole body, even past the picture's edge
        boxes = cut_to(boxes, picture.width, picture.height)
        scores, boxes = scores[left := (boxes[:, 2:] >= 1).all(1)], boxes[left]
    boxes, scores = merged(boxes, scores)
    scores *= nesting(boxes)
    order = np.argsort(-scores, kind="stable")
    return boxes[order], scores[order]
