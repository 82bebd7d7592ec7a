"""What differs between the packaged models."""

from dataclasses import dataclass

from codebook.detection.object_class import ObjectClass

SMALLEST, LARGEST = 42 / 72, 104 / 72  # the objects that one scale answers for, relative to the usual size
THINGS = {"wall": 2.0, "post": 4.0, "sign": 4.0}
EDGES = {"bottom edge": 3.0, "side edge": 3.0, "top edge": 1.0}


@dataclass(frozen=True)
class Augmentation:
    """How often a training crop is altered in each way."""

    continued: float  # other scenery lies past the photograph's edge, and not grey
    obstacle: float
    obstacles: dict[str, float]  # how likely each kind is; past one of these edges a box stays whole
    cut_off: float  # an edge runs through an object, whose box shrinks


@dataclass(frozen=True)
class Recipe:
    object_class: ObjectClass
    classes: tuple[str, ...]  # in the labels
    sets: dict[str, str]  # each folder of images, and its label file
    held_out: tuple[str, ...]  # how the names begin of images that are kept for scoring
    blur: tuple[float, float]  # across and down: how far off a centre may be before it counts as wrong
    edge_weights: tuple[float, float]  # of a box's error across and down
    batches: tuple[tuple[tuple[int, int], int], ...]  # crops' shape and count: a search's, then a close-up's
    augmentation: Augmentation
    widths: tuple[int, ...]  # of the descriptor's layers; the last is the code's bits
    steps: int


PERSON = Recipe(
    ObjectClass("person", (27.0, 72.0), 1.0, 1.0, "height", "walking", whole_body=True, exemplar_weight=0.3),
    ("person",),
    {  # darmstadt-street is left out, because it shows the street of one benchmark sequence
        "pool": "model-labelled",
        "inria": "model-labelled",
        "ccp-people": "model-labelled",
        "vehicles-highway": "model-labelled",
        "caltech-ped": "train",
        "coco-people": "train",
        "backgrounds": "train",
    },
    (),
    (5.76, 9.36),
    (14.0, 10.0),
    (((128, 128), 24), ((104, 64), 56)),
    Augmentation(continued=0.75, obstacle=0.3, obstacles=THINGS | EDGES | {"wall": 5}, cut_off=0),
    (32, 32, 64, 64, 64, 64, 64),
    84_000,
)
VEHICLE = Recipe(
    ObjectClass("vehicle", (46.0, 35.0), 1.0, 0.5, "area", "driving", whole_body=False, exemplar_weight=0.3),
    ("car", "truck", "bus", "vehicle"),
    {
        "pool": "model-labelled",
        "inria": "model-labelled",
        "ccp-people": "model-labelled",
        "vehicles-highway": "train",
        "vehicles-junction": "train",
    },
    ("jamcam", "atl", "clips", "sbi"),
    (6.0, 5.0),
    (8.0, 10.0),
    (((112, 112), 30), ((72, 80), 64)),
    Augmentation(continued=0.3, obstacle=0.12, obstacles=THINGS, cut_off=0.15),
    (32, 32, 96, 96, 96, 96, 96, 128),
    108_000,
)
RECIPES = {recipe.object_class.name: recipe for recipe in (PERSON, VEHICLE)}
