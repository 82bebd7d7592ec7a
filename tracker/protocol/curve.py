"""CURVE key files."""

from pathlib import Path

import zmq
from zmq.auth.certs import load_certificate


def read_key(path: Path, secret: bool = False) -> bytes:
    """The public or the secret key in a file that `houghtrack keygen` wrote. Raises ValueError if there is none."""
    try:
        key = load_certificate(path)[secret] if path.is_file() and path.stat().st_size < 4096 else None
        if key and len(key) == 40 and zmq.curve_public(key):
            return key
    except ValueError, IndexError, zmq.ZMQError:
        pass
    wanted = "secret key (.key_secret)" if secret else "public key (.key)"
    raise ValueError(f"{path}: is missing, or is not a {wanted} made by houghtrack keygen")


def secure(socket: zmq.Socket[bytes], key: Path, server_key: Path | None = None) -> None:
    """Make a socket a CURVE client of the owner of `server_key`, or without that a CURVE server."""
    socket.curve_secretkey = secret = read_key(key, secret=True)
    socket.curve_publickey = zmq.curve_public(secret)
    if server_key:
        socket.curve_serverkey = read_key(server_key)
    else:
        socket.curve_server = True
