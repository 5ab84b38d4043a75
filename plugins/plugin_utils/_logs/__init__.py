"""Parsers of other programs' output, for `shakedown import` and the benchmark role."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ...module_utils._errors import InputError
from . import criterion, nccl, stream
from .lines import Line, streams
from .readings import Reading

Parser = Callable[[list[list[Line]]], Iterable[Reading]]  # takes the lines of each process that wrote to the log


def _each(parse: Callable[[list[Line]], Iterable[Reading]]) -> Parser:
    return lambda writers: (reading for lines in writers for reading in parse(lines))


PARSERS: dict[str, Parser] = {
    "criterion": _each(criterion.parse),
    "nccl": _each(nccl.parse),
    "stream": _each(stream.parse),
}


def parse(kind: str, text: str) -> list[Reading]:
    readings = list(PARSERS[kind](streams(text)))
    if not readings:
        raise InputError(f"no {kind} result is in its {len(text.splitlines()):,} lines")
    return readings
