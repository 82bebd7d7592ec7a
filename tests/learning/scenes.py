"""A square with a poster that is taken for a person, and a cart that no packaged model knows."""

import cv2
import numpy as np

from codebook.imaging.boxes import iou
from codebook.imaging.picture import Picture
from harness.videos import STANDING
from tests.carts import draw_cart
from tracker.learning.lessons import Lesson
from tracker.video.synthetic import SyntheticScene

POSTER, CART = STANDING.truth(0)[0], np.array([420.0, 230, 110, 68])


def square(poster=True, cart=CART):
    image = SyntheticScene((), 1).render(0)
    if poster:
        x, y, w, h = (POSTER + np.array([-12, -8, 24, 16])).astype(int)
        cv2.rectangle(image, (x, y, w, h), (225, 235, 240), -1)
        STANDING.walkers[0].draw(image, *STANDING.walkers[0].pose(0, STANDING.size))
    draw_cart(image, cart, (40, 120, 40))
    return image


def lesson(box, name, image=None):
    return Lesson.of(Picture.from_bgr(square() if image is None else image), box, name)


def classes_at(box, tracks):
    """Of tracks as messages hold them."""
    return [track["class"] for track in tracks if iou(box, np.array(track["box"], float)) > 0.5]
