"""A baseline, apart from its file."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from .._cases import Better, Case, Results, Series, Status

KNOWS_ITS_SPREAD = 3  # runs
DEFAULT_TOLERANCE = 0.10
Key = tuple[str, str, str, str]


def key_of(suite: str, target: str, name: str, params: dict[str, Any]) -> Key:
    """Figures of different shard layouts are never compared, so the layout is part of a case's identity."""
    return suite, target, name, layout_of(params)


def layout_of(params: dict[str, Any]) -> str:
    layout = params.get("shard_layout")
    return "" if layout is None else layout if isinstance(layout, str) else json.dumps(layout, sort_keys=True)


@dataclass
class SavedMetric:
    runs: list[list[float]]  # the samples of each run, oldest first
    unit: str
    better: Better = None
    resolution: float | None = None
    tolerance: float | None = DEFAULT_TOLERANCE  # None is never gated
    floor: float | None = None
    ceiling: float | None = None
    headline: bool = False
    optional: bool = False

    @property
    def gated(self) -> bool:
        return self.better is not None and self.tolerance is not None


@dataclass
class SavedCase:
    suite: str
    target: str
    name: str
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, SavedMetric] = field(default_factory=dict)
    series: list[Series] = field(default_factory=list)
    optional: bool = False

    @property
    def key(self) -> Key:
        return key_of(self.suite, self.target, self.name, self.params)

    def requires(self, name: str) -> bool:
        """Lesser figures come and go, such as the time of a backfill cycle, which a short burst may not see."""
        metric = self.metrics[name]
        main = metric.headline or not any(each.headline for each in self.metrics.values())
        limited = metric.floor is not None or metric.ceiling is not None
        return not metric.optional and (limited or (metric.gated and main))


@dataclass
class Baseline:
    name: str
    cases: dict[Key, SavedCase]
    runs: list[dict[str, Any]] = field(default_factory=list)  # id, started and version
    environment: dict[str, dict[str, str]] = field(default_factory=dict)
    hosts: dict[str, list[str]] = field(default_factory=dict)  # by suite

    @classmethod
    def of_results(cls, name: str, results: Results, tolerance: float | None = DEFAULT_TOLERANCE) -> Baseline:
        cases = [_saved(case, tolerance) for case in results.cases if case.status is Status.PASSED]
        run: dict[str, Any] = {key: results.run[key] for key in ("id", "started", "version") if key in results.run}
        by_key = {case.key: case for case in cases}
        return cls(name, by_key, [run], results.environment, results.run.get("suites", {}))


def _saved(case: Case, tolerance: float | None) -> SavedCase:
    metrics = {
        name: SavedMetric([each.samples], each.unit, each.better, each.resolution, tolerance, headline=each.headline)
        for name, each in case.metrics.items()
    }
    return SavedCase(case.suite, case.target, case.name, case.params, metrics, [each.thinned() for each in case.series])
