"""Whether a camera still shows its scene, or is covered, blinded, too dark, frozen or turned."""

import numpy as np

from codebook.arrays import Array, Thumbnail
from tracker.core.pose import ADOPTION
from tracker.protocol.bodies import ViewFault

SHAPE = 24, 32  # of the map of edges
# Seconds before each is reported
PATIENCE = {"covered": 3.0, "blinded": 3.0, "dark": 5.0, "frozen": 30.0, "turned": 5.0}
MEMORY = 120.0  # seconds over which the usual edges follow the light
ALIKE = 0.25  # the likeness from which two maps show one view
DIM = 60  # the mean level under which a picture of nothing but noise is too dark


def edge_map(thumbnail: Thumbnail) -> Array:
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


def blank(thumbnail: Thumbnail) -> ViewFault | None:
    """Why the picture shows nothing, if it does not."""
    if (thumbnail > 225).mean() > 0.8:
        return "blinded"
    return "covered" if (abs(np.diff(thumbnail)) > 6).sum() < 0.005 * thumbnail.size else None


class TamperDetector:
    """`Pose` sees a turn as it happens. The edges that are kept here show one made while nobody was watching."""

    def __init__(self, edges: Array | None = None) -> None:
        self.edges = np.zeros(SHAPE, np.float32) if edges is None else edges  # as they usually are
        self.fault: ViewFault | None = None
        self.adoptions = 0  # of a turned view as the usual one
        self._verified = edges is None  # the camera has been seen to show the usual view
        self._suspected: ViewFault | None = None
        self._since = self._time = 0.0
        self._last, self._last_edges = np.empty(0), self.edges

    def look_again(self) -> None:
        """After an outage, in which the camera may have been turned."""
        self._verified = not self.edges.any()

    def observe(self, thumbnail: Thumbnail, time: float, in_place: bool = True) -> None:
        """Call about once a second. Nothing is learned from a view that is known not to be `in_place`."""
        if min(thumbnail.shape) < 2:
            return
        elapsed, self._time, edges = time - self._time, time, edge_map(thumbnail)
        suspected = blank(thumbnail) or self._compare(thumbnail, edges)
        if in_place and not suspected:
            usual = likeness(edges, self.edges) >= ALIKE
            self.edges += (edges - self.edges) * (min(1, elapsed / MEMORY) if usual else 1)
        if suspected != self._suspected:
            self._suspected, self._since = suspected, time
        self._last, self._last_edges = thumbnail, edges
        self.fault = suspected if suspected and time - self._since >= PATIENCE[suspected] else None
        if self.fault == "turned" and time - self._since > ADOPTION:
            self.edges, self.fault, self.adoptions = edges, None, self.adoptions + 1

    def _compare(self, thumbnail: Thumbnail, edges: Array) -> ViewFault | None:
        dim = thumbnail.mean() < DIM
        if likeness(edges, self.edges) >= ALIKE:
            self._verified = True
        elif dim and likeness(edges, self._last_edges) < ALIKE:  # unlike even the last picture, so it is all noise
            return "dark"
        elif not self._verified and not dim:
            return "turned"
        return "frozen" if np.array_equal(thumbnail, self._last) else None
