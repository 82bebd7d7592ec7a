"""Tracks and voting images, drawn on the picture."""

import colorsys

import cv2
import numpy as np

from codebook.arrays import Boxes, Image, Scores
from codebook.imaging.picture import Picture
from tracker.core.target import Track
from tracker.core.voting_images import VotingImages
from tracker.events.places import Places

PLACE_COLOURS = {"masks": [119.0, 133, 255], "zones": [138.0, 208, 91], "lines": [255.0, 176, 90]}


def to_bgr(picture: Picture) -> Image:
    """Upright, with square pixels."""
    size = picture.stored_width, picture.stored_height
    chroma = (cv2.resize(plane[:, : (size[0] + 1) // 2], size) for plane in (picture.v, picture.u))
    planes = cv2.merge([picture.y[:, : size[0]], *chroma])
    if not picture.full_range:
        gains = np.array([255 / 219, 255 / 224, 255 / 224])
        planes = cv2.transform(planes, np.column_stack([np.diag(gains), (0, 128, 128) - gains * (16, 128, 128)]))
    upright = np.ascontiguousarray(np.rot90(cv2.cvtColor(planes, cv2.COLOR_YCrCb2BGR), -picture.turns))
    return cv2.resize(upright, (picture.width, picture.height))


def colour(track_id: int) -> list[float]:
    """Ids that follow each other get hues far apart."""
    return [255 * level for level in colorsys.hsv_to_rgb(track_id * 0.382 % 1, 0.85, 1)]


def _label(image: Image, text: str, x: int, y: int, paint: list[float]) -> None:
    """On a dark patch, so that it can be read over anything, and moved or shrunk to fit the picture."""
    (height, width), font, scale = image.shape[:2], cv2.FONT_HERSHEY_SIMPLEX, max(0.5, len(image) / 900)
    scale *= min(1, 0.95 * width / max(1, cv2.getTextSize(text, font, scale, 1)[0][0]))
    (across, above), below = cv2.getTextSize(text, font, scale, 1)
    x, y = max(0, min(x, width - across)), max(above, min(y, height - below))
    image[y - above : y + below, x : x + across] //= 3
    cv2.putText(image, text, (x, y), font, scale, paint, 1, cv2.LINE_AA)


def draw_boxes(image: Image, boxes: Boxes, labels: list[str], paints: list[list[float]], bold: list[bool]) -> Image:
    for box, label, paint, strong in zip(boxes.round().astype(int).tolist(), labels, paints, bold, strict=True):
        cv2.rectangle(image, box, paint, max(2, len(image) // 300) if strong else 1)
        _label(image, label, box[0], box[1] - 5, paint)
    return image


def render(picture: Picture, tracks: list[Track], widest: int) -> Image:
    """A hidden track gets a thin line."""
    image, scale = to_bgr(picture), min(1, widest / picture.width)
    image = cv2.resize(
        image, (min(widest, picture.width), max(1, round(scale * picture.height))), interpolation=cv2.INTER_AREA
    )
    boxes, ids = np.array([track.box for track in tracks]) * scale, [track.id for track in tracks]
    return draw_boxes(
        image,
        boxes,
        [f"{track.kind or track.name} {track.id}" for track in tracks],
        list(map(colour, ids)),
        [track.seen for track in tracks],
    )


def draw_places(image: Image, places: Places, figures: dict[tuple[str, str], str]) -> None:
    """`figures` holds a text for each kind and name of place."""
    size = np.array(image.shape[1::-1])
    for kind, paint in PLACE_COLOURS.items():
        for name, place in getattr(places, kind).items():
            points = (np.array(place.points) * (size - 1)).round().astype(np.int32)
            cv2.polylines(image, [points], kind != "lines", paint, 2, cv2.LINE_AA)
            middle, is_below = points.mean(0), False
            if kind == "lines":
                across, down = (points[1] - points[0]) / max(1.0, float(np.linalg.norm(points[1] - points[0])))
                tip = middle + 30 * np.array([down, -across])
                cv2.arrowedLine(
                    image, middle.astype(int).tolist(), tip.astype(int).tolist(), paint, 2, cv2.LINE_AA, tipLength=0.3
                )
                is_below = across > 0  # clear of the arrow
            x, y = (middle + np.array([10, 22 if is_below else -12])).astype(int).tolist()
            _label(image, f"{name} {figures.get((kind, name), '')}", x, y, paint)


def jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def add_votes(image: Image, votes: VotingImages) -> Image:
    """The picture, then the class's voting image and one target's, as in the tracking paper's first figure."""
    size, panels = (image.shape[1], image.shape[0]), [image]
    faint = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    target = f"track {votes.track_id}" if votes.track_id else "no track"
    for title, heat in (("class votes", votes.of_class), (f"instance votes: {target}", votes.of_instance)):
        levels = (cv2.resize(heat, size, interpolation=cv2.INTER_CUBIC).clip(0, 1) * 255).astype(np.uint8)
        panels.append(cv2.addWeighted(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), 0.85, faint, 0.3, 0))
        _label(panels[-1], title, 8, max(20, size[1] // 20), [255, 255, 255])
    return np.hstack(panels)


def draw_detections(image: Image, boxes: Boxes, scores: Scores, least: float) -> Image:
    labels = [f"{score:.2f}" for score in scores[scores >= least]]
    return draw_boxes(image, boxes[scores >= least], labels, [colour(1)] * len(labels), [True] * len(labels))
