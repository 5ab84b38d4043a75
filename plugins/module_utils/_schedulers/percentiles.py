"""Percentiles of measured values, as figures."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from .interface import Figure

GATED = ("p50", "p95")  # the tail of a few hundred jobs is a single job
_RANKS = {"p50": 0.5, "p95": 0.95, "p99": 0.99, "max": 1.0}


def rank(ordered: Sequence[float], share: float) -> float:
    """The nearest-rank percentile, so that it is always a value that was seen."""
    return ordered[max(0, math.ceil(round(share * len(ordered), 9)) - 1)]


def percentiles(
    name: str, values: Iterable[float], unit: str, resolution: float, gated: Sequence[str] = GATED
) -> dict[str, Figure]:
    ordered = sorted(values)
    return {
        f"{name}_{label}": Figure(rank(ordered, share), unit, "lower" if label in gated else None, resolution)
        for label, share in (_RANKS.items() if ordered else ())
    }
