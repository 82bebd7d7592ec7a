"""The connection between the supervisor and a camera's process. A stopped process cannot leave the other waiting."""

import socket

PIECE = 1 << 16


class Link:
    """Carries frames of any length, as datagrams whose first byte says whether more of the frame follows."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end
        self._pieces: list[bytes] = []

    @staticmethod
    def pair() -> tuple["Link", "Link"]:
        one, other = socket.socketpair(type=socket.SOCK_SEQPACKET)
        return Link(one), Link(other)

    def send(self, frame: bytes, wait: bool = True) -> None:
        for start in range(0, len(frame), PIECE):
            more = b"+" if start + PIECE < len(frame) else b"."
            self.socket.send(more + frame[start : start + PIECE], 0 if wait else socket.MSG_DONTWAIT)

    def receive(self) -> bytes | None:
        """A frame, if a whole one has come. Raises ConnectionError once the other end has gone."""
        try:
            while piece := self.socket.recv(PIECE + 1, socket.MSG_DONTWAIT):
                self._pieces.append(piece[1:])
                if piece[:1] == b".":
                    frame, self._pieces = b"".join(self._pieces), []
                    return frame
        except BlockingIOError:
            return None
        raise ConnectionResetError
