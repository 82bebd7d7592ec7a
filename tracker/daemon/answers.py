"""A camera's answers to requests."""

from codebook.errors import InputError
from codebook.imaging.picture import Picture
from tracker.daemon.lesson_keeper import LessonKeeper, Seen
from tracker.daemon.link import Question
from tracker.pipeline import Pipeline
from tracker.protocol.bodies import Fields
from tracker.protocol.requests import Drop, Follow, OfLessons, Snapshot
from tracker.video import drawing


def answer(
    question: Question, pipeline: Pipeline, lessons: LessonKeeper, picture: Picture | None, time: float
) -> Fields | None:
    """`picture` is the latest that was analysed, at `time`. None if `lessons` will give the answer later."""
    request, seen = question.request, Seen(picture, pipeline.coast(time)) if picture else None
    try:
        if isinstance(request, OfLessons):
            lessons.take(question.ticket, request, seen)
            return None
        if isinstance(request, Drop):
            if not pipeline.tracker.drop(request.track):
                raise InputError(f"{request.camera} has no track {request.track}")
            return {}
        if not seen:
            raise InputError(f"{request.camera} has no picture at the moment")
        if isinstance(request, Follow):
            return {"track": pipeline.follow(seen.picture, request.box, time)}
        return snapshot(request, pipeline, seen) | ({"held": lessons.hold(seen)} if request.hold else {})
    except InputError as error:
        return {"error": str(error)}


def snapshot(request: Snapshot, pipeline: Pipeline, seen: Seen) -> Fields:
    picture, tracks = seen
    image = drawing.render(picture, tracks if request.tracks else [], request.width)
    if request.votes is not None:
        image = drawing.add_votes(image, pipeline.tracker.voting_images(picture, request.votes))
    return {"jpeg": drawing.jpeg(image), "size": picture.source_size, "tracks": [*map(pipeline.describe, tracks)]}
