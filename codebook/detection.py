"""Finding the objects in a still image."""

from collections.abc import Iterator

import numpy as np

from codebook.boxes import Array, distinct, overlaps
from codebook.descriptor import Descriptor
from codebook.exemplars import PRUNE
from codebook.geometry import STRIDE
from codebook.model import Model, Subject
from codebook.picture import Picture
from codebook.windows import cut

MAX_DETECTIONS = 300
MAX_CELLS = 60_000  # in the finest scale, which bounds time and memory: larger pictures are shrunk
FLOOR = 0.17
NESTED = 0.7
SUPPORT = 0.35  # the power of the exemplars' score, beside the codebook's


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


def second_look(model: Model, picture: Picture, boxes: Array, scores: Array) -> tuple[Array, Array]:
    """Each box and score, averaged with what close-ups of it at three scales vote for."""
    total, weights, mean = boxes * scores[:, None] ** 2, scores**2, scores / 4
    for zoom in 2 ** (np.array([-0.2, 0, 0.2]) * model.subject.octaves):
        windows, codes = model.look_closely(picture, boxes, float(zoom))
        maxima = model.maxima(codes, windows.places, 0.8 * FLOOR)
        for n, k in enumerate(maxima.best_in_each(boxes)):
            if k >= 0:
                total[n] += maxima.boxes[k] * maxima.scores[k] ** 2
                weights[n] += maxima.scores[k] ** 2
                mean[n] += maxima.scores[k] / 4
    return total / weights[:, None], mean


def nesting(boxes: Array) -> Array:
    """What to multiply each score by, of boxes that are best first. One in or round a better one is likely wrong."""
    areas, overlap = boxes[:, 2:].prod(1), np.tril(overlaps(boxes, boxes), -1)
    shared = overlap / (1 + overlap) * np.add.outer(areas, areas)
    return np.where((shared > 0.75 * np.minimum.outer(areas, areas)).any(1), NESTED, 1.0)


def by_exemplars(model: Model, scales: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Scores rank by QD, and then by QH."""
    boxes, counts, qualities = model.exemplars.detect(scales, MAX_DETECTIONS)
    return boxes, model.subject.score((counts + qualities / (1 + qualities)) * nesting(boxes) ** 3)


def by_codebook(model: Model, picture: Picture, scales: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The codebook's maxima, each looked at again."""
    levels = [model.maxima(codes[None], place[None], FLOOR) for codes, place in scales]
    boxes, scores = np.vstack([level.boxes for level in levels]), np.hstack([level.scores for level in levels])
    best = np.argsort(-scores, kind="stable")[: 10 * MAX_DETECTIONS]
    kept = best[distinct(boxes[best], scores[best], 0.6)[:MAX_DETECTIONS]]
    if not len(kept):
        return boxes, scores
    boxes, scores = second_look(model, picture, boxes[kept], scores[kept])
    windows, codes = model.look_closely(picture, boxes)
    support = np.array([model.exemplars.support(*look) for look in zip(codes, windows.places, boxes, strict=True)])
    return boxes, scores * model.subject.score(support + 1) ** SUPPORT


def agreed(boxes: Array, scores: Array, others: Array, their_scores: Array) -> tuple[Array, Array]:
    """The codebook's detections with the exemplars' `others`. Where both find an object, each has half the say."""
    merits = np.column_stack([np.zeros(len(boxes)), (overlaps(boxes, others) > 0.45) * their_scores])
    partner = merits.argmax(1) - 1
    paired, alone = partner >= 0, np.setdiff1d(np.arange(len(others)), partner)
    boxes[paired] = (boxes[paired] + others[partner[paired]]) / 2
    scores = np.concatenate([scores * np.sqrt(0.1 + 0.9 * merits.max(1)), 0.25 * np.sqrt(their_scores[alone])])
    return np.vstack([boxes, others[alone]]), scores


def detect(model: Model, picture: Picture) -> tuple[Array, Array]:
    """Boxes and their scores, best first."""
    subject, density = model.subject, 2 if model.codebook else 1
    scales = list(pyramid(subject, model.descriptor, picture, subject.octaves / density))
    if not model.codebook:
        boxes, scores = by_exemplars(model, scales)
    else:
        boxes, scores = by_codebook(model, picture, scales)
        if subject.octaves < 1:  # votes learned from few boxes need a second opinion; the packaged models' do not
            boxes, scores = agreed(boxes, scores, *by_exemplars(model, scales[::2]))
        kept = distinct(boxes, scores, PRUNE)[:MAX_DETECTIONS]
        boxes, scores = boxes[kept], scores[kept] * nesting(boxes[kept])
    order = np.argsort(-scores, kind="stable")
    return boxes[order], scores[order]
