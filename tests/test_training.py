"""A new class, from labels to tracks."""

import json
import re
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest

import houghtrack
from codebook.boxes import overlap
from codebook.labels.dataset import Example
from codebook.model import Model
from codebook.scoring import judge
from codebook.training.material import MAX_EXEMPLARS
from codebook.training.views import views
from tests import carts
from tests.support import STANDING, encode, refusal, succeed


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("carts")
    carts.write_coco(folder / "test", range(100, 110))
    (folder / "said").write_text(
        succeed("train", carts.write_coco(folder / "train", range(10)), "-o", folder / "cart.npz")
    )
    return folder


def precision(model, folder, *options):
    return float(re.match(r"AP ([\d.]+)", succeed("score", model, folder / "test", *options))[1])


def follows_the_cart(*models):
    tracker, fits = houghtrack.Tracker(*models), []
    for n, (image, box) in enumerate(carts.rolling()):
        tracks = tracker.update(image, n / 10)
        fits += [(track.id, track.name) for track in tracks if overlap(np.array(track.box), box) > 0.5]
    assert len(fits) > 22
    assert len(set(fits)) == 1
    return tracks


def test_train_reports_a_held_out_score_and_score_agrees(folder, tmp_path):
    assert "held out: AP 100.0 on 2 boxes; too few" in (folder / "said").read_text()
    assert precision(folder / "cart.npz", folder, "--plot", tmp_path / "curve.png") > 90
    assert cv2.imread(tmp_path / "curve.png").shape == (500, 500, 3)


def test_detect_takes_a_coco_file_a_folder_or_an_image(folder, tmp_path):
    succeed("detect", folder / "cart.npz", folder / "test/labels.json", "--coco", tmp_path / "found.json")
    best = json.loads((tmp_path / "found.json").read_text())[0]
    assert (best["image_id"], best["category_id"]) == (100, 5)
    assert overlap(np.array(best["bbox"]), np.array(carts.picture(100)[1][0])) > 0.7
    assert (
        succeed("detect", folder / "cart.npz", folder / "test/images", "--draw", tmp_path / "drawn").count("\tcart\t")
        >= 9
    )
    assert len(list((tmp_path / "drawn").iterdir())) == 10
    assert "101.jpg\tperson" in succeed("detect", "person", folder / "test/images/101.jpg")
    assert "gone: no such file" in refusal("score", "person", folder / "gone")
    assert "no box of class 'boat'; choose from cart" in refusal(
        "train", folder / "train", "-o", tmp_path / "m", "--class", "boat"
    )


def test_a_model_of_exemplars_alone_detects_and_tracks(folder, tmp_path):
    succeed("train", folder / "train", "-o", tmp_path / "m.npz", "--exemplars-only")
    assert Model.load(tmp_path / "m.npz").codebook is None
    assert precision(tmp_path / "m.npz", folder) > 80
    assert [track.name for track in follows_the_cart(tmp_path / "m.npz")] == ["cart"]


def test_classes_are_tracked_together_and_one_object_gets_one_class(folder):
    cart = Model.load(folder / "cart.npz")
    assert sorted(track.name for track in follows_the_cart(cart, "person")) == ["cart", "person"]
    twin = replace(
        cart, subject=type(cart.subject)("wagon", cart.subject.size, cart.subject.octaves, cart.subject.finest)
    )
    assert len(follows_the_cart(cart, twin)) == 1


def test_something_fast_keeps_one_id(folder):
    tracker = houghtrack.Tracker(folder / "cart.npz")
    seen = [track.id for n, (image, _) in enumerate(carts.rolling(14)) for track in tracker.update(image, n / 10)]
    assert seen == [1] * len(seen)
    assert len(seen) > 10


def test_models_with_one_descriptor_share_a_search(folder):
    cart = Model.load(folder / "cart.npz")
    other = houghtrack.train("figure", [(STANDING.render(0), [STANDING.truth(0)[0]])], exemplars_only=True)
    tracker = houghtrack.Tracker(cart, other)
    tracker.update(STANDING.render(0), 0)
    assert [len(flocks) for _, flocks in tracker._tracker._searches] == [2]


def test_pictures_of_false_alarms_are_learned_without_forgetting(person, folder, tmp_path):
    (tmp_path / "alarms").mkdir()
    cv2.imwrite(tmp_path / "alarms/dummy.png", dummy := STANDING.render(0))
    succeed("train", "--extend", "person", "--backgrounds", tmp_path / "alarms", "-o", tmp_path / "m.npz")
    taught = Model.load(tmp_path / "m.npz")
    assert (len(houghtrack.detect(person, dummy)), len(houghtrack.detect(taught, dummy))) == (1, 0)
    row, column = (side // 2 for side in person.subject.reach)
    assert (taught.codebook.vote(person.examples)[:, row, column] > -1).mean() > 0.8


def test_a_video_with_mot_rows_teaches_and_footage_improves(tmp_path):
    images, boxes = zip(*carts.rolling(12), strict=True)
    video = encode(tmp_path / "video.mp4", images)
    assert "needs its MOT rows" in refusal("train", video, "-o", tmp_path / "m.npz")
    (tmp_path / "gt.txt").write_text(
        "".join(f"{n + 1},1,{x + 1},{y + 1},{w},{h},1,1,1\n" for n, (x, y, w, h) in enumerate(boxes) if n % 3 == 0)
    )
    succeed("train", video, "-o", tmp_path / "m.npz", "--name", "cart")
    longer = encode(tmp_path / "longer.mp4", (image for image, _ in carts.traffic(range(6))))
    assert "too few to learn from" in refusal("improve", tmp_path / "m.npz", video, "-o", tmp_path / "better.npz")
    assert "model-labelled" in succeed("improve", tmp_path / "m.npz", longer, "-o", tmp_path / "better.npz")
    assert [track.name for track in follows_the_cart(tmp_path / "better.npz")] == ["cart"]


def test_improving_does_not_unlearn_what_is_parked(folder, tmp_path):
    def frames():
        for image, _ in carts.traffic(range(6)):
            carts.draw_cart(image, parked, (200, 160, 30))
            yield image

    parked = np.array([250.0, 40, 110, 68])
    succeed("improve", folder / "cart.npz", encode(tmp_path / "v.mp4", frames()), "-o", tmp_path / "m.npz")
    found = houghtrack.detect(Model.load(tmp_path / "m.npz"), next(frames()))
    assert any(overlap(np.array(each.box), parked) > 0.6 for each in found)


def test_extending_keeps_half_the_room_for_the_old_exemplars(folder):
    old = Model.load(folder / "cart.npz")
    new = houghtrack.train("cart", [carts.picture(seed) for seed in range(20, 50)], extend=old)
    known = set(map(bytes, old.exemplars.codes))
    assert sum(bytes(code) in known for code in new.exemplars.codes) == min(len(known), MAX_EXEMPLARS // 2)


def test_every_view_holds_its_object_in_its_box():
    """The image is a tight crop, bright on the left, so views must go on past its edges and mirror the box with it."""
    image = np.zeros((60, 300, 3), np.uint8)
    image[:, :100] = 255
    sides = []
    for picture, box in islice(views(image, np.array([0.0, 0, 300, 60]), (100.0, 20.0), np.random.default_rng(0)), 40):
        x, y, w, h = box.round().astype(int)
        assert (w, h) == (125, 25)
        assert min(x, y, picture.width - x - w, picture.height - y - h) > 100
        thirds = [part.mean() for part in np.array_split(picture.y[y : y + h, x : x + w], 3, axis=1)]
        sides.append(int(np.argmax(thirds)))
    assert sorted(sides) == [0] * 20 + [2] * 20


def test_average_precision_by_hand():
    """Right, a repeat, excused, right: of three objects, precision is 1 at the first and 2/3 at the second."""
    boxes = np.array([[n, 0, 10, 10] for n in (0, 20, 40, 60)], float)
    curve = judge([(boxes[[0, 0, 3, 1]], np.array([0.9, 0.8, 0.7, 0.6]), Example(None, boxes[:3], boxes[3:]))])
    assert (curve.average_precision, curve.equal_error) == pytest.approx((100 * (1 + 2 / 3) / 3, 200 / 3))


def test_the_python_api_names_bad_input(person):
    tracker, image = houghtrack.Tracker(person), STANDING.render(0)
    tracker.update(image, 1)
    for call, cause in [
        (lambda: tracker.update(image, 1), "later than the last"),
        (lambda: houghtrack.detect(person, image / 255), "uint8"),
        (lambda: houghtrack.train("x", [(image, [[1, 2, 3]])]), "four finite numbers"),
        (lambda: houghtrack.train("x", [(image, [])]), "no box"),
    ]:
        with pytest.raises(houghtrack.InputError, match=cause):
            call()
