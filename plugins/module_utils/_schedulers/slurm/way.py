"""A way in which jobs reach Slurm."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from ..._agent.context import Context
from ..interface import Submitter
from .client import SlurmClient
from .job import Job


class Way(ABC):
    """Made once per run, before any load. Raises there if it cannot work. A probe job is journalled like any other."""

    def __init__(self, context: Context, client: SlurmClient, options: Mapping[str, Any]) -> None:
        self.context = context
        self.client = client
        self.options = options

    @abstractmethod
    def submitter(self, job: Job) -> Submitter: ...
