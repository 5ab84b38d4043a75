"""Recognises a scheduler's limit on its own requests, which the API does not tell, from when it bound its pods.

Such a limit is a token bucket: a quick start, and then clockwork however many pods wait. A scheduler that is merely
busy has no such start, and drifts.
"""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

_FEWEST_PODS = 40
_SHORTEST_S = 0.7
_JITTER_S = 0.01
_USUAL_QPS = 50


def steady_rate(pods: Sequence[tuple[float, float]]) -> float | None:
    """Pods a second, if the limit set the pace. Each pod is the time when it could be bound, and when it was."""
    count = max(_FEWEST_PODS, len(pods) // 3)
    if len(pods) < count:
        return None
    arrivals, binds = (sorted(times) for times in zip(*pods))
    tail, half = binds[-count:], count // 2
    gap_s = median(later - earlier for earlier, later in zip(tail, tail[half:])) / half
    if gap_s * count < _SHORTEST_S or arrivals[-1] - arrivals[-count] > 0.9 * gap_s * count:
        return None  # too short to tell, or the arrivals set the pace
    offsets = [moment - index * gap_s for index, moment in enumerate(tail)]
    middle = median(offsets)
    if median(abs(offset - middle) for offset in offsets) > max(_JITTER_S, gap_s / 2):
        return None
    head_start = len(binds) - (binds[-1] - binds[0]) / gap_s
    return 1 / gap_s if head_start > max(5, 0.25 / gap_s) or abs(gap_s * _USUAL_QPS - 1) < 0.02 else None
