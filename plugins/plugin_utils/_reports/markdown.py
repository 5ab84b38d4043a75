"""summary.md: the verdict, what is wrong, what was tested, then the figures. It stays short for any run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from .._cases import Case, Results, Status
from .._verdict import verdict_line
from .text import figure, number, printable, shorten, worst_first

_MOST_PROBLEMS = 15
_MOST_ROWS = 40
_MOST_TARGETS = 6


def escape(text: str) -> str:
    """Text that stays text: no markup, link, mention or line break."""
    text = " ".join(printable(text).split())
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@", "@&#8203;")
    return re.sub(r"[\\`*\[\]|~$#]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)|(?<=www)\.", r"\\\g<0>", text)


def code_block(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{printable(text).strip()}\n{fence}"


def table(columns: Sequence[str], rows: Sequence[Sequence[str]], most: int = _MOST_ROWS) -> str:
    lines = [list(map(escape, columns)), ["---"] * len(columns), *(map(escape, row) for row in rows[:most])]
    text = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return text + (f"\n\n{len(rows) - most:,} more rows are in results.json." if len(rows) > most else "")


def render(results: Results) -> str:
    blocks = [
        f"# Shakedown {verdict_line(results)}",
        escape(f"Run {results.run['id']}, started {results.run['started']}."),
        *_problems(results.cases),
        *_environment(results.environment),
    ]
    for suite in dict.fromkeys(case.suite for case in results.cases):
        if suite != "run":
            blocks += _suite(results, suite)
    return "\n\n".join(blocks) + "\n"


def _problems(cases: list[Case]) -> Iterator[str]:
    red = worst_first([case for case in cases if case.status.red])
    if red:
        yield "## What is wrong"
    for case in red[:_MOST_PROBLEMS]:
        yield f"**{case.status}** {escape(' / '.join(case.key))}: {escape(shorten(case.message, 1200))}"
        if case.details:
            yield code_block(shorten(case.details, 1500))
    if len(red) > _MOST_PROBLEMS:
        yield f"{len(red) - _MOST_PROBLEMS:,} more are in results.json."


def _environment(environment: dict[str, dict[str, str]]) -> Iterator[str]:
    alike: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for target, facts in environment.items():
        alike.setdefault(tuple(facts.items()), []).append(target)
    if alike:
        yield "## What was tested"
    for facts_of_group, targets in list(alike.items())[:_MOST_TARGETS]:
        yield table([_some(targets), ""], [[name, shorten(value, 300)] for name, value in facts_of_group])
    if len(alike) > _MOST_TARGETS:
        yield "The other hosts are in results.json."


def _suite(results: Results, suite: str) -> Iterator[str]:
    cases = worst_first([case for case in results.cases if case.suite == suite])
    shown = [case for case in cases if case.status is not Status.SKIPPED]
    yield f"## {escape(suite)}"
    if shown:
        headline = _names(shown[:_MOST_ROWS], only_headline=True)
        rows = [[case.target, case.name, case.status, *(_cell(case, name) for name in headline)] for case in shown]
        yield table(["target", "case", "status", *headline], rows)
    for each in results.tables:
        if each.suite == suite:
            yield f"### {escape(each.title)}"
            yield table(each.columns, [[_text(cell) for cell in row] for row in each.rows])
    yield from _grouped("Skipped", ((case.message, case) for case in cases if case.status is Status.SKIPPED))
    yield from _grouped("Note on", ((note, case) for case in shown for note in case.notes))
    measured = [case for case in shown if case.metrics]
    if 0 < len(measured) <= 8 and _names(measured) != _names(measured, only_headline=True):
        yield from _all_figures(measured)


def _all_figures(cases: list[Case]) -> Iterator[str]:
    rows = []
    for name in _names(cases):
        metrics = [case.metrics[name] for case in cases if name in case.metrics]
        coarsest = max(metric.resolution or 0 for metric in metrics)
        resolution = f"{number(coarsest)} {metrics[0].unit}" if coarsest else ""
        rows.append([name, *(_cell(case, name) for case in cases), resolution])
    yield "<details><summary>All figures</summary>"
    yield table(["median of repeats", *(f"{case.target} {case.name}" for case in cases), "resolution"], rows, 100)
    yield "</details>"


def _grouped(title: str, remarks: Iterable[tuple[str, Case]]) -> Iterator[str]:
    about: dict[str, list[str]] = {}
    for text, case in remarks:
        about.setdefault(text, []).append(f"{case.target} {case.name}")
    lines = [f"- {title} {escape(_some(names))}: {escape(shorten(text, 600))}" for text, names in about.items()]
    if lines:
        yield "\n".join(lines[:_MOST_PROBLEMS] + ["- More are in results.json."] * (len(lines) > _MOST_PROBLEMS))


def _names(cases: list[Case], only_headline: bool = False) -> list[str]:
    pairs = (pair for case in cases for pair in case.metrics.items())
    return list(dict.fromkeys(name for name, metric in pairs if metric.headline or not only_headline))


def _cell(case: Case, name: str) -> str:
    return figure(case.metrics[name]) if name in case.metrics else "–"


def _text(cell: str | float | None) -> str:
    return "–" if cell is None else cell if isinstance(cell, str) else number(cell)


def _some(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{', '.join(names[:2])} and {len(names) - 2:,} more"
