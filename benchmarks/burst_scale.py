"""A held tier of 100,000 jobs, which is cancelled in place of being released."""

import os
import re
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from unittest import mock

import psutil
from burst_harness import Bench, Playbook, Row, Settings, bench, passed_cases

SMALL, LARGE = 10_000, 100_000
_SAMPLE_S = 0.2
_MEMORY = "/dev/shm"
_STATE_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Usage:
    cpu_s: float  # of the agent, its libslurm helper and ansible-playbook's workers
    agent_peak_mib: float
    report_bytes: int
    figures: dict[str, float]


def scale(settings: Settings) -> Iterator[Row]:
    with _bench_in_memory(settings) as cluster:
        # A short run feels the machine's drift more. All come first, so that the large one's records slow none.
        small_cpu_s = statistics.median(_measure(cluster, SMALL, settings).cpu_s for _ in range(3))
        large = _measure(cluster, LARGE, settings)
    tier = f"{LARGE:,} held jobs"
    yield Row(
        f"{tier}: the agent's memory", "under 200 MiB", f"{large.agent_peak_mib:.0f} MiB", large.agent_peak_mib < 200
    )

    small_us, large_us = 1e6 * small_cpu_s / SMALL, 1e6 * large.cpu_s / LARGE
    measured = f"{large_us / small_us:.2f}; {large_us:.0f} against {small_us:.0f} µs"
    yield Row(f"{tier}: our CPU time per job, against {SMALL:,}", "1 or less", measured, large_us <= small_us)

    yield Row(
        f"{tier}: reports without `raw/`", "under 5 MB", f"{large.report_bytes / 1e6:.2f} MB", large.report_bytes < 5e6
    )

    # RPCs that wait for a lock side by side can add up to more than the time that passed.
    busy_s = min(large.figures["all_rpc_time"], large.figures["submit_time"])
    share = large.figures["polling_rpc_time"] / busy_s
    yield Row(
        f"{tier}: polling's share of the controller's time", "under 5%", f"{share:.2%} of {busy_s:.0f} s", share < 0.05
    )


def kill(settings: Settings) -> Iterator[Row]:
    with _bench_in_memory(settings) as cluster:
        run = _start(cluster, LARGE, settings)
        while _submitted(cluster) < LARGE:  # the warm-up's few jobs bring this a moment before the tier's end
            if run.process.poll() is not None:
                sys.exit(f"the run ended before it could be killed:\n{run.output[-3000:]}")
            time.sleep(_SAMPLE_S)
        run.process.kill()
        began = time.monotonic()
        run.process.wait()
        while any(map(_is_agent, run.processes())):
            time.sleep(_SAMPLE_S)
        seconds, left = time.monotonic() - began, len(cluster.slurm.queue())
    measured = f"{left:,} jobs are left" if left else f"{seconds:.1f} s"
    yield Row(f"{LARGE:,} held jobs: cancelled after SIGKILL", "within 30 s", measured, seconds <= 30 and not left)


@contextmanager
def _bench_in_memory(settings: Settings) -> Iterator[Bench]:
    """On a disk, the controller's directory for each job takes minutes to make and to remove."""
    roomy = os.access(_MEMORY, os.W_OK) and shutil.disk_usage(_MEMORY).free > _STATE_BYTES
    with mock.patch.dict(os.environ, {"TMPDIR": _MEMORY} if roomy else {}), bench(settings.versions[0]) as cluster:
        yield cluster


def _start(cluster: Bench, jobs: int, settings: Settings) -> Playbook:
    held: dict[str, Any] = {"burst_mode": "held", "burst_release": False, "burst_via": "libslurm", "burst_repeats": 1}
    return cluster.start(burst_tiers=[jobs], burst_parallel=settings.parallel, **held)


def _measure(cluster: Bench, jobs: int, settings: Settings) -> Usage:
    run = _start(cluster, jobs, settings)
    cpu_s: dict[int, float] = {}
    peak_mib = 0.0
    while run.process.poll() is None:
        agent_mib = 0.0
        for process in run.processes():
            with suppress(psutil.Error, OSError):
                if process.pid != run.process.pid and re.search("python|ld-linux|ansible", process.name()):
                    cpu_s[process.pid] = sum(process.cpu_times()[:2])
                    agent_mib += _peak_mib(process) * _is_agent(process)
        peak_mib = max(peak_mib, agent_mib)
        time.sleep(_SAMPLE_S)
    (case,) = passed_cases(run)
    figures = {name: metric["value"] for name, metric in case["metrics"].items()}
    if figures["accepted"] != jobs or not peak_mib:
        sys.exit(f"{figures['accepted']} of {jobs} jobs were accepted, and the agent was seen with {peak_mib} MiB")
    files = [path for path in run.report_dir.rglob("*") if path.is_file()]
    report_bytes = sum(path.stat().st_size for path in files if not path.is_relative_to(run.report_dir / "raw"))
    return Usage(sum(cpu_s.values()), peak_mib, report_bytes, figures)


def _is_agent(process: psutil.Process) -> bool:
    """Its libslurm helper too."""
    with suppress(psutil.Error):
        return any(word.endswith("/agent.zip") for word in process.cmdline()[-2:])
    return False


def _peak_mib(process: psutil.Process) -> float:
    with open(f"/proc/{process.pid}/status") as status:
        return sum(int(line.split()[1]) for line in status if line.startswith("VmHWM:")) / 1024


def _submitted(cluster: Bench) -> int:
    return int(re.findall(r"REQUEST_SUBMIT_BATCH_JOB .*? count:(\d+)|$", cluster.slurm.run("sdiag"))[0] or 0)
