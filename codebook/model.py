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
from codebook.geometry import BITS, BOX_TERMS, STRIDE
from codebook.picture import Picture
from codebook.voting import Codebook, Maxima
from codebook.windows import Windows, centred, cut

FORMAT = archive.Header("houghtrack model", 1)
PACKAGED = Path(__file__).with_name("models")
HALF_SURE = 12  # the count of merged hypotheses that scores 0.5, in a model without a codebook
_Side = Annotated[float, msgspec.Meta(ge=8, le=256)]


class _Header(archive.Header):
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
    size: tuple[_Side, _Side]


def reach(size: tuple[float, float]) -> tuple[int, int]:
    """The rows and columns of patches that vote for one object: its box and a cell all round."""
    wide, tall = (2 * math.ceil((side / STRIDE - 1) / 2) + 3 for side in size)
    return tall, wide


@dataclass(frozen=True)
class Model:
    name: str  # of the class
    size: tuple[float, float]  # the width and height of a usual object, at the scale that windows are cut at
    descriptor: Descriptor
    exemplars: Exemplars
    codebook: Codebook | None

    @property
    def close_up(self) -> tuple[int, int]:
        """The rows and columns of cells in a window round one object."""
        tall, wide = reach(self.size)
        return tall + 2, wide + 1

    def look(self, picture: Picture, places: Array, cells: tuple[int, int]) -> tuple[Windows, Array]:
        """Cut windows and describe their patches."""
        windows = cut(picture, places, cells)
        return windows, self.descriptor.describe(windows.pixels)

    def look_closely(self, picture: Picture, boxes: Array) -> tuple[Windows, Array]:
        """Look at each box in the middle of a window of its own, at the scale that the model knows best."""
        return self.look(picture, centred(boxes, self.size[1], self.close_up), self.close_up)

    def maxima(self, codes: Array, places: Array, floor: float) -> Maxima:
        """Where the codebook's votes pile up in windows; without a codebook, where the exemplars' do."""
        if self.codebook:
            return self.codebook.maxima(codes, places, self.size, floor)
        found = [self.exemplars.detect([window], 8) for window in zip(codes, places, strict=True)]
        boxes, counts, _ = (np.concatenate(part) for part in zip(*found, strict=True))
        window = np.repeat(np.arange(len(found)), [len(each.boxes) for each in found])
        middles = (boxes[:, :2] + boxes[:, 2:] / 2 - places[window, :2]) / places[window, 2:] // STRIDE
        cells = np.column_stack([window, middles[:, ::-1].clip(0, np.array(codes.shape[1:3]) - 1)]).astype(np.int64)
        scores = counts**2 / (counts**2 + HALF_SURE**2)
        return Maxima(boxes, scores, np.full((len(boxes), 2), 0.05), cells).take(scores >= floor)

    def save(self, path: Path) -> None:
        arrays = {
            "descriptor": np.frombuffer(self.descriptor.graph, np.uint8),
            "exemplar_codes": self.exemplars.codes,
            "exemplar_boxes": self.exemplars.boxes,
            "background_codes": self.exemplars.background,
        }
        if book := self.codebook:
            arrays |= {"votes": book.votes, "box_votes": book.box_votes, "biases": book.biases}
        archive.write(path, _Header(FORMAT.format, FORMAT.version, self.name, self.size), arrays)

    @staticmethod
    def load(model: str | Path = "person") -> "Model":
        """A packaged model by its name, or a model file."""
        packaged = {path.stem: path for path in PACKAGED.glob("*.npz")}
        path = packaged.get(model, Path(model)) if isinstance(model, str) else model
        if not path.is_file():
            raise InputError(f"{model}: no such model file; the packaged models are: {', '.join(sorted(packaged))}")
        header, arrays = archive.read(path, FORMAT, _Header)
        try:
            return Model(header.name, header.size, *_parts(arrays, reach(header.size)))
        except (KeyError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path}: is not a valid model: {cause}") from None


def _parts(arrays: dict[str, Array], voters: tuple[int, int]) -> tuple[Descriptor, Exemplars, Codebook | None]:
    codes = expect(arrays["exemplar_codes"], np.uint64, None)
    boxes = expect(arrays["exemplar_boxes"], np.int16, len(codes), 4)
    if not len(codes) or boxes[:, 2:].min() < 1:
        raise ValueError("it has no exemplars, or one with an empty box")
    exemplars = Exemplars(codes, boxes, expect(arrays["background_codes"], np.uint64, None))
    codebook = None
    if "votes" in arrays:
        shapes = {"votes": (*voters, BITS), "box_votes": (*voters, BITS, BOX_TERMS), "biases": (1 + BOX_TERMS,)}
        weights = [expect(arrays[name], np.float32, *shape) for name, shape in shapes.items()]
        if max(abs(each).max() for each in weights) > 1e3:
            raise ValueError("a vote's weight is out of range")
        codebook = Codebook(*weights)
    return Descriptor(expect(arrays["descriptor"], np.uint8, None).tobytes()), exemplars, codebook
