"""What the server needs of a running daemon."""

from concurrent.futures import Future
from typing import Protocol

from tracker.config.loading import Config
from tracker.protocol.bodies import Fields
from tracker.protocol.requests import Request


class Daemon(Protocol):
    config: Config

    def statuses(self) -> dict[str, Fields]: ...

    def ask(self, request: Request) -> Future[Fields]: ...

    def reload(self) -> str | None:
        """Returns why the config was refused, if it was."""
