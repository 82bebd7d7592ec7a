"""A model, and its file."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from codebook import archive
from codebook.archive import expect
from codebook.arrays import Array, Box, Boxes, Codes
from codebook.detection.descriptor import Descriptor, Windows, shared_descriptor
from codebook.detection.exemplars import Exemplars
from codebook.detection.kinds import KindVotes
from codebook.detection.object_class import ObjectClass, traits_of_shape
from codebook.detection.shared import FOLDER, shared
from codebook.detection.voting import Codebook, Maxima
from codebook.errors import InputError
from codebook.imaging.patches import BOX_TERMS, STRIDE
from codebook.imaging.picture import Picture
from codebook.imaging.windows import centred

FORMAT = archive.Header("houghtrack model", 2)
PACKAGED = {path.stem: path for path in sorted(FOLDER.glob("*.npz"))}
MAX_PER_WINDOW = 8  # maxima, without a codebook
EXEMPLARS_ERROR = 0.05  # of the edges of such a maximum, in heights


class _Header(archive.Header):
    object_class: ObjectClass


class _ClassInVersion1(msgspec.Struct):
    name: str
    size: tuple[float, float]
    octaves: float
    finest: float


class _Version1(archive.Header):
    subject: _ClassInVersion1

    def upgraded(self) -> ObjectClass:
        """Only the packaged models, whose votes need less of a second opinion, spanned a whole octave."""
        traits = traits_of_shape(*self.subject.size) | {"exemplar_weight": 0.3 if self.subject.octaves == 1 else 0.75}
        return msgspec.convert(msgspec.structs.asdict(self.subject) | traits, ObjectClass)


def find_model(name: str | Path, folder: Path = Path()) -> Path:
    """A packaged model by its name, or else a file."""
    path = PACKAGED.get(name, folder / name) if isinstance(name, str) else name
    if not path.is_file():
        raise InputError(f"{path}: no such model file; the packaged models are: {', '.join(PACKAGED)}")
    return path


@dataclass(frozen=True, eq=False)
class Model:
    object_class: ObjectClass
    descriptor: Descriptor  # for searching and following
    exemplar_descriptor: Descriptor  # which is the same one if there is no codebook
    exemplars: Exemplars
    codebook: Codebook | None = None
    examples: Codes | None = None  # [example, row, column, book]: objects that further training must not forget
    kinds: KindVotes | None = None

    @property
    def name(self) -> str:
        return self.object_class.name

    def look_closely(self, picture: Picture, boxes: Boxes, zoom: float = 1.0) -> Windows:
        """Describe a close-up: a window round each box, at the scale that the model knows best."""
        return self._close_ups(self.descriptor, picture, boxes, zoom)

    def look_for_exemplars(self, picture: Picture, boxes: Boxes) -> Windows:
        """The same, in the codes that the exemplars have."""
        return self._close_ups(self.exemplar_descriptor, picture, boxes, 1.0)

    def support(self, picture: Picture, box: Box) -> float:
        """What the exemplars make of a box: 1 for a clear object, 0 for a doubtful one, and less for clutter."""
        verdict = self.exemplars.verdict(self.look_for_exemplars(picture, box[None]).at(0), box)
        return min(1.0, (verdict.support - self.object_class.usual_support) / self.object_class.support_range)

    def _close_ups(self, descriptor: Descriptor, picture: Picture, boxes: Boxes, zoom: float) -> Windows:
        cells = self.object_class.close_up
        return descriptor.describe(picture, centred(boxes, self.object_class.usual.zoomed(zoom), cells), cells)

    def maxima(self, windows: Windows, floor: float) -> Maxima:
        """Where the codebook's votes pile up in windows; without a codebook, where the exemplars' hypotheses do."""
        if self.codebook:
            return self.codebook.maxima(windows, self.object_class.size, floor)
        found = [self.exemplars.detect([window], MAX_PER_WINDOW) for window in windows.each()]
        boxes, counts, _ = (np.concatenate(part) for part in zip(*found, strict=True))
        numbers = np.repeat(np.arange(len(found)), [len(each.boxes) for each in found])
        corners, steps = np.hsplit(windows.placements[numbers], [2])
        middles = (boxes[:, :2] + boxes[:, 2:] / 2 - corners) / steps // STRIDE
        last_cell = np.array(windows.codes.shape[1:3]) - 1
        cells = np.column_stack([numbers, middles[:, ::-1].clip(0, last_cell)]).astype(np.int64)
        scores = self.object_class.score(counts)
        return Maxima(boxes, scores, np.full((len(boxes), 2), EXEMPLARS_ERROR), cells).take(scores >= floor)

    def save(self, path: str | Path, *, packaged: bool = False) -> None:
        """A file holds its own descriptors, so that it outlasts ours. Only the packaged ones leave them out."""
        arrays: dict[str, Array] = {
            "exemplar_codes": self.exemplars.codes,
            "exemplar_boxes": self.exemplars.boxes,
            "background_codes": self.exemplars.background,
        }
        if not packaged:
            arrays["descriptor"] = np.frombuffer(self.descriptor.graph, np.uint8)
            if self.exemplar_descriptor is not self.descriptor:
                arrays["exemplar_descriptor"] = np.frombuffer(self.exemplar_descriptor.graph, np.uint8)
        if book := self.codebook:
            assert self.examples is not None
            arrays |= {
                "votes": book.votes,
                "box_votes": book.box_votes,
                "biases": book.biases,
                "examples": self.examples,
            }
        if self.kinds:
            arrays |= {"kind_votes": self.kinds.votes, "kind_biases": self.kinds.biases}
        archive.write(Path(path), _Header(FORMAT.format, FORMAT.version, self.object_class), arrays)

    @staticmethod
    def load(model: str | Path = "person") -> Model:
        """A packaged model by its name, or a model file."""
        path = find_model(model)
        header, arrays = archive.read(path, FORMAT, {1: _Version1, 2: _Header})
        try:
            object_class = header.upgraded() if isinstance(header, _Version1) else header.object_class
            descriptors = shared()[:2] if path in PACKAGED.values() else _descriptors(arrays)
            return _assemble(object_class, *descriptors, arrays)
        except (KeyError, ValueError, msgspec.ValidationError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path}: is not a valid model: {cause}") from None


def _descriptors(arrays: dict[str, Array]) -> tuple[Descriptor, Descriptor]:
    graphs = arrays["descriptor"], arrays.get("exemplar_descriptor", arrays["descriptor"])
    first, second = (shared_descriptor(expect(graph, np.uint8, None).tobytes()) for graph in graphs)
    return first, second


def _assemble(object_class: ObjectClass, quick: Descriptor, strong: Descriptor, arrays: dict[str, Array]) -> Model:
    bits, words, reach = quick.bits, strong.bits // 64, object_class.reach
    codes = expect(arrays["exemplar_codes"], np.uint64, None, words)
    boxes = expect(arrays["exemplar_boxes"], np.int16, len(codes), 4)
    if not len(codes) or boxes[:, 2:].min() < 1:
        raise ValueError("it has no exemplars, or one with an empty box")
    exemplars = Exemplars(codes, boxes, expect(arrays["background_codes"], np.uint64, None, words))
    if not arrays.keys() & {"votes", "box_votes", "biases"}:
        return Model(object_class, strong, strong, exemplars)
    shapes = {"votes": (*reach, bits), "box_votes": (*reach, bits, BOX_TERMS), "biases": (1 + BOX_TERMS,)}
    if count := len(object_class.kinds):
        shapes |= {"kind_votes": (*reach, bits, count), "kind_biases": (count,)}
    weights = [expect(arrays[name], np.float32, *shape) for name, shape in shapes.items()]
    if max(abs(each).max() for each in weights) > 1e3:
        raise ValueError("a vote's weight is out of range")
    examples = expect(arrays["examples"], np.uint8, None, *reach, bits // 8)
    kinds = KindVotes(*weights[3:]) if object_class.kinds else None
    return Model(object_class, quick, strong, exemplars, Codebook(*weights[:3]), examples, kinds)
