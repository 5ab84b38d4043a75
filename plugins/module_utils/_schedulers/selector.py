"""Chooses the driver for a host's scheduler."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._errors import ShakedownError
from .access import Access
from .interface import Scheduler
from .kubernetes.driver import Kubernetes
from .kubernetes.kai import Kai
from .slurm.driver import Slurm

SCHEDULERS: dict[str, type[Scheduler]] = {driver.kind: driver for driver in (Slurm, Kubernetes, Kai)}


def driver_for(access: Access, options: Mapping[str, Any] | None = None) -> type[Scheduler]:
    if access.kind != "auto":
        return SCHEDULERS[access.kind]
    for driver in SCHEDULERS.values():
        if driver.detect(access):
            return driver
    raise ShakedownError("no scheduler was found")
