"""Every engine, by the name that sweep_engine takes."""

from __future__ import annotations

from .base import Engine
from .mori import MoriCpp, MoriPython
from .perftest import Perftest
from .tcp import Tcp
from .ucx import Ucx

ENGINES: dict[str, type[Engine]] = {engine.name: engine for engine in (Tcp, Perftest, Ucx, MoriCpp, MoriPython)}
AUTO = "auto"
AUTO_CHOICES = (Perftest.name, Tcp.name)  # the first whose transport both hosts have
