"""What a burst's job asks of Slurm, whichever way it is submitted."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    """One task on one CPU, which writes no output and is never requeued."""

    name: str
    script: str
    held: bool
    time_limit_min: int
    memory_mib: int | None  # None where memory is not scheduled
    partition: str | None
    account: str | None
    qos: str | None
    excluded_nodes: str  # a host list, which keeps the job in its shard
    sbatch_options: tuple[str, ...]
    work_dir: str = "/tmp"  # exists on every node, as the submitter's directory may not
