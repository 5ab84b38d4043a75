"""The output of nccl-tests and rccl-tests."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._reports.text import size
from .lines import BadLineError, Line
from .readings import Figure, Reading, finite

_HEADER = re.compile(r"\s*#\s+size\s+count\s+type\b")
_COLLECTIVE = re.compile(r"\s*# Collective test starting: (\S+)")
_OUT_OF_BOUNDS = re.compile(r"\s*# Out of bounds values\s*:\s*\d+ FAILED")
_ROW = re.compile(r"\s*\d+\s+\d+\s")
_PRINTED_STEP = 0.01  # of a bandwidth in GB/s


def parse(lines: list[Line]) -> Iterator[Reading]:
    """The out-of-place figures. `bandwidth` is the bus bandwidth."""
    columns: list[str] = []
    collective = ""
    for line in lines:
        if _HEADER.match(line.text):
            columns = line.text.split()[1:]
            if not {"time", "busbw"} <= set(columns):
                raise BadLineError(line, "this table has no time and busbw columns")
        elif found := _COLLECTIVE.match(line.text):
            collective = found[1]
        elif _OUT_OF_BOUNDS.match(line.text):
            yield Reading("validation", failure=line.text.strip("# "))
        elif columns and _ROW.match(line.text):
            yield _row(line, columns, collective)


def _row(line: Line, columns: list[str], collective: str) -> Reading:
    cells = line.text.split()
    if len(cells) == len(columns) - 1 and "redop" in columns and not cells[3].isalpha():
        cells.insert(3, "none")  # old releases leave it blank where nothing is reduced
    if len(cells) < len(columns):
        raise BadLineError(line, f"this row has {len(cells)} columns, and its header {len(columns)}")
    row = dict(reversed(list(zip(columns, cells, strict=False))))  # the first of two columns of one name
    variant = " ".join(filter(None, [collective, row["type"], row.get("redop", "").replace("none", "")]))
    wrong = [cell for name, cell in zip(columns, cells, strict=False) if name == "#wrong" and cell not in ("0", "N/A")]
    return Reading(
        f"{variant} size={size(int(row['size']))}",
        {
            "bandwidth": Figure(finite(row["busbw"], line), "GB/s", "higher", _PRINTED_STEP),
            "time": Figure(finite(row["time"], line), "us", "lower"),
        },
        {"size_bytes": int(row["size"]), "engine": variant},
        failure=f"line {line.number}: {wrong[0]} values came out wrong" if wrong else "",
    )
