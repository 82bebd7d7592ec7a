"""How a camera is doing."""

from tracker.protocol.bodies import CameraState, Report


def new_report(state: CameraState = "connecting", cause: str | None = None) -> Report:
    return Report(
        state=state,
        cause=cause,
        view=None,
        paused=False,
        overloaded=False,
        warning=None,
        frames=0,
        analysed=0,
        skipped=0,
        tracks=0,
        occupancy={},
        age=0.0,
        cpu=0.0,
        lessons=0,
    )


def trouble(report: Report) -> str | None:
    """The worst of it, in an operator's words; None when all is well."""
    if report["state"] not in ("live", "ended") or report["cause"]:
        return f"{report['state']}: {report['cause']}" if report["cause"] else report["state"]
    if report["paused"]:
        return "the camera seems turned, so counting is paused"
    if report["view"]:
        return "the picture is too dark" if report["view"] == "dark" else f"the camera seems {report['view']}"
    return "overloaded: frames are being skipped" if report["overloaded"] else report["warning"]
