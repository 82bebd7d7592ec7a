"""A class that no packaged model knows: rendered carts, among people and clutter."""

import json

import cv2
import numpy as np

from tracker.video.synthetic import SyntheticScene, Walker


def draw_cart(image, box, paint):
    x, y, w, h = map(int, box)
    cv2.fillPoly(
        image,
        [np.int32([[x, y + 0.15 * h], [x + w, y + 0.15 * h], [x + 0.9 * w, y + 0.7 * h], [x + 0.1 * w, y + 0.7 * h]])],
        paint,
    )
    cv2.ellipse(image, (x + w // 2, y + int(0.15 * h)), (int(0.35 * w), int(0.15 * h)), 0, 180, 360, (60, 170, 200), -1)
    for across in (0.27, 0.73):
        for radius, shade in ((0.23, 25), (0.1, 200)):
            cv2.circle(image, (int(x + across * w), int(y + 0.77 * h)), int(radius * h), (shade,) * 3, -1, cv2.LINE_AA)


def picture(seed):
    random = np.random.default_rng(seed)
    x, y = random.uniform(0.1, 0.9), random.uniform(0.5, 0.9)
    image = SyntheticScene(
        (Walker(((0, x, y), (1, x, y)), 0.4, (90, 60, 150)),), 1, (400, 240), horizon=random.uniform(0.2, 0.5)
    ).render(0)
    width = random.uniform(70, 130)
    box = [random.uniform(5, 395 - width), random.uniform(60, 150), width, 0.62 * width]
    draw_cart(image, box, random.integers(20, 200, 3).tolist())
    return image, [box]


def rolling(frames=30):
    """Images, each with the box of one cart that rolls past while somebody walks the other way."""
    stage = SyntheticScene((Walker(((0, 0.85, 0.5), (frames / 10, 0.6, 0.5)), 0.35, (45, 45, 170)),), frames / 10)
    for n in range(frames):
        draw_cart(image := stage.render(n / 10), box := [60.0 + 360 * n / frames, 230, 110, 68], (40, 120, 40))
        yield image, np.array(box)


def traffic(seeds):
    """Carts of many shapes roll one after another past a stall and some tyres, which look like parts of them."""
    for seed in seeds:
        random = np.random.default_rng(seed)
        width, y, paint = random.uniform(60, 130), random.uniform(170, 250), random.integers(20, 230, 3).tolist()
        height, backdrop = width * random.uniform(0.5, 0.8), SyntheticScene((), 1).render(0)
        draw_cart(backdrop, (80, 60, 110, 68), (90, 90, 160))
        backdrop[102:135, 70:200] = 110, 120, 130
        for x in (400, 450, 520, 565):
            for radius, shade in ((15, 25), (7, 200)):
                cv2.circle(backdrop, (x, 125), radius, (shade,) * 3, -1, cv2.LINE_AA)
        for x in np.linspace(5, 635 - width, 35):
            draw_cart(image := backdrop.copy(), box := np.array([x, y, width, height]), paint)
            yield image, box


def write_coco(folder, seeds):
    (folder / "images").mkdir(parents=True)
    images, boxes = [], []
    for seed in seeds:
        image, (box,) = picture(seed)
        cv2.imwrite(folder / f"images/{seed}.jpg", image)
        images.append({"id": seed, "file_name": f"{seed}.jpg"})
        boxes.append({"image_id": seed, "category_id": 5, "bbox": box})
    (path := folder / "labels.json").write_text(
        json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 5, "name": "cart"}]})
    )
    return path
