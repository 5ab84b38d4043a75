"""Reads what ib_write_bw and the other bandwidth tests of perftest print."""

from __future__ import annotations

import re

from .rows import MIB, Line, Row, lines

# "MB/sec" has always meant MiB/s there.
_BYTES_PER_UNIT = {"MB/sec": MIB, "MiB/sec": MIB, "Gb/sec": 1e9 / 8}
_ROW = re.compile(r"[-+]?[0-9]\S*(\s|$)|\S+(\s+[0-9.]+){4}$")


def parse_perftest(text: str) -> list[Row]:
    """The rows of every table in the text. A row that both ends printed is given once."""
    rows: dict[tuple[Row, str], Row] = {}
    columns: list[str] = []
    batch, device = 1, None
    for line in lines(text):
        if line.text.endswith("BW Test"):
            columns, batch, device = [], 1, None
        elif found := re.search(r"\bDevice\s+:\s*(\S+)", line.text):
            device = found[1]
        elif found := re.match(r"Post List\s+:\s*([0-9]+)", line.text):
            batch = int(found[1])
        elif line.text.startswith("#bytes"):
            columns = re.findall(r"#\w+|\w[^\[\]#]*\[[^\]]*\]", line.text)
            _unit(line, columns)
        elif not line.text.strip("-"):
            columns = []
        elif columns and _ROW.match(line.text):
            row = _row(line, columns, batch, device)
            rows[row, line.text] = row
    return list(rows.values())


def _unit(line: Line, columns: list[str]) -> str:
    for unit in _BYTES_PER_UNIT:
        if f"BW average[{unit}]" in columns:
            return unit
    raise line.error("the table has no average bandwidth in a known unit")


def _row(line: Line, columns: list[str], batch: int, device: str | None) -> Row:
    cells = dict(zip(columns, line.numbers(line.text.split(), len(columns))))
    unit = _unit(line, columns)
    bytes_s = cells[f"BW average[{unit}]"] * _BYTES_PER_UNIT[unit]
    row = line.row(cells["#bytes"], batch, bytes_s / 1e9, device)
    if "MsgRate[Mpps]" in cells:
        rounding = row.size_bytes + 0.01 * _BYTES_PER_UNIT[unit]  # the last digit of each column
        line.require_agreement(bytes_s, cells["MsgRate[Mpps]"] * 1e6 * row.size_bytes, rounding)
    return row
