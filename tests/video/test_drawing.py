import numpy as np

from tracker.events.places import Line, Places
from tracker.video import drawing


def test_the_end_of_a_long_label_at_the_edge_is_drawn():
    places, images = Places({"kerb-to-kerb": Line(points=((0.9, 0), (1, 0)))}), np.zeros((2, 120, 160, 3), np.uint8)
    for image, count in zip(images, "17", strict=True):
        drawing.draw_places(image, places, {("lines", "kerb-to-kerb"): f"0 forward, backward {count}"})
    assert (images[0] != images[1]).any()
