"""Chooses the driver for a host's scheduler."""

from __future__ import annotations

from .._errors import ShakedownError
from .access import Access
from .interface import Scheduler
from .slurm.driver import Slurm

SCHEDULERS: dict[str, type[Scheduler]] = {driver.kind: driver for driver in (Slurm,)}


def driver_for(access: Access) -> type[Scheduler]:
    if access.kind != "auto":
        return SCHEDULERS[access.kind]
    for driver in SCHEDULERS.values():
        if driver.detect(access):
            return driver
    raise ShakedownError(
        f"no scheduler was found: there is no sinfo on PATH ({access.env['PATH']}), and no kubeconfig. "
        "Set PATH or KUBECONFIG in scheduler_env, or use sandbox_enabled=true for a throwaway Slurm"
    )
