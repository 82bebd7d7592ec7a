"""A camera's answers to requests."""

from codebook.errors import InputError
from codebook.imaging.picture import Picture
from tracker.pipeline import Pipeline
from tracker.protocol.bodies import Fields
from tracker.protocol.requests import Drop, Follow, ForCamera, Snapshot
from tracker.video import drawing


def answer(request: ForCamera, pipeline: Pipeline, picture: Picture | None, time: float) -> Fields:
    """`picture` is the latest that was analysed, at `time`."""
    if isinstance(request, Drop):
        return (
            {} if pipeline.tracker.drop(request.track) else {"error": f"{request.camera} has no track {request.track}"}
        )
    if picture is None:
        return {"error": f"{request.camera} has no picture at the moment"}
    try:
        if isinstance(request, Follow):
            return {"track": pipeline.follow(picture, request.box, time)}
        return snapshot(request, pipeline, picture, time)
    except InputError as error:
        return {"error": str(error)}


def snapshot(request: Snapshot, pipeline: Pipeline, picture: Picture, time: float) -> Fields:
    tracks = pipeline.coast(time)
    image = drawing.render(picture, tracks if request.tracks else [], request.width)
    if request.votes is not None:
        image = drawing.add_votes(image, pipeline.tracker.voting_images(picture, request.votes))
    return {"jpeg": drawing.jpeg(image), "size": picture.source_size, "tracks": [*map(pipeline.describe, tracks)]}
