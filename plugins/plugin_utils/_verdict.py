"""The one rule for green."""

from __future__ import annotations

from collections import Counter

from ._cases import Results, Status


def is_green(results: Results) -> bool:
    statuses = {case.status for case in results.cases}
    return results.run["complete"] is True and Status.PASSED in statuses and not any(each.red for each in statuses)


def verdict_line(results: Results) -> str:
    counts = Counter(case.status for case in results.cases)
    word = "PASSED" if is_green(results) else "FAILED" if results.run["complete"] else "INTERRUPTED"
    order = (Status.PASSED, Status.FAILED, Status.ERROR, Status.SKIPPED)
    return f"{word}: " + ", ".join(f"{counts[status]} {status}" for status in order)
