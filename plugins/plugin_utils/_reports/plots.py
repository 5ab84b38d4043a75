"""What the HTML report draws, as data: curves from the cases' series and from sweeps, and heat maps."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

from .._cases import Case, Series, known_fields
from .._gate.findings import findings_of
from .text import number, percent, size

_MOST_POINTS = 200
_MOST_PAIRS_APART = 2
_MOST_HOSTS = 32


@dataclass
class Curve:
    label: str
    points: list[list[float]]
    baseline: list[list[float]]


@dataclass
class Plot:
    title: str
    x_label: str
    y_label: str
    curves: list[Curve] = field(default_factory=list)
    x_ticks: dict[float, str] = field(default_factory=dict)


@dataclass
class Cell:
    text: str
    change: str
    loss: float  # how far under the best pair, from 0 to 1
    red: bool


@dataclass
class HeatMap:
    title: str
    hosts: list[str]
    cells: dict[tuple[str, str], Cell]
    hidden_hosts: int


def plots(cases: list[Case]) -> list[Plot]:
    """Of one suite."""
    return [*_of_sweeps(_points(cases)), *_of_series(cases)]


def _of_series(cases: list[Case]) -> Iterator[Plot]:
    found: dict[tuple[str, str], Plot] = {}
    for case in cases:
        saved = [Series(**known_fields(Series, each)) for each in case.comparison.get("series", [])]
        before = {(each.chart, each.label): each.points for each in saved}
        for each in case.series:
            if each.points:
                plot = Plot(f"{each.chart}, {case.target}", each.x_label, each.y_label)
                curve = Curve(each.label, each.thinned(_MOST_POINTS).points, before.get((each.chart, each.label), []))
                found.setdefault((case.target, each.chart), plot).curves.append(curve)
    yield from found.values()


def _points(cases: list[Case]) -> list[Case]:
    sized = (case for case in cases if isinstance(case.params.get("size_bytes"), int) and "bandwidth" in case.metrics)
    return [case for case in sized if case.params["size_bytes"] > 0]


def _of_sweeps(points: list[Case]) -> Iterator[Plot]:
    """A chart for each pair while they are few, and else one of the medians."""
    targets = list(dict.fromkeys(case.target for case in points))
    rails = {case.params.get("rail") for case in points}
    apart = len(targets) <= _MOST_PAIRS_APART
    charts: dict[str, dict[str, dict[int, list[Case]]]] = {}
    for case in points:
        rail = case.params.get("rail") if len(rails) > 1 else None
        batch = f"batch {case.params['batch']}" if "batch" in case.params else ""
        where = case.target if apart else f"median of {len(targets):,} targets"
        chart = ", ".join(map(str, filter(None, [where, apart and rail])))
        label = ", ".join(map(str, filter(None, [case.params.get("engine"), batch]))) or "bandwidth"
        charts.setdefault(chart, {}).setdefault(label, {}).setdefault(case.params["size_bytes"], []).append(case)
    for chart, curves in charts.items():
        sizes = sorted({each for by_size in curves.values() for each in by_size})
        ticks = {math.log2(each): size(each) for each in sizes[:: math.ceil(len(sizes) / 6)]}
        plot = Plot(f"Bandwidth against size, {chart}", "size", points[0].metrics["bandwidth"].unit, x_ticks=ticks)
        for label, by_size in curves.items():
            now = {each: [case.metrics["bandwidth"].value for case in by_size[each]] for each in by_size}
            was = {each: [value for value in map(_baseline, by_size[each]) if value is not None] for each in by_size}
            plot.curves.append(Curve(label, _medians(now), _medians(was)))
        yield plot


def _baseline(case: Case) -> float | None:
    finding = findings_of(case).get("bandwidth")
    return finding.baseline if finding else None


def _medians(by_size: dict[int, list[float]]) -> list[list[float]]:
    return [[math.log2(each), statistics.median(values)] for each, values in sorted(by_size.items()) if values]


def heat_maps(cases: list[Case]) -> Iterator[HeatMap]:
    """One for each engine, at its largest point. A pair with several rails shows its slowest."""
    by_engine: dict[str, list[Case]] = {}
    for case in _points(cases):
        if "source" in case.params and "destination" in case.params:
            by_engine.setdefault(str(case.params.get("engine", "")), []).append(case)
    for engine, points in by_engine.items():
        largest = max(map(_size_and_batch, points))
        slowest_first = sorted((case for case in points if _size_and_batch(case) == largest), key=_bandwidth)
        best = _bandwidth(slowest_first[-1]) or 1.0
        cells: dict[tuple[str, str], Cell] = {}
        for case in slowest_first:
            finding = findings_of(case).get("bandwidth")
            change = percent(finding.change) if finding else ""
            cell = Cell(number(_bandwidth(case)), change, 1 - _bandwidth(case) / best, case.status.red)
            cells.setdefault((str(case.params["source"]), str(case.params["destination"])), cell)
        hosts = list(dict.fromkeys(host for pair in cells for host in pair))
        title = f"Host by host, {engine} at {size(largest[0])}, batch {largest[1]}, in GB/s"
        yield HeatMap(title, sorted(hosts[:_MOST_HOSTS]), cells, max(0, len(hosts) - _MOST_HOSTS))


def _size_and_batch(case: Case) -> tuple[int, int]:
    return case.params["size_bytes"], case.params.get("batch", 1)


def _bandwidth(case: Case) -> float:
    return case.metrics["bandwidth"].value
