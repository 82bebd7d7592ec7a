"""Trying a camera once, to say what is wrong with it."""

import time
from contextlib import closing

from codebook.errors import InputError
from tracker.core.motion import Motion
from tracker.core.view import blank
from tracker.daemon.camera import KEY_FRAME_WAIT
from tracker.daemon.feed import Feed
from tracker.daemon.plan import Plan


def try_camera(plan: Plan) -> tuple[bool, str]:
    """Whether the camera gives a usable picture, and what was found."""
    deadline = time.monotonic() + KEY_FRAME_WAIT + plan.camera.timeout
    try:
        with closing(Feed(plan)) as feed:
            while time.monotonic() < deadline:
                arrival = feed.next(0.25)
                for frame in arrival.packet.decode() if arrival else ():
                    picture = frame.picture()
                    motion = Motion(picture.width, picture.height)
                    motion.observe(picture)
                    fault, size = blank(motion.thumbnail), f"{picture.width}x{picture.height}"
                    return not fault, f"answers at {size}, but seems {fault}" if fault else f"ok, {size}"
    except InputError as error:
        return False, str(error)
    except EOFError:
        pass
    return False, f"{plan.address.label}: sends no picture that can be decoded"
