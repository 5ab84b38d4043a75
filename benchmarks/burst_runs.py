"""How well `paced` keeps its rate, and what a run in `lab` costs beside its load."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from burst_harness import Row, Settings, bench, passed_cases, scratch, start_burst

_RAMP = {"burst_rate": 10, "burst_ramp_factor": 1.5, "burst_ramp_step": 4, "burst_repeats": 1}
_PACED_S = 30  # the rate includes the last answer, which a wave of job launches can delay by 0.3 s
_LAB_RUNS = 3


def paced(settings: Settings) -> Iterator[Row]:
    with bench(settings.versions[0]) as cluster:
        (ramp,) = passed_cases(cluster.start(burst_mode="ramp", **_RAMP))
        rate = ramp["metrics"]["sustained_rate"]["value"] / 2
        jobs = round(rate * _PACED_S)
        (case,) = passed_cases(cluster.start(burst_mode="paced", burst_rate=rate, burst_tiers=[jobs], burst_repeats=3))
    worst = max(abs(sample / rate - 1) for sample in case["metrics"]["submit_rate"]["samples"])
    measured = f"{worst:.2%} off in the worst of 3 repeats, at {rate:.1f} jobs/s"
    yield Row("`paced` at half the sustained rate", "within 1%", measured, worst <= 0.01)


def lab(_settings: Settings) -> Iterator[Row]:
    with scratch() as directory:
        passed_cases(start_burst(directory, burst_tiers=[1], burst_repeats=1))  # fills the caches
        others_s = [_time_beside_load_s(directory) for _ in range(_LAB_RUNS)]
    median_s = statistics.median(others_s)
    what = "`--tags burst` in `lab`, warm: time that is not load"
    yield Row(what, "under 8 s", f"{median_s:.1f} s ({min(others_s):.1f} to {max(others_s):.1f})", median_s < 8)


def _time_beside_load_s(directory: Path) -> float:
    began = time.monotonic()
    cases = passed_cases(start_burst(directory))
    load_s: float = sum(seconds for case in cases for seconds in case["metrics"]["total_time"]["samples"])
    return time.monotonic() - began - load_s
