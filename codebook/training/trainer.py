"""From labelled images to a model."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from codebook.boxes import Array
from codebook.errors import InputError
from codebook.labels.dataset import Lazy
from codebook.model import Model, Subject
from codebook.scoring import Curve, score
from codebook.training.general import general
from codebook.training.material import Material
from codebook.training.votes import learn_codebook

SIDE = 80.0  # of a square with a usual object's area, at the model's scale
KEPT_EXAMPLES = 400
HELD_OUT = 5  # one image in so many, up to MAX_HELD_OUT
MAX_HELD_OUT = 100

Progress = Callable[[Sequence[Lazy], str], Iterable[Lazy]]


class Trained(NamedTuple):
    model: Model
    held_out: Curve | None  # how a model made without some of the images did on them


def choose_subject(name: str, boxes: Array) -> Subject:
    aspect = float(np.median(boxes[:, 2] / boxes[:, 3]))
    size = np.array([aspect**0.5, aspect**-0.5]) * SIDE
    size = (size * min(1, 200 / size.max())).clip(8)
    smallest = np.percentile(np.sqrt(boxes[:, 2:].prod(1) / size.prod()), 10)
    fields = {"name": name, "size": size.tolist(), "octaves": 0.5, "finest": float(np.clip(0.75 * smallest, 0.3, 1))}
    try:
        return msgspec.convert(fields, Subject)
    except msgspec.ValidationError:
        raise InputError("a class's name must have 1 to 100 characters") from None


def _finish(material: Material, base: Model | None, with_codebook: bool) -> Model:
    codebook = examples = None
    if with_codebook:
        old = [] if base is None or base.examples is None else list(base.examples)
        if not old and not material.centred:
            raise InputError("a codebook needs labelled boxes; add --exemplars-only to extend this model without any")
        codebook = learn_codebook(material, np.array(old + material.centred), base.codebook if base else None)
        new = material.random.permutation(len(material.centred))[: KEPT_EXAMPLES // (2 if old else 1)]
        rest = material.random.permutation(len(old))[: max(KEPT_EXAMPLES, len(old)) - len(new)]
        examples = np.array([material.centred[n] for n in new] + [old[n] for n in rest])
    return Model(material.subject, material.descriptor, material.exemplars(), codebook, examples)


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
    subject, descriptor = (
        (base.subject, base.descriptor) if base else (choose_subject(name, boxes), general().descriptor)
    )
    material = Material(subject, descriptor, len(boxes), len(images))
    if descriptor.graph == general().descriptor.graph:
        material.add_described(general().scenery)
    if base:
        material.add_exemplars(base.exemplars)
    with_codebook = not exemplars_only or bool(base and base.codebook)
    labelled = [n for n, each in enumerate(found) if len(each)]
    held = set(material.random.permutation(labelled)[: min(len(labelled) // HELD_OUT, MAX_HELD_OUT)].tolist())
    held = held if hold_out and not self_taught and with_codebook else set()

    def study(chosen: list[Lazy], stage: str) -> None:
        for image in progress(chosen, stage):
            material.add(example := image(), base.codebook if base and self_taught else None)
            if base and not self_taught:
                material.add_alarms(example, base)

    study([image for n, image in enumerate(images) if n not in held], "describing")
    curve = None
    if held:
        tests = [images[n] for n in sorted(held)]
        curve = score(_finish(material, base, with_codebook), (image() for image in progress(tests, "scoring")))
        study(tests, "adding the held-out")
    return Trained(_finish(material, base, with_codebook), curve)
