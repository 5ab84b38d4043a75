"""The last lines of a run on the terminal."""

from __future__ import annotations

from pathlib import Path

from .._cases import Case, Results
from .._verdict import verdict_line
from .text import figure, printable, shorten, worst_first

_MOST_PER_SUITE = 4
_MOST_PROBLEMS = 10
_REPORTS = ("summary", "report", "junit", "results", "raw")


def case_line(case: Case) -> str:
    return f"{case.status.upper()} {' / '.join(case.key)}: {shorten(case.message, 1200)}"


def headline_figures(results: Results) -> dict[str, dict[str, str]]:
    """The last few measured cases of each suite, which are its largest."""
    by_suite: dict[str, list[tuple[str, dict[str, str]]]] = {}
    for case in results.cases:
        if figures := {name: figure(metric) for name, metric in case.metrics.items() if metric.headline}:
            by_suite.setdefault(case.suite, []).append((" / ".join(case.key), figures))
    return dict(pair for pairs in by_suite.values() for pair in pairs[-_MOST_PER_SUITE:])


def render(results: Results, report_dir: Path | None) -> str:
    lines = [
        f"  {name}: {', '.join(f'{metric} {value}' for metric, value in figures.items())}"
        for name, figures in headline_figures(results).items()
    ]
    red = worst_first([case for case in results.cases if case.status.red])
    lines += [f"  {case_line(case)}" for case in red[:_MOST_PROBLEMS]]
    if len(red) > _MOST_PROBLEMS:
        lines.append(f"  and {len(red) - _MOST_PROBLEMS:,} more")
    if report_dir:
        files = sorted(path.name for path in report_dir.glob("[!.]*") if path.stem in _REPORTS)
        lines.append(f"Reports are in {report_dir}: {', '.join(files)}")
    return printable("\n".join([f"Shakedown {verdict_line(results)}", *lines]))
