"""The recipe of the packaged models, for a few seconds on rendered pictures."""

import json
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from random import Random

import cv2
import numpy as np
import pytest

from codebook.detection import model as model_module
from codebook.detection import shared
from codebook.detection.model import Model
from codebook.imaging.picture import Picture
from codebook.imaging.windows import cut
from harness.programs import ROOT, lacking, program
from tests import carts
from tracker.video.synthetic import SyntheticScene, Walker

NAMES = "person", "car", "bicycle", "dog"


def write_set(folder):
    """Each picture has a person, and a cart that goes by one of the other three names. The last is empty."""
    folder.mkdir()
    images, boxes = [], []
    for n in range(10):
        scene = SyntheticScene((Walker(((0, 0.2, 0.9), (1, 0.2, 0.9)), 0.5, (20 * n, 60, 150)),), 1, (400, 240))
        image, cart = scene.render(0 if n < 9 else 2), [200, 60 + 10 * n, 110, 68]
        if n < 9:
            carts.draw_cart(image, cart, (40, 20 * n, 40))
            boxes += [(n, 0, scene.truth(0)[0].tolist()), (n, 1 + n % 3, cart)]
        cv2.imwrite(folder / f"{n}.jpg", image)
        images.append({"id": n, "file_name": f"{n}.jpg"})
    annotations = [{"image_id": n, "category_id": number, "bbox": box} for n, number, box in boxes]
    categories = [{"id": number, "name": name} for number, name in enumerate(NAMES)]
    (folder / "a.json").write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))


@pytest.fixture
def torch():
    if not find_spec("torch"):
        lacking("install recipes/requirements.txt")
    return import_module("torch")


def test_the_recipe_fetches_trains_and_exports_the_network_that_it_trained(torch, tmp_path, monkeypatch):
    from recipes.fit import Networks
    from recipes.labeller import PROPOSAL

    (tmp_path / "images").mkdir()
    for folder in (tmp_path / "images/local", tmp_path / "remote"):
        write_set(folder)
    for step in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test", "commit", "-m", "Images"]):
        subprocess.run([program("git"), "-C", tmp_path / "remote", *step], check=True, capture_output=True)
    keys = "share = 1\nstanding = true\n"
    for name, count in (("local", 10), ("fetched", 9)):  # the labelling model is too slow to run here
        np.savez(tmp_path / f"images/{name}.npz", **{f"{name} {n}.jpg": np.empty(0, PROPOSAL) for n in range(count)})
    (tmp_path / "sources.toml").write_text(f'[local]\n{keys}[fetched]\n{keys}git = "file://{tmp_path}/remote@HEAD:"')
    options = ["--sources", tmp_path / "sources.toml", "--minutes", "0.1", "--size", "1", "--crops", "300"]
    subprocess.run([sys.executable, "-m", "recipes", tmp_path / "images", tmp_path, *options], cwd=ROOT, check=True)

    monkeypatch.setattr(shared, "FOLDER", tmp_path)
    monkeypatch.setattr(model_module, "shared", shared.shared.__wrapped__)
    monkeypatch.setattr(model_module, "PACKAGED", {name: tmp_path / f"{name}.npz" for name in model_module.PACKAGED})
    models = [Model.load(name) for name in ("person", "vehicle", "cycle", "animal")]
    assert (tmp_path / "images/fetched/a.json").is_file()
    assert len({id(model.descriptor) for model in models}) == 1
    networks = Networks()
    networks.load_state_dict(torch.load(tmp_path / "network.pt"))
    network = networks.quick
    assert all(votes.box_votes.any() for votes in network.classes)  # they start at zero
    pixels = cut(Picture.from_bgr(carts.picture(0)[0]), np.array([[0.0, 0, 1.5]]), (15, 21), levelled=True)
    codes = models[0].descriptor.encode(pixels)
    bits = np.unpackbits(codes, 3, bitorder="little")
    with torch.no_grad():
        assert np.mean(bits == (network.eval().descriptor(torch.from_numpy(pixels))[0] > 0).numpy()) > 0.85
        scores = network.classes.scores(torch.from_numpy(bits * np.float32(2) - 1))
        for n, model in enumerate(models):  # the checkpoint's weights are rounded to 16 bits
            assert np.allclose(model.codebook.vote(codes), scores[:, n], atol=3e-3)


@pytest.mark.parametrize(("side", "stride"), [(3, 1), (3, 2), (5, 1), (5, 2)])
def test_the_depthwise_gradients_are_pytorchs_own(torch, side, stride):
    from recipes.depthwise import Depthwise

    def plain(inputs, filters, bias, stride):
        return torch.nn.functional.conv2d(inputs, filters, bias, stride, side // 2, groups=6)

    torch.manual_seed(0)
    given = [torch.randn(shape, requires_grad=True) for shape in ((2, 6, 7, 4), (6, 1, side, side), (6,))]
    ours, theirs = (torch.autograd.grad(f(*given, stride).square().sum(), given) for f in (Depthwise.apply, plain))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-4)


def test_the_strong_descriptors_loss_is_least_when_nearest_neighbours_are_of_the_same_sort_and_place(torch):
    from recipes.metric import Cases, Patches, neighbour_losses

    torch.manual_seed(0)
    top, bottom, clutter = torch.randn(3, 128).sign()
    places = torch.tensor([[0, -0.4], [0, 0.4]]).repeat(4, 1)
    cases = Cases(torch.tensor([[crop, 0, 0] for crop in range(4)]), torch.zeros(4, 4), objects=2)

    def losses(*bits):
        patches = Patches(torch.stack(bits), torch.arange(8) // 2, places)
        return [float(each) > 1 for each in neighbour_losses(patches, cases)]

    assert losses(top, bottom, top, bottom, *[clutter] * 4) == [False, False]
    assert losses(top, bottom, bottom, top, *[clutter] * 4) == [False, True]
    assert losses(top, top, clutter, clutter, top, top, clutter, clutter) == [True, False]


def test_a_cases_patches_are_those_whose_middles_lie_in_its_box_and_in_the_crop(torch):
    from recipes.classes import CLASSES
    from recipes.metric import Cases, patches_of
    from recipes.network import Votes

    bits, (row, column), terms = torch.randn(1, 9, 9, 128), (2, 6), [0.4, -0.2, -0.3, 0.1]
    cases = Cases(torch.tensor([[0, row, column]]), torch.tensor([terms]), 1)
    middle, sides = 8 * np.array([column, row]) + 16 * np.array(terms[:2]), np.exp(terms[2:]) * CLASSES[0].size
    inside = [(y, x) for y, x in np.ndindex(9, 9) if (abs(8 * np.array([x, y]) - middle) < sides / 2).all()]
    patches = patches_of(cases, bits, Votes(CLASSES[0]))
    assert torch.equal(patches.bits, torch.stack([bits[0, y, x] for y, x in inside]))
    assert np.allclose(patches.places, [(8 * np.array([x, y]) - middle) / sides for y, x in inside], atol=1e-5)


@pytest.fixture
def crops(torch, tmp_path):
    from recipes.batches import Crops
    from recipes.curriculum import Curriculum
    from recipes.photos import Source, load_photos

    write_set(tmp_path / "set")
    photos = load_photos(tmp_path / "set", Source(share=1))
    return Crops(photos, [], Curriculum(photos))


def test_a_mirrored_batch_shows_and_teaches_the_mirror_image(torch, crops):
    from recipes.curriculum import LAYOUTS

    def luma(pixels):
        return torch.nn.functional.pixel_shuffle(pixels[..., :4].permute(0, 3, 1, 2), 2)

    def middles(batch):
        return 8 * (batch.cells[:, 2] + 0.5) + 16 * batch.terms[:, 0]

    batch = crops.batch(LAYOUTS[0], Random(0))
    mirrored = batch.mirrored()
    assert torch.equal(luma(mirrored.pixels), luma(batch.pixels).flip(3))
    assert len(batch.cells)
    assert torch.allclose(middles(mirrored), 128 - middles(batch))
    assert torch.equal(*(each.centres.amax(1)[tuple(each.cells.T)] for each in (batch, mirrored)))


def test_training_lowers_both_descriptors_losses(torch, crops):
    from recipes.curriculum import LAYOUTS
    from recipes.fit import Networks, Schedule, Trainer

    torch.manual_seed(0)
    batch, networks = crops.batch(LAYOUTS[1]._replace(crops=20), Random(0)), Networks()
    networks.fit_hashes(batch.pixels.numpy())
    trainer = Trainer(networks, crops.curriculum.mistakes, Schedule(1, 1, 1, torch.device("cpu"), False))
    first, *_, last = (trainer.step(batch, hard=True, pace=0.5) for _ in range(10))
    assert all(last[name] < 0.9 * first[name] for name in ("centres", "boxes", "strong centres", "hypotheses"))


def test_proposals_add_what_a_set_left_out_and_doubtful_ones_count_for_nothing(torch):
    from recipes.classes import PERSON, VEHICLE
    from recipes.completion import agreed, merged
    from recipes.labeller import PROPOSAL
    from recipes.photos import Label

    car, its_door, walker, shadow = [10, 10, 100, 60], [40, 20, 45, 40], [200, 10, 30, 80], [300, 10, 30, 80]
    both = [(box, number, 0, 0.99) for box, number in ((car, VEHICLE), (its_door, VEHICLE), (walker, PERSON))]
    rows = [(*row, mirrored) for row in both for mirrored in (False, True)] + [(shadow, PERSON, 0, 0.99, False)]
    loosely_drawn_bus = Label(np.array([5.0, 5, 110, 70]), VEHICLE, kind=1)
    labels = merged([loosely_drawn_bus], list(agreed(np.array(rows, PROPOSAL))))
    found = sorted((label.box.tolist(), *label[1:]) for label in labels)
    assert found == [(car, VEHICLE, 1, 1), (walker, PERSON, -1, 1), (shadow, PERSON, -1, 0)]
