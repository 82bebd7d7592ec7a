"""Whether a camera still shows its scene, or is covered, blinded, frozen or turned."""

import numpy as np

from codebook.boxes import Array

SHAPE = 24, 32  # of the map of edges
PATIENCE = {"covered": 3.0, "blinded": 3.0, "frozen": 30.0, "turned": 5.0}  # seconds before each is reported
ADOPTION = 300.0  # seconds after which a turned camera's new view is taken as its scene
MEMORY = 120.0  # seconds over which the usual edges follow the light


def edge_map(thumbnail: Array) -> Array:
    """Where the picture has more detail than round about. Light and gain change this little."""
    edges = np.sqrt(abs(thumbnail[1:, 1:] - thumbnail[1:, :-1]) + abs(thumbnail[1:, 1:] - thumbnail[:-1, 1:]))
    for axis, count in enumerate(SHAPE):
        starts = np.arange(count) * edges.shape[axis] // count
        sizes = np.diff(starts, append=edges.shape[axis]).clip(1)
        edges = np.add.reduceat(edges, starts, axis) / np.expand_dims(sizes, 1 - axis)
    return np.asarray(edges / (edges.mean() + 1e-6), np.float32)


def likeness(a: Array, b: Array) -> float:
    """Correlation of the maps' changes along their rows, so that a shared horizon does not count."""
    a, b = a[:, 2:] - a[:, :-2], b[:, 2:] - b[:, :-2]
    return float((a * b).sum() / (np.sqrt((a * a).sum() * (b * b).sum()) + 1e-6))


def blank(thumbnail: Array) -> str | None:
    """Why the picture shows nothing, if it does not."""
    if (thumbnail > 225).mean() > 0.8:
        return "blinded"
    return "covered" if (abs(np.diff(thumbnail)) > 6).sum() < 0.005 * thumbnail.size else None


class View:
    def __init__(self, edges: Array | None = None) -> None:
        self.edges = np.zeros(SHAPE, np.float32) if edges is None else edges  # as they usually are
        self.fault: str | None = None
        self._suspected: str | None = None
        self._since = self._time = 0.0
        self._last = np.empty(0)

    def observe(self, thumbnail: Array, time: float) -> bool:
        """Call about once a second. Returns whether a new view has just been adopted."""
        if min(thumbnail.shape) < 2:
            return False
        elapsed, self._time = time - self._time, time
        edges = edge_map(thumbnail)
        suspected = blank(thumbnail) or self._compare(thumbnail, edges)
        if not suspected:
            self.edges += (edges - self.edges) * (min(1, elapsed / MEMORY) if self.edges.any() else 1)
        if suspected != self._suspected:
            self._suspected, self._since = suspected, time
        self._last = thumbnail
        self.fault = suspected if suspected and time - self._since >= PATIENCE[suspected] else None
        adopted = self.fault == "turned" and time - self._since > ADOPTION
        if adopted:
            self.edges, self.fault = edges, None
        return adopted

    def _compare(self, thumbnail: Array, edges: Array) -> str | None:
        if self.edges.any() and likeness(edges, self.edges) < 0.25:
            return "turned"
        return "frozen" if np.array_equal(thumbnail, self._last) else None
