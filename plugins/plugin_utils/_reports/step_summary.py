"""The summary on a GitHub Actions job's page."""

from __future__ import annotations

import os
from pathlib import Path

from .._cases import Results
from . import markdown

_MOST_BYTES = 2**20  # GitHub drops a larger one, and the job stays green


def append(results: Results) -> str:
    """Returns what went wrong, if anything did. That is no reason to change the verdict."""
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return ""
    try:
        with Path(name).open("ab") as summary:
            gap = b"\n\n" if summary.tell() else b""
            text = markdown.cut_to_fit(markdown.blocks(results), _MOST_BYTES - summary.tell() - len(gap))
            if not text:
                return f"GITHUB_STEP_SUMMARY ({name}) is full, so the summary is not in it"
            summary.write(gap + text.encode())
    except OSError as error:
        return f"cannot append the summary to GITHUB_STEP_SUMMARY ({name}): {error.strerror}"
    return ""
