"""The cameras' statuses as Prometheus metrics."""

from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tracker.protocol.bodies import Fields

PER_CAMERA: dict[str, tuple[str, Callable[[Fields], float]]] = {
    "live": ("1 while the camera gives pictures", lambda body: body["state"] == "live"),
    "view_fault": (
        "1 while the camera seems covered, blinded, too dark, frozen or turned",
        lambda body: bool(body["view"]),
    ),
    "counting_paused": ("1 while the view is off its place", lambda body: body["paused"]),
    "storage_fault": ("1 while the event log or the scene cannot be kept", lambda body: bool(body["warning"])),
    "overloaded": ("1 while frames are skipped for lack of CPU", lambda body: body["overloaded"]),
    "tracks": ("Tracks in the latest message", lambda body: body["tracks"]),
    "result_age_seconds": ("From a frame's arrival to its result, at worst in a second", lambda body: body["age"]),
    "undelivered_alerts": ("Alerts that wait for a receiver which has failed", lambda body: body.get("undelivered", 0)),
    "frames_total": ("Frames received", lambda body: body["frames"]),
    "analysed_frames_total": ("Frames analysed", lambda body: body["analysed"]),
    "skipped_frames_total": ("Frames skipped for lack of CPU", lambda body: body["skipped"]),
    "cpu_seconds_total": ("CPU time of the camera's process", lambda body: body["cpu"]),
    "restarts_total": ("Crashes and hangs of the camera's process", lambda body: body["restarts"]),
}


class Metrics:
    def __init__(self, statuses: dict[str, Fields]) -> None:
        self._statuses = statuses

    def collect(self) -> Iterator[Metric]:
        for name, (meaning, read) in PER_CAMERA.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"houghtrack_{name}", meaning, labels=["camera"])
            for camera, body in self._statuses.items():
                family.add_metric([camera], read(body))
            yield family
        zones = GaugeMetricFamily("houghtrack_occupancy", "Tracks in a zone", labels=["camera", "zone"])
        lines = CounterMetricFamily(
            "houghtrack_crossings", "Crossings of a line", labels=["camera", "line", "direction"]
        )
        class_lines = CounterMetricFamily(
            "houghtrack_class_crossings", "By class", labels=["camera", "line", "direction", "class"]
        )
        class_zones = CounterMetricFamily(
            "houghtrack_class_visits", "Entries to a zone", labels=["camera", "zone", "class"]
        )
        for camera, body in self._statuses.items():
            for name, counts in body.get("counts_by_class", {}).items():
                for line, ways in counts["lines"].items():
                    for way, count in ways.items():
                        class_lines.add_metric([camera, line, way, name], count)
                for zone, count in counts["zones"].items():
                    class_zones.add_metric([camera, zone, name], count)
            for zone, count in body["occupancy"].items() if body["state"] == "live" and not body["paused"] else ():
                zones.add_metric([camera, zone], count)
            for line, ways in body.get("counts", {}).get("lines", {}).items():
                for way, count in ways.items():
                    lines.add_metric([camera, line, way], count)
        yield from (zones, lines, class_lines, class_zones)
