"""Teaching on the page, in a real browser of a phone's size."""

import numpy as np
from playwright.sync_api import expect

from harness.videos import encode
from tests.learning.scenes import CART, POSTER, square
from tests.web.test_page import browser, button, click, drag, fetch, page, serve  # noqa: F401
from tracker.learning import lessons
from tracker.learning.kept_frames import decode

SIZE = np.array([640, 360])
NAME = "<b>गाड़ी</b>"


def test_lessons_are_given_on_the_very_frame_that_was_paused_then_listed_and_undone(serve, page, tmp_path):  # noqa: F811
    frames = [square() for _ in range(50)]
    for n, frame in enumerate(frames):
        frame[:32, :32] = 5 * n  # a clock
    _, port = serve(encode(tmp_path / "square.mp4", frames))
    errors = []
    page.on("pageerror", errors.append)
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(f"http://127.0.0.1:{port}/")
    expect(page.locator("#boxes .track")).to_have_count(1)
    button(page, "Pause and teach").click()
    expect(page.locator("#still")).to_have_js_property("naturalWidth", 640)
    paused = page.locator("#still").get_attribute("src")

    click(page, *(POSTER[:2] + POSTER[2:] / 2) / SIZE)
    expect(button(page, "Nothing")).to_be_in_viewport()
    button(page, "Nothing").click()
    expect(page.locator("#lessons tbody tr")).to_have_count(1)

    drag(page, (0.9, 0.1), (0.905, 0.4))
    button(page, "person").click()
    expect(page.locator("#refusal")).to_contain_text("pixels across")
    drag(page, CART[:2] / SIZE, (0.75, 0.75))
    page.reload()
    expect(page.locator("#marks .chosen")).to_be_visible()
    drag(page, (0.75, 0.75), (CART[:2] + CART[2:]) / SIZE)
    page.get_by_label("A new class").fill(NAME)
    button(page, "Teach").click()
    expect(page.locator("#lessons tbody tr").first).to_contain_text(NAME)
    expect(button(page, NAME)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    nothing, cart = lessons.load(tmp_path / "state/yard.lessons.npz")
    assert (nothing.name, cart.name, np.abs(cart.box - CART).max() < 3) == (None, NAME, True)
    shown = decode(bytes(page.evaluate("(src) => [...atob(src.split(',')[1])].map((c) => c.charCodeAt())", paused)))
    assert np.array_equal(decode(nothing.jpeg), shown)
    assert np.array_equal(decode(cart.jpeg), shown)

    button(page, "Resume").click()
    expect(page.locator("#boxes .track")).to_have_text([f"{NAME} 2"])
    assert fetch(port, f"/api/lesson?camera=yard&lesson={nothing.id}", "DELETE", Origin="http://example.org") == 403
    page.get_by_role("button", name="Undo nothing").click()
    expect(page.locator("#lessons tbody tr")).to_have_count(1)
    expect(page.locator("#boxes .track")).to_have_count(2)
    assert errors == []
