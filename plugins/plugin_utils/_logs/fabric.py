"""Saved logs of the sweep's engines. The sweep's own parsers read the tables; this sorts out whose rows they are."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ...module_utils._engines.mori_output import parse_mori_cpp, parse_mori_python
from ...module_utils._engines.perftest_output import parse_perftest
from ...module_utils._engines.rows import Row
from ...module_utils._engines.ucx_output import parse_ucx
from .._suites.sweep.points import point_case
from .lines import Line
from .readings import Figure, Reading

_PERFTEST_TITLE = re.compile(r"(\S.*?) BW Test\s*$")
_PERFTEST_FAILURE = re.compile(r"Completion with error|Failed to complete|Couldn't connect to|Failed to modify QP")
_UCX_SETTING = re.compile(r"\s*\|\s*(Message|Window) size:")


@dataclass(frozen=True)
class End:
    """Which side of a perftest connection printed a table."""

    is_client: bool
    local: tuple[str, ...]
    remote: tuple[str, ...]

    def faces(self, other: End) -> bool:
        if self.local and other.local:
            return self.local == other.remote != other.local
        return self.is_client != other.is_client


@dataclass(frozen=True)
class Point:
    engine: str
    row: Row
    traits: dict[str, str] = field(default_factory=dict)  # they name the case only where they differ within the logs
    end: End | None = None


def perftest(writers: list[list[Line]]) -> Iterator[Point | Reading]:
    for lines in writers:
        starts = [index for index, line in enumerate(lines) if _PERFTEST_TITLE.search(line.text)]
        for start, stop in zip([0, *starts], [*starts, len(lines)], strict=True):
            text = _text(lines[start:stop])
            title, qps = re.search(_PERFTEST_TITLE.pattern, text, re.M), re.search(r"Number of qps\s*:\s*(\d+)", text)
            local, remote = (
                tuple(re.findall(rf"{side} address:.*?(QPN \S+ PSN \S+)", text)) for side in ("local", "remote")
            )
            rows = parse_perftest(text)
            if not rows and "TX depth" in text and "#bytes" in text:  # only a client prints its TX depth
                yield Reading("perftest", error=f"line {lines[start].number}: this test's table has no row")
            for row in rows:
                traits = {
                    "device": row.device or "",
                    "test": title[1] if title else "",
                    "qps": f"qps={qps[1]}" if qps else "",
                    "memory": "gpu" if re.search(r"Use \w+ memory\s*: ON|GPU buffer at", text) else "",
                }
                yield Point("perftest", row, traits, End("TX depth" in text, local, remote))
        for line in lines:
            if _PERFTEST_FAILURE.search(line.text):
                yield Reading("perftest", error=f"line {line.number}: {line.text.strip()}")


def ucx(writers: list[list[Line]]) -> Iterator[Point]:
    """Only the server prints the size and the window, so every writer is given those lines."""
    settings = [line for lines in writers for line in lines if _UCX_SETTING.match(line.text)]
    for lines in writers:
        yield from (Point("ucx", row) for row in parse_ucx(_text(sorted({*lines, *settings}, key=_number))))


def mori(writers: list[list[Line]]) -> Iterator[Point]:
    for lines in writers:
        for engine, parse in (("mori_cpp", parse_mori_cpp), ("mori_python", parse_mori_python)):
            yield from (Point(engine, row, {"device": row.device or ""}) for row in parse(_text(lines)))


def as_readings(found: list[Point | Reading]) -> Iterator[Reading]:
    points = _without_echoes([each for each in found if isinstance(each, Point)])
    values: dict[tuple[str, str], set[str]] = {}
    for point in points:
        for trait, value in point.traits.items():
            values.setdefault((point.engine, trait), set()).add(value)
    for point in points:
        rail = " ".join(
            value for trait, value in point.traits.items() if value and len(values[point.engine, trait]) > 1
        )
        case = point_case(point.engine, "", "", point.row.size_bytes, point.row.batch, [point.row], rail=rail or None)
        figures = {name: Figure(each.value, each.unit, each.better) for name, each in case.metrics.items()}
        yield Reading(case.name, figures, {key: value for key, value in case.params.items() if value != ""})
    yield from (each for each in found if isinstance(each, Reading))


def _without_echoes(points: list[Point]) -> list[Point]:
    """perftest's server prints the client's row again. As a second sample, it would say that there is no noise."""
    kept: list[Point] = []
    unanswered: dict[Row, list[End]] = {}
    for point in sorted(points, key=lambda point: bool(point.end and not point.end.is_client)):
        ends = unanswered.setdefault(replace(point.row, device=None, batch=1), [])
        if other := next((end for end in ends if point.end and point.end.faces(end)), None):
            ends.remove(other)
        else:
            ends += [point.end] if point.end else []
            kept.append(point)
    return kept


def _number(line: Line) -> int:
    return line.number


def _text(lines: list[Line]) -> str:
    """Each line at its own number, so that the parsers' errors point into the file."""
    by_number = {line.number: line.text for line in lines if line.text.strip()}
    return "\n".join(by_number.get(number, "") for number in range(1, max(by_number, default=0) + 1))
