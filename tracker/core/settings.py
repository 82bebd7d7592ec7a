"""The tracker's thresholds. Times are in seconds, and lengths in the target's own heights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    rate: float = 10.0
    adapt: bool = True
    search_rate: float = 40
    sweep: float = 15
    floor: float = 0.2
    cand: float = 0.35
    birth: float = 0.5
    same: float = 0.6
    apart: float = 0.4
    qd: float = 0.35
    confirm: float = 0.35
    doubt: float = 0.45
    doubt2: float = 0.4
    trust: float = 1.5
    still: float = 0.15
    accel: float = 0.35
    wander: float = 0.05
    speed: float = 0.6
    err: float = 1.5
    err0: float = 0.03
    size_err: float = 0.12
    miss: float = 0.02
    keen: float = 20
    cap: float = 0.05
    memory: float = 3
    shape: float = 0.1
    mode: int = 1
    bg: float = 0.5
    eps: float = 0.002
    report: float = 0.3
    report_hidden: float = 1.2
    keep: float = 8
    watch: float = 1.5
    s_accel: float = 0.5
    s_grow: float = 0.03
    s_err: float = 1.0
    s_w: float = 0.06
    s_h: float = 0.05
    vert: float = 0.4
    strong: float = 0.45
    power: float = 2.0
    vis: float = 0.5
    drop: float = -0.5
    busy: float = 12
    act: float = 0.1
    pan: float = 3
    back: float = 0.06
    glance: float = 0.01
    glance_t: float = 0.2
    refind: float = 0.35
    tent: float = 0.3
    wide: float = 1.0
    drag: float = 2.0
    colour: float = 0.0
    mt: float = 0.5
    births: bool = True
    finest: float = 0.7
    prior: float = 0.7
    fit: float = 0.5
    c_err: float = 0.06
    c_keen: float = 60
    c_gap: float = 0.1
    c_span: float = 0.16
    c_all: float = 0.0


ONE_TARGET = Settings(rate=60, births=False, glance=-1)
