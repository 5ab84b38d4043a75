"""The sandboxes, by scheduler_kind."""

from __future__ import annotations

from .base import Sandbox
from .kubernetes import KubernetesSandbox
from .slurm import SlurmSandbox

SANDBOXES: dict[str, type[Sandbox]] = {"slurm": SlurmSandbox, "kubernetes": KubernetesSandbox}
