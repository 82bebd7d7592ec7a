"""A model, and its file."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from codebook import archive
from codebook.archive import expect
from codebook.boxes import Array
from codebook.descriptor import Descriptor
from codebook.errors import InputError
from codebook.exemplars import Exemplars
from codebook.geometry import BOX_TERMS, STRIDE
from codebook.picture import Picture
from codebook.voting import Codebook, Maxima
from codebook.windows import Windows, centred, cut

FORMAT = archive.Header("houghtrack model", 1)
PACKAGED = Path(__file__).with_name("models")
_Side = Annotated[float, msgspec.Meta(ge=8, le=256)]


class Subject(msgspec.Struct, frozen=True):
    """What a model finds, and at which scales."""

    name: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
    size: tuple[_Side, _Side]  # a usual object's width and height, at the scale that windows are cut at
    octaves: Annotated[float, msgspec.Meta(ge=0.25, le=1)]  # the range of sizes that one scale answers for
    finest: Annotated[float, msgspec.Meta(ge=0.25, le=1)]  # a picture's pixels to a window's, for the smallest objects

    @property
    def reach(self) -> tuple[int, int]:
        """The rows and columns of patches that vote for one object: its box and a cell all round."""
        wide, tall = (2 * math.ceil((side / STRIDE - 1) / 2) + 3 for side in self.size)
        return tall, wide

    @property
    def close_up(self) -> tuple[int, int]:
        """The rows and columns of cells in a window round one object."""
        tall, wide = self.reach
        return tall + 2, wide

    @property
    def patches(self) -> float:
        """In a usual object's box."""
        return self.size[0] * self.size[1] / STRIDE**2

    @property
    def exemplars_say(self) -> float:
        """In a detection, beside the codebook's. Only votes learned with their descriptor span a whole octave.

        Those have seen thousands of boxes, and need less of a second opinion.
        """
        return 0.3 if self.octaves == 1 else 0.75

    def score(self, hypotheses: Array) -> Array:
        """A count of merged hypotheses, on the scale of a codebook's scores."""
        return np.asarray(hypotheses**2 / (hypotheses**2 + (self.patches / 3) ** 2))


class _Header(archive.Header):
    subject: Subject


@dataclass(frozen=True, eq=False)
class Model:
    subject: Subject
    descriptor: Descriptor
    exemplars: Exemplars
    codebook: Codebook | None = None
    examples: Array | None = None  # [example, row, column, book]: objects that further training must not forget

    @property
    def name(self) -> str:
        return self.subject.name

    def look_closely(self, picture: Picture, boxes: Array, zoom: float = 1.0) -> tuple[Windows, Array]:
        """Cut a window round each box, at the scale that the model knows best, and describe its patches."""
        cells, (width, height) = self.subject.close_up, self.subject.size
        windows = cut(picture, centred(boxes, (zoom * width, zoom * height), cells), cells)
        return windows, self.descriptor.describe(windows.pixels)

    def maxima(self, codes: Array, places: Array, floor: float) -> Maxima:
        """Where the codebook's votes pile up in windows; without a codebook, where the exemplars' do."""
        if self.codebook:
            return self.codebook.maxima(codes, places, self.subject.size, floor)
        found = [self.exemplars.detect([window], 8) for window in zip(codes, places, strict=True)]
        boxes, counts, _ = (np.concatenate(part) for part in zip(*found, strict=True))
        window = np.repeat(np.arange(len(found)), [len(each.boxes) for each in found])
        middles = (boxes[:, :2] + boxes[:, 2:] / 2 - places[window, :2]) / places[window, 2:] // STRIDE
        cells = np.column_stack([window, middles[:, ::-1].clip(0, np.array(codes.shape[1:3]) - 1)]).astype(np.int64)
        scores = self.subject.score(counts)
        return Maxima(boxes, scores, np.full((len(boxes), 2), 0.05), cells).take(scores >= floor)

    def save(self, path: str | Path) -> None:
        arrays = {
            "descriptor": np.frombuffer(self.descriptor.graph, np.uint8),
            "exemplar_codes": self.exemplars.codes,
            "exemplar_boxes": self.exemplars.boxes,
            "background_codes": self.exemplars.background,
        }
        if book := self.codebook:
            assert self.examples is not None
            arrays |= {
                "votes": book.votes,
                "box_votes": book.box_votes,
                "biases": book.biases,
                "examples": self.examples,
            }
        archive.write(Path(path), _Header(FORMAT.format, FORMAT.version, self.subject), arrays)

    @staticmethod
    def load(model: str | Path = "person") -> "Model":
        """A packaged model by its name, or a model file."""
        packaged = {path.stem: path for path in PACKAGED.glob("*.npz")}
        path = packaged.get(model, Path(model)) if isinstance(model, str) else model
        if not path.is_file():
            raise InputError(f"{model}: no such model file; the packaged models are: {', '.join(sorted(packaged))}")
        header, arrays = archive.read(path, FORMAT, _Header)
        try:
            return _assemble(header.subject, arrays)
        except (KeyError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path}: is not a valid model: {cause}") from None


def _assemble(subject: Subject, arrays: dict[str, Array]) -> Model:
    descriptor = Descriptor(expect(arrays["descriptor"], np.uint8, None).tobytes())
    bits, reach = descriptor.bits, subject.reach
    codes = expect(arrays["exemplar_codes"], np.uint64, None, bits // 64)
    boxes = expect(arrays["exemplar_boxes"], np.int16, len(codes), 4)
    if not len(codes) or boxes[:, 2:].min() < 1:
        raise ValueError("it has no exemplars, or one with an empty box")
    exemplars = Exemplars(codes, boxes, expect(arrays["background_codes"], np.uint64, None, bits // 64))
    if not arrays.keys() & {"votes", "box_votes", "biases"}:
        return Model(subject, descriptor, exemplars)
    shapes = {"votes": (*reach, bits), "box_votes": (*reach, bits, BOX_TERMS), "biases": (1 + BOX_TERMS,)}
    weights = [expect(arrays[name], np.float32, *shape) for name, shape in shapes.items()]
    if max(abs(each).max() for each in weights) > 1e3:
        raise ValueError("a vote's weight is out of range")
    examples = expect(arrays["examples"], np.uint8, None, *reach, bits // 8)
    return Model(subject, descriptor, exemplars, Codebook(*weights), examples)
