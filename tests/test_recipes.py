"""The recipe of the packaged models, for a few seconds on rendered pictures."""

import json
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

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
    from recipes.network import Network

    (tmp_path / "images").mkdir()
    for folder in (tmp_path / "images/local", tmp_path / "remote"):
        write_set(folder)
    for step in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test", "commit", "-m", "Images"]):
        subprocess.run([program("git"), "-C", tmp_path / "remote", *step], check=True, capture_output=True)
    keys = "absent = {person = 1, vehicle = 1, cycle = 1, animal = 1}\nshare = 1\nstanding = true\n"
    (tmp_path / "sources.toml").write_text(f'[local]\n{keys}[fetched]\n{keys}git = "file://{tmp_path}/remote@HEAD:"')
    options = ["--sources", tmp_path / "sources.toml", "--minutes", "0.1", "--processes", "1", "--crops", "300"]
    subprocess.run([sys.executable, "-m", "recipes", tmp_path / "images", tmp_path, *options], cwd=ROOT, check=True)

    monkeypatch.setattr(shared, "FOLDER", tmp_path)
    monkeypatch.setattr(model_module, "shared", shared.shared.__wrapped__)
    monkeypatch.setattr(model_module, "PACKAGED", {name: tmp_path / f"{name}.npz" for name in model_module.PACKAGED})
    models = [Model.load(name) for name in ("person", "vehicle", "cycle", "animal")]
    assert (tmp_path / "images/fetched/a.json").is_file()
    assert len({id(model.descriptor) for model in models}) == 1
    assert len(shared.general.__wrapped__().background) == len(shared.shared.__wrapped__().background) > 0
    network = Network()
    network.load_state_dict(torch.load(tmp_path / "network.pt"))
    assert all(votes.box_votes.any() for votes in network.classes)  # they start at zero
    pixels = cut(Picture.from_bgr(carts.picture(0)[0]), np.array([[0.0, 0, 1.5]]), (15, 21), levelled=True)
    codes = models[0].descriptor.encode(pixels)
    bits = np.unpackbits(codes, 3, bitorder="little")
    with torch.no_grad():
        assert np.mean(bits == (network.eval().descriptor(torch.from_numpy(pixels))[0] > 0).numpy()) > 0.85
        for model, votes in zip(models, network.classes, strict=True):
            assert np.allclose(
                model.codebook.vote(codes), votes.scores(torch.from_numpy(bits * np.float32(2) - 1)), atol=1e-3
            )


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
    from recipes.metric import CloseUps, neighbour_losses

    torch.manual_seed(0)
    top, bottom, clutter = torch.randn(3, 128).sign()
    places = torch.tensor([[0.5, 0.1], [0.5, 0.9]]).repeat(4, 1)
    batch = CloseUps(torch.zeros(4), torch.ones(4, 2, 1, dtype=torch.bool), places, torch.arange(4) < 2)

    def losses(*patches):
        return [float(each) > 1 for each in neighbour_losses(torch.stack(patches), batch)]

    assert losses(top, bottom, top, bottom, *[clutter] * 4) == [False, False]
    assert losses(top, bottom, bottom, top, *[clutter] * 4) == [False, True]
    assert losses(top, top, clutter, clutter, top, top, clutter, clutter) == [True, False]


def test_training_the_strong_descriptor_lowers_that_loss(torch, monkeypatch):
    from recipes import metric
    from recipes.classes import CLASSES
    from recipes.exemplars import Case

    random, pictures = np.random.default_rng(0), [Picture.from_bgr(carts.picture(n)[0]) for n in range(8)]
    cases = [Case(picture, box := np.array([60.0, 50, 40, 68]), box, 0.5) for picture in pictures]
    batch = metric.close_ups(cases[:4], cases[4:], CLASSES[0], random)

    def loss_after(steps):
        torch.manual_seed(0)
        monkeypatch.setattr(metric, "batches", lambda *_: [batch] * steps)
        (backbone := metric.Strong()).fit_hash(batch.pixels.numpy())
        network = metric.train_strong([], backbone, iter(()), 99, False)
        return metric.neighbour_losses((network(batch.pixels) > 0)[batch.in_box] * 2.0 - 1, batch)[0]

    assert loss_after(8) < 0.8 * loss_after(0)
