"""A new class, from labels to tracks."""

import json
import re
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest

import houghtrack
from codebook.detection.model import Model
from codebook.detection.scoring import judge
from codebook.imaging.boxes import BY_AREA, UsualBox, iou
from codebook.labels.dataset import Example
from codebook.training.exemplar_samples import MAX_EXEMPLARS
from codebook.training.trainer import renamed
from codebook.training.views import views
from harness.programs import houghtrack as command
from harness.programs import refusal, succeed
from harness.videos import STANDING, encode
from tests import carts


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
        fits += [(track.id, track.name) for track in tracks if iou(np.array(track.box), box) > 0.5]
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
    assert iou(np.array(best["bbox"]), np.array(carts.picture(100)[1][0])) > 0.7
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
    twin = replace(cart, object_class=renamed(cart.object_class, "wagon"))
    assert len(follows_the_cart(cart, twin)) == 1


def test_something_fast_keeps_one_id(folder):
    tracker = houghtrack.Tracker(folder / "cart.npz")
    seen = [track.id for n, (image, _) in enumerate(carts.rolling(14)) for track in tracker.update(image, n / 10)]
    assert seen == [1] * len(seen)
    assert len(seen) > 10


def test_a_trained_class_shares_the_search_of_a_packaged_one(folder):
    cart = Model.load(folder / "cart.npz")
    tracker = houghtrack.Tracker(cart, "person")
    tracker.update(STANDING.render(0), 0)
    assert [len(sets) for _, sets in tracker._tracker._searches] == [2]


def test_pictures_of_false_alarms_are_learned_without_forgetting(person, folder, tmp_path):
    (tmp_path / "alarms").mkdir()
    cv2.imwrite(tmp_path / "alarms/dummy.png", dummy := STANDING.render(0))
    succeed("train", "--extend", "person", "--backgrounds", tmp_path / "alarms", "-o", tmp_path / "m.npz")
    taught = Model.load(tmp_path / "m.npz")
    assert (len(houghtrack.detect(person, dummy)), len(houghtrack.detect(taught, dummy))) == (1, 0)
    row, column = (side // 2 for side in person.object_class.reach)
    assert (taught.codebook.vote(person.examples)[:, row, column] > -1).mean() > 0.8


def test_a_video_with_mot_rows_teaches_and_footage_improves(tmp_path):
    images, boxes = zip(*carts.rolling(12), strict=True)
    video = encode(tmp_path / "video.mp4", images)
    assert "needs its MOT rows" in refusal("train", video, "-o", tmp_path / "m.npz")
    (tmp_path / "gt.txt").write_text(
        "".join(
            f"{n + 1},1,{x - 12},{y - 8},{w + 26},{h + 18},1,1,1\n"
            for n, (x, y, w, h) in enumerate(boxes)
            if n % 3 == 0
        )
    )
    assert "would be overwritten" in refusal("train", video, "-o", tmp_path / "gt.txt")
    with (tmp_path / "gt.txt").open("a") as rows:
        rows.write("1,2,500,50,40,130,1,2,1\n")
    assert "several classes; choose from 1, 2" in refusal("train", video, "-o", tmp_path / "m.npz")
    succeed("train", video, "-o", tmp_path / "m.npz", "--name", "cart", "--class", "1")
    longer = encode(tmp_path / "longer.mp4", (image for image, _ in carts.traffic(range(6))))
    assert "too few to learn from" in refusal("improve", tmp_path / "m.npz", video, "-o", tmp_path / "better.npz")
    assert "model-labelled" in succeed("improve", tmp_path / "m.npz", longer, "-o", tmp_path / "better.npz")
    unseen = [(image, box) for image, box in islice(carts.traffic(range(6, 16)), 12, None, 35) if 0 < box[0] < 400]
    before, after = (
        np.mean([iou(np.array(houghtrack.detect(model, image, 0)[0].box), box) for image, box in unseen])
        for model in (Model.load(tmp_path / name) for name in ("m.npz", "better.npz"))
    )
    assert after > before + 0.05  # the rows' boxes were too loose


def test_improving_does_not_unlearn_what_is_parked(folder, tmp_path):
    def frames():
        for image, _ in carts.traffic(range(6)):
            carts.draw_cart(image, parked, (200, 160, 30))
            yield image

    parked = np.array([250.0, 40, 110, 68])
    succeed("improve", folder / "cart.npz", encode(tmp_path / "v.mp4", frames()), "-o", tmp_path / "m.npz")
    found = houghtrack.detect(Model.load(tmp_path / "m.npz"), next(frames()))
    assert any(iou(np.array(each.box), parked) > 0.6 for each in found)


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
    for picture, box in islice(
        views(image, np.array([0.0, 0, 300, 60]), UsualBox(100.0, 20.0, BY_AREA), np.random.default_rng(0)), 40
    ):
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
        (lambda: houghtrack.train("x", [image]), "pairs of an image"),
        (lambda: tracker.update(None, 2), "NumPy array, not NoneType"),
        (lambda: tracker.update(image, None), "finite number"),
        (lambda: tracker.follow(image, "box"), "four finite numbers"),
        (lambda: houghtrack.detect(None, image), "a name, a path or a Model"),
    ]:
        with pytest.raises(houghtrack.InputError, match=cause):
            call()


def test_the_python_api_takes_a_models_name_and_goes_on_after_a_refused_frame(person):
    tracker, image, box = houghtrack.Tracker(person), STANDING.render(0), [400, 20, 60, 60]
    assert houghtrack.detect("person", image) == houghtrack.detect(person, image) != []
    for refused in (lambda: tracker.update(image / 255, 0), lambda: tracker.follow(image, box)):
        with pytest.raises(houghtrack.InputError):
            refused()
    tracker.update(image, 0)
    followed = tracker.follow(image, box)
    assert [track.box for track in tracker.update(image, 0.1) if track.id == followed] == [pytest.approx(box, abs=8)]


def test_extend_takes_a_new_name_and_train_counts_the_images_without_labels(folder, tmp_path):
    labels = json.loads((path := carts.write_coco(tmp_path / "more", range(20, 23))).read_text())
    path.write_text(json.dumps(labels | {"annotations": labels["annotations"][1:]}))
    result = command("train", path, "--extend", folder / "cart.npz", "--name", "wagon", "-o", tmp_path / "m.npz")
    assert "1 of 3 images have no labels" in result.stderr
    assert Model.load(tmp_path / "m.npz").name == "wagon"


def test_a_photo_of_48_megapixels_is_learned_from_and_searched(tmp_path):
    image, (box,) = carts.picture(0)
    cv2.imwrite(tmp_path / "big.jpg", cv2.resize(image, (9000, 5400)))
    x, y, w, h = box = np.multiply(box, 22.5)
    (tmp_path / "big.txt").write_text(f"0 {(x + w / 2) / 9000} {(y + h / 2) / 5400} {w / 9000} {h / 5400}")
    succeed("train", tmp_path, "-o", tmp_path / "m.npz")
    found = succeed("detect", tmp_path / "m.npz", tmp_path / "big.jpg").splitlines()[0].split("\t")[-1]
    assert iou(np.array(found.split(","), float), box) > 0.7


def test_no_command_writes_over_the_labels_or_images_that_it_reads(folder, tmp_path):
    labels, image, model = carts.write_coco(tmp_path, range(2)), tmp_path / "images/0.jpg", folder / "cart.npz"
    before = labels.read_bytes(), image.read_bytes()
    for arguments in [
        ("train", tmp_path, "-o", labels),
        ("train", labels, "-o", image),
        ("detect", model, tmp_path / "images", "--coco", labels),
        ("detect", model, labels, "--coco", image),
        ("score", model, tmp_path, "--plot", image),
    ]:
        assert "would be overwritten" in refusal(*arguments)
    assert (labels.read_bytes(), image.read_bytes()) == before
