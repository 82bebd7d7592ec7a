"""Why a source failed, in an operator's words."""

import errno
import socket

import av

from tracker.video.address import Address
from tracker.video.source import SourceError

LOCKOUT_WAIT = 30.0  # cameras lock an account after a few quick failures


def explain(error: av.FFmpegError | OSError, address: Address, timed_out: bool = False) -> SourceError:
    """The error's own text is not used, because it holds the URL and its password.

    FFmpeg's RTSP client reports its own timeout as invalid data, so the caller says whether the time was up.
    """
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return SourceError(f"{address.label}: refused the user name or password", LOCKOUT_WAIT)
    if timed_out or isinstance(error, av.ExitError | TimeoutError) or error.errno == errno.ETIMEDOUT:
        cause = "did not answer in time"
    elif isinstance(error, av.HTTPNotFoundError):
        cause = "has no stream at this path"
    elif isinstance(error, av.InvalidDataError | av.EOFError):
        cause = "closed the connection, or sent something that is not video" if address.live else "is not a video"
    elif error.errno == errno.ECONNREFUSED:
        cause = "refused the connection; check its address and port"
    elif error.errno in (errno.ENOTTY, errno.EINVAL) and address.kind == "device":
        cause = "is not a camera that gives video; a USB camera has several devices, so try the first"
    elif isinstance(error, socket.gaierror) or (error.errno == errno.EIO and address.kind in ("rtsp", "http")):
        cause = "cannot be reached; check the host's name"
    else:
        cause = str(error.strerror)
    return SourceError(f"{address.label}: {cause}")
