"""The output of STREAM, the memory bandwidth benchmark."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .lines import BadLineError, Line
from .readings import Figure, Reading, finite

_ROW = re.compile(r"\s*(Copy|Scale|Add|Triad):(.*)")
_COLUMNS = 4  # the best rate in MB/s, and three times


def parse(lines: list[Line]) -> Iterator[Reading]:
    for line in lines:
        if found := _ROW.match(line.text):
            values = [finite(each, line) for each in found[2].split()]
            if len(values) < _COLUMNS:
                raise BadLineError(line, "this row of STREAM is cut short")
            yield Reading(found[1], {"bandwidth": Figure(values[0] / 1000, "GB/s", "higher")})
        elif "Failed Validation" in line.text:
            yield Reading("validation", failure=line.text.strip())
