"""How a camera is doing: the body of a status message."""

from typing import Literal

import msgspec

State = Literal["connecting", "live", "stalled", "lost", "ended"]


class Status(msgspec.Struct):
    state: State = "connecting"
    cause: str | None = None
    view: str | None = None  # covered, blinded, frozen or turned
    overloaded: bool = False
    warning: str | None = None
    frames: int = 0  # these three count from the start of the run
    analysed: int = 0
    skipped: int = 0
    tracks: int = 0
    occupancy: dict[str, int] = {}
    age: float = 0.0  # seconds from arrival to result, the worst since the last status
    cpu: float = 0.0  # seconds used

    def trouble(self) -> str | None:
        """In an operator's words; None when all is well."""
        if self.state not in ("live", "ended"):
            return f"{self.state}: {self.cause}" if self.cause else self.state
        if self.view:
            return f"the camera seems {self.view}"
        return "overloaded: frames are being skipped" if self.overloaded else None
