"""The table that shows several engines' figures for the same points, with their ratios."""

from __future__ import annotations

from collections.abc import Iterable

from ..._cases import Case, Status, Table
from ..._reports.text import size


def side_by_side(cases: Iterable[Case]) -> Table | None:
    """Ratios are the first engine's figure over each other's. An engine with one rail stands beside every rail."""
    figures: dict[tuple[str, int, int], dict[str, dict[str, float]]] = {}
    engines: dict[str, None] = {}
    for case in cases:
        engines[case.params["engine"]] = None
        if case.status is not Status.ERROR:
            point = figures.setdefault((case.target, case.params["batch"], case.params["size_bytes"]), {})
            point.setdefault(case.params["engine"], {})[case.params["rail"]] = case.metrics["bandwidth"].value
    if len(engines) < 2:
        return None
    rows: list[list[str | float | None]] = []
    for (target, batch, size_bytes), by_engine in sorted(figures.items()):
        for rail in max(by_engine.values(), key=len):
            first, *others = values = [_on_rail(by_engine.get(engine, {}), rail) for engine in engines]
            ratios = [first / other if first and other else None for other in others]
            rows.append([target, rail, size(size_bytes), batch, *values, *ratios])
    leading, *rest = engines
    columns = [*(f"{engine} GB/s" for engine in engines), *(f"{leading} / {engine}" for engine in rest)]
    return Table("sweep", "Engines side by side", ["pair", "rail", "size", "batch", *columns], rows)


def _on_rail(by_rail: dict[str, float], rail: str) -> float | None:
    own_rail_only = len(by_rail) == 1 and "/" not in next(iter(by_rail))  # a plain interface, and no RDMA port
    return next(iter(by_rail.values())) if own_rail_only else by_rail.get(rail)
