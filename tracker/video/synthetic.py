"""Rendered scenes of people walking, with their true boxes. The demo, the tests and the benchmarks use them."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from codebook.arrays import Box, Image

Colour = tuple[int, int, int]  # blue, green, red
SKINS = ((140, 170, 215), (85, 115, 160), (60, 80, 115))
FINE = 16  # OpenCV draws between pixels when given coordinates in sixteenths


@dataclass(frozen=True)
class Walker:
    path: tuple[tuple[float, float, float], ...]  # seconds, then the feet's x and y as fractions of the picture
    height: float  # as a fraction of the picture's
    coat: Colour
    trousers: Colour = (60, 45, 40)

    def pose(self, time: float, size: tuple[int, int]) -> tuple[float, float, float, float] | None:
        """The feet's x and y and the height, in pixels, and the stride from -1 to 1. None when out of the scene."""
        times, xs, ys = np.transpose(self.path)
        if not times[0] <= time <= times[-1]:
            return None
        height = self.height * size[1]
        walked = np.r_[0, np.hypot(np.diff(xs) * size[0], np.diff(ys) * size[1]).cumsum()] / height
        stride = math.sin(float(np.interp(time, times, walked)) * 7.5 + 0.5)
        return float(np.interp(time, times, xs)) * size[0], float(np.interp(time, times, ys)) * size[1], height, stride

    def draw(self, image: Image, x: float, y: float, height: float, stride: float) -> None:
        def at(across: float, up: float) -> tuple[int, int]:
            return round((x + across * height) * FINE), round((y - up * height) * FINE)

        def limb(colour: Colour, shade: float, *joints: tuple[float, float, float]) -> None:
            """Joints are across, up and half the thickness."""
            paint = [level * shade for level in colour]
            outline = [at(a - half, up) for a, up, half in joints] + [at(a + half, up) for a, up, half in joints[::-1]]
            cv2.fillPoly(image, [np.array(outline, np.int32)], paint, cv2.LINE_AA, 4)

        def oval(colour: Colour, across: float, up: float, wide: float, tall: float) -> None:
            axes = round(wide * height * FINE), round(tall * height * FINE)
            cv2.ellipse(image, at(across, up), axes, 0, 0, 360, colour, -1, cv2.LINE_AA, 4)

        skin = SKINS[sum(self.coat) % len(SKINS)]
        oval((95, 98, 100), 0, 0.012, 0.15, 0.02)
        for side, shade in ((-1, 0.75), (1, 1.0)):
            foot = side * (0.04 + 0.09 * abs(stride))
            limb(self.trousers, shade, (side * 0.043, 0.52, 0.05), (0.75 * foot, 0.27, 0.037), (foot, 0.03, 0.025))
            oval((28, 28, 32), foot + 0.008, 0.022, 0.042, 0.021)
            hand = side * (0.125 + 0.03 * abs(stride))
            limb(self.coat, 0.8 * shade, (side * 0.095, 0.81, 0.025), (side * 0.125, 0.65, 0.028), (hand, 0.5, 0.02))
            oval(skin, hand, 0.475, 0.018, 0.03)
        limb(skin, 0.8, (0, 0.9, 0.025), (0, 0.83, 0.028))
        limb(self.coat, 1.0, (0, 0.85, 0.035), (0, 0.81, 0.112), (0, 0.63, 0.088), (0, 0.47, 0.1))
        limb(self.coat, 0.8, (-0.02, 0.84, 0.012), (-0.06, 0.7, 0.035), (-0.065, 0.47, 0.032))
        oval((30, 35, 45), 0, 0.942, 0.05, 0.058)
        oval(skin, 0.006, 0.915, 0.039, 0.05)


@dataclass(frozen=True)
class SyntheticScene:
    walkers: tuple[Walker, ...]
    seconds: float
    size: tuple[int, int] = (640, 360)
    walls: tuple[tuple[float, float, float, float], ...] = ()  # boxes in front of everybody, in fractions
    horizon: float = 0.35

    @cached_property
    def _backdrop(self) -> Image:
        """A paved square before a row of shops."""
        (width, height), random = self.size, np.random.default_rng(0)
        image, ground = np.full((height, width, 3), (140, 146, 150), np.uint8), int(self.horizon * height)
        for left in range(0, width, width // 6):
            image[:ground, left:] = random.integers(130, 200) + np.array([-12, 0, 12]) * random.integers(-1, 3)
            image[ground // 4 : 2 * ground // 3, left + width // 40 : left + width // 7] = (112, 98, 84)
        for n in range(-12, 25):
            cv2.line(
                image, (n * width // 12, ground), ((2 * n - 6) * width // 12, height), (124, 128, 132), 1, cv2.LINE_AA
            )
        for n in range(10):
            image[ground + int((height - ground) * (n / 10) ** 1.5)] = (124, 128, 132)
        stains = cv2.resize(random.normal(0, 3, (24, 40)), self.size, interpolation=cv2.INTER_CUBIC)
        return np.asarray(image + (stains + random.normal(0, 2, stains.shape))[..., None]).clip(0, 255).astype(np.uint8)

    def _poses(self, time: float) -> dict[int, tuple[float, float, float, float]]:
        return {n: pose for n, walker in enumerate(self.walkers) if (pose := walker.pose(time, self.size))}

    def render(self, time: float) -> Image:
        image = self._backdrop.copy()
        for n, pose in sorted(self._poses(time).items(), key=lambda item: item[1][1]):
            self.walkers[n].draw(image, *pose)
        for wall in self.walls:
            x, y, w, h = np.multiply(wall, self.size * 2).astype(int)
            image[y : y + h, x : x + w] = (88, 112, 92)
            image[y : y + h : max(2, self.size[1] // 24), x : x + w] = (70, 92, 74)
        return image

    def truth(self, time: float) -> dict[int, Box]:
        """The box of each walker whose middle is in the picture, hidden or not."""
        poses = self._poses(time).items()
        return {n: np.array([x - 0.17 * h, y - h, 0.34 * h, h]) for n, (x, y, h, _) in poses if 0 <= x < self.size[0]}
