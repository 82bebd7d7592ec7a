"""What lessons do to tracking, and their file."""

import numpy as np
import pytest

import houghtrack
from codebook import archive
from codebook.detection.model import Model
from codebook.errors import InputError
from harness.mutations import damage_archive
from harness.programs import ROOT
from harness.videos import BLUE
from tests.learning.scenes import CART, POSTER, classes_at, lesson, square
from tracker.learning import lessons
from tracker.learning.teacher import MAX_NEW_CLASSES, teach
from tracker.video.synthetic import Walker

STORED = ROOT / "tests/stored/lessons-1.npz"  # the poster as nothing, and the cart as a new class


def follow(tracker, images):
    """The tracks in each image."""
    for n, image in enumerate(images):
        yield [{"class": track.name, "box": track.box} for track in tracker.update(image, n / 10)]


def taught(tmp_path, *given):
    lessons.save(tmp_path / "lessons", given)
    return tmp_path / "lessons"


def test_a_false_track_stays_away_as_the_light_fades_and_somebody_in_its_place_is_tracked(person, tmp_path):
    assert classes_at(POSTER, [*follow(houghtrack.Tracker(person), [square()] * 10)][-1]) == ["person"]
    walker = Walker(((0, 0.1, 0.81), (1.5, 0.3, 0.81), (9, 0.3, 0.81)), 0.42, BLUE, (120, 130, 140))
    dusk, visit = [(square() * gain).astype(np.uint8) for gain in np.linspace(0.4, 1, 30)], []
    for n in range(40):
        walker.draw(image := square(), *walker.pose(n / 10, (640, 360)))
        visit.append(image)
    found = [*follow(houghtrack.Tracker(person, lessons=taught(tmp_path, lesson(POSTER, None))), dusk + visit)]
    assert not any(found[:30])
    assert [classes_at(POSTER, tracks) for tracks in found[-20:]] == [["person"]] * 20


def test_a_missed_object_is_found_at_once_and_elsewhere_and_nothing_is_forgotten(person, tmp_path):
    assert classes_at(CART, [*follow(houghtrack.Tracker(person), [square()] * 10)][-1]) == []
    boxes = [CART] * 5 + [CART - (4 * n, n, 0, 0) for n in range(30)]
    tracker = houghtrack.Tracker(person, lessons=taught(tmp_path, lesson(CART, "person")))
    found = [*follow(tracker, (square(cart=box) for box in boxes))]
    assert classes_at(CART, found[2]) == classes_at(boxes[-1], found[-1]) == classes_at(POSTER, found[-1]) == ["person"]
    assert len(found[-1]) == 2


def test_the_stored_file_teaches_a_model_with_other_descriptors():
    assert [(each.name, each.size) for each in lessons.load(STORED)] == [(None, (640, 360)), ("cart", (640, 360))]
    tracker = houghtrack.Tracker(Model.load(STORED.with_name("model-1.npz")), lessons=STORED)
    tracks = [*follow(tracker, [square()] * 10)][-1]
    assert (len(tracks), classes_at(CART, tracks)) == (1, ["cart"])


def test_the_classes_of_a_file_are_known_without_its_frames(tmp_path):
    assert [(each.name, each.jpeg) for each in lessons.load_without_frames(STORED)] == [(None, b""), ("cart", b"")]
    assert lessons.load_without_frames(tmp_path / "lessons") == []
    (tmp_path / "lessons").write_bytes(STORED.read_bytes()[:999])
    with pytest.raises(InputError, match="is cut off"):
        lessons.load_without_frames(tmp_path / "lessons")


def test_a_model_that_no_lesson_concerns_is_not_copied(person):
    assert teach([person], []).models[0] is person
    with pytest.raises(InputError, match="at most 4 classes"):
        teach([person], [lesson(CART, str(n)) for n in range(MAX_NEW_CLASSES + 1)])


@pytest.mark.parametrize(
    ("box", "name", "cause"),
    [
        ((700, 10, 50, 50), None, "must lie in the 640x360 picture"),
        ((10, 10, 3, 50), None, "6 pixels across"),
        ((10, 10, -50, -50), None, "6 pixels across"),
        ((0, 0, 1e5, 1e5), None, "must lie in"),
        (CART, "", "1 to 100 characters"),
        (CART, "two\nlines", "on one line"),
    ],
)
def test_a_bad_lesson_is_refused_with_its_cause(box, name, cause):
    with pytest.raises(InputError, match=cause):
        lesson(box, name)


def test_a_damaged_or_newer_file_is_read_or_refused(tmp_path):
    path, refused = tmp_path / "lessons", 0
    for seed in range(40):
        path.write_bytes(damage_archive(STORED.read_bytes(), np.random.default_rng(seed)))
        try:
            assert all(each.thumbnail() for each in lessons.load(path))
        except InputError:
            refused += 1
    assert 0 < refused < 40
    archive.write(path, archive.Header(lessons.FORMAT.format, 2), {})
    with pytest.raises(InputError, match="needs a newer houghtrack"):
        houghtrack.Tracker(lessons=path)
