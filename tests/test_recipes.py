"""The recipe of the packaged models, for a few seconds on rendered pictures."""

import json
import subprocess
import sys
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

from codebook.detection.model import Model
from codebook.imaging.picture import Picture
from codebook.imaging.windows import cut
from codebook.training import general
from harness.programs import ROOT, lacking
from tests import carts
from tracker.video.synthetic import SyntheticScene, Walker


def write_set(folder, label_files):
    """Each picture has a person, and a cart that goes for a car. The last is empty."""
    folder.mkdir(parents=True)
    images, boxes = [], []
    for n in range(10):
        scene = SyntheticScene((Walker(((0, 0.2, 0.9), (1, 0.2, 0.9)), 0.5, (20 * n, 60, 150)),), 1, (400, 240))
        image, cart = scene.render(0 if n < 9 else 2), [200, 60 + 10 * n, 110, 68]
        if n < 9:
            carts.draw_cart(image, cart, (40, 20 * n, 40))
            boxes += [(n, 0, scene.truth(0)[0].tolist()), (n, 1, cart)]
        cv2.imwrite(folder / f"{n}.jpg", image)
        images.append({"id": n, "file_name": f"{n}.jpg"})
    annotations = [{"image_id": n, "category_id": number, "bbox": box} for n, number, box in boxes]
    categories = [{"id": number, "name": name} for number, name in enumerate(["person", "car"])]
    for name in label_files:
        coco = {"images": images, "annotations": annotations, "categories": categories}
        (folder / f"{name}.json").write_text(json.dumps(coco))


def rebuild(name, folder):
    if not find_spec("torch"):
        lacking("install recipes/requirements.txt")
    from recipes.classes import PERSON, VEHICLE

    for each in PERSON.sets | VEHICLE.sets:
        write_set(folder / "images" / each, ["model-labelled", "train"])
    arguments = [name, folder / "images", folder / "out.npz", "--steps", "2", "--checkpoint", folder / "network.pt"]
    subprocess.run([sys.executable, "-m", "recipes", *arguments], cwd=ROOT, check=True)
    return folder / "out.npz"


def some_pixels():
    return cut(Picture.from_bgr(carts.picture(0)[0]), np.array([[0.0, 0, 1.5]]), (15, 21))


@pytest.mark.parametrize("name", ["person", "vehicle"])
def test_a_recipe_exports_the_network_that_it_trained(tmp_path, name):
    model, packaged = Model.load(rebuild(name, tmp_path)), Model.load(name)
    import torch

    from recipes.classes import RECIPES
    from recipes.network import Network

    assert (model.object_class, model.descriptor.bits) == (packaged.object_class, packaged.descriptor.bits)
    network = Network(RECIPES[name].widths, model.object_class.reach).eval()
    network.load_state_dict(torch.load(tmp_path / "network.pt")[1])
    assert network.box_votes.any()  # they start at zero
    codes = model.descriptor.encode(some_pixels())
    bits = np.unpackbits(codes, 3, bitorder="little")
    with torch.no_grad():
        with torch.autocast("cpu", torch.bfloat16):
            assert np.mean(bits == (network(torch.from_numpy(some_pixels())) > 0).numpy()) > 0.9
        votes = network.scores(torch.from_numpy(np.where(bits, 1, -1).astype(np.float32)))
    assert np.allclose(model.codebook.vote(codes), votes, atol=1e-3)


def test_the_general_descriptors_recipe_makes_a_file_that_training_can_read(tmp_path, monkeypatch):
    monkeypatch.setattr(general, "PATH", rebuild("general", tmp_path))
    descriptor, scenery = general.general.__wrapped__()
    assert scenery.shape[1:] == (18, 18, 16)
    assert len(np.unique(descriptor.encode(some_pixels()).reshape(-1, 16), axis=0)) > 20
