"""A camera's answers to requests."""

from typing import Any

import numpy as np

from codebook.errors import InputError
from codebook.picture import Picture
from tracker.daemon.requests import Drop, Follow, ForCamera
from tracker.events.analysis import Analysis


def answer(request: ForCamera, analysis: Analysis, picture: Picture | None, time: float) -> dict[str, Any]:
    """`picture` is the latest that was analysed, at `time`."""
    if isinstance(request, Drop):
        if not analysis.tracker.drop(request.track):
            raise InputError(f"{request.camera} has no track {request.track}")
        return {}
    if picture is None:
        raise InputError(f"{request.camera} has no picture at the moment")
    if isinstance(request, Follow):
        return {"track": analysis.tracker.follow(picture, np.array(request.box), time)}
    from tracker.video import drawing  # OpenCV is loaded only once somebody looks

    tracks = analysis.coast(time)
    image = drawing.render(picture, tracks if request.tracks else [], request.width)
    if request.votes is not None:
        image = drawing.add_votes(image, analysis.tracker.voting_images(picture, request.votes))
    described = [analysis.describe(track) for track in tracks]
    return {"jpeg": drawing.jpeg(image), "size": [picture.width, picture.height], "tracks": described}
