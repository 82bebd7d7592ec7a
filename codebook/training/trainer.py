"""From labelled images to a model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from codebook.arrays import Boxes
from codebook.detection.exemplars import Exemplars
from codebook.detection.model import Model
from codebook.detection.object_class import ObjectClass, traits_of_shape
from codebook.detection.scoring import Curve, score
from codebook.detection.shared import general, shared
from codebook.errors import InputError
from codebook.labels.dataset import Lazy
from codebook.training.samples import Samples
from codebook.training.training_set import TrainingSet
from codebook.training.votes import learn_codebook

SIDE = 80.0  # of a square with a usual object's area, at the model's scale
EXEMPLAR_WEIGHT = 0.75  # votes that were learned from few boxes need a strong second opinion
KEPT_EXAMPLES = 400
HELD_OUT = 5  # one image in so many, up to MAX_HELD_OUT
MAX_HELD_OUT = 100

Progress = Callable[..., Iterable[Any]]  # takes items, a title and perhaps their number, and passes the items on


class Trained(NamedTuple):
    model: Model
    held_out: Curve | None  # how a model made without some of the images did on them


def choose_class(name: str, boxes: Boxes) -> ObjectClass:
    aspect = float(np.median(boxes[:, 2] / boxes[:, 3]))
    size = np.array([aspect**0.5, aspect**-0.5]) * SIDE
    size = (size * min(1, 200 / size.max())).clip(8)
    smallest = np.percentile(np.sqrt(boxes[:, 2:].prod(1) / size.prod()), 10)
    fields = {"name": name, "size": size.tolist(), "octaves": 0.5, "finest": float(np.clip(0.75 * smallest, 0.3, 1))}
    return checked(fields | traits_of_shape(*size) | {"exemplar_weight": EXEMPLAR_WEIGHT})


def renamed(object_class: ObjectClass, name: str) -> ObjectClass:
    return checked(msgspec.structs.asdict(object_class) | {"name": name})


def checked(fields: dict[str, object]) -> ObjectClass:
    try:
        return msgspec.convert(fields, ObjectClass)
    except msgspec.ValidationError:
        raise InputError("a class's name must have 1 to 100 characters") from None


def untrained(object_class: ObjectClass, exemplars_only: bool) -> Model:
    quick, strong = shared().quick, general().descriptor
    return Model(object_class, strong if exemplars_only else quick, strong, Exemplars.none(strong.bits))


def finish(training_set: Samples, start: Model) -> Model:
    model, samples = replace(start, exemplars=training_set.for_exemplars.exemplars()), training_set.for_votes
    if samples is None:
        return model
    old = [] if start.examples is None else list(start.examples)
    if not old and not samples.centred:
        raise InputError("a codebook needs labelled boxes; add --exemplars-only to extend this model without any")
    codebook = learn_codebook(samples, np.array(old + samples.centred), start.codebook)
    new = samples.random.permutation(len(samples.centred))[: KEPT_EXAMPLES // (2 if old else 1)]
    rest = samples.random.permutation(len(old))[: max(KEPT_EXAMPLES, len(old)) - len(new)]
    examples = np.array([samples.centred[n] for n in new] + [old[n] for n in rest])
    return replace(model, codebook=codebook, examples=examples)


def train(
    name: str,
    images: Sequence[Lazy],
    *,
    exemplars_only: bool = False,
    base: Model | None = None,
    hold_out: bool = True,
    self_taught: bool = False,
    progress: Progress = lambda images, _: images,
) -> Trained:
    """A new model, or `base` with these images added. An image without a box is background.

    `self_taught` says that the boxes came from `base` itself, and that what it was unsure of is ignored.
    """
    found = [image().boxes for image in progress(images, "reading")]
    boxes = np.vstack([np.empty((0, 4)), *found])
    if base is None and not len(boxes):
        raise InputError(f"no box of {name} lies within its image")
    if base:
        start = replace(base, object_class=renamed(base.object_class, name))
    else:
        start = untrained(choose_class(name, boxes), exemplars_only)
    with_codebook = not exemplars_only or start.codebook is not None
    training_set = TrainingSet(start, with_codebook, [len(each) for each in found])
    labelled = [n for n, each in enumerate(found) if len(each)]
    held = set(training_set.random.permutation(labelled)[: min(len(labelled) // HELD_OUT, MAX_HELD_OUT)].tolist())
    held = held if hold_out and not self_taught and with_codebook else set()

    def study(chosen: list[Lazy], stage: str) -> None:
        for image in progress(chosen, stage):
            training_set.add(example := image(), base.codebook if base and self_taught else None)
            if base and not self_taught:
                training_set.add_alarms(example, base)

    study([image for n, image in enumerate(images) if n not in held], "describing")
    curve = None
    if held:
        tests = [images[n] for n in sorted(held)]
        curve = score(finish(training_set, start), (image() for image in progress(tests, "scoring")))
        study(tests, "adding the held-out")
    return Trained(finish(training_set, start), curve)
