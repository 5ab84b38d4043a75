"""The command that takes a bad host out of service. Reports show it, and Shakedown never runs it."""

from __future__ import annotations

import ipaddress
import shlex

from ._reports.text import printable, shorten

_LONGEST_REASON = 120


def drain_command(host: str, reason: str) -> str:
    """One line that is safe to paste into a shell, whatever the host's name and the reason hold."""
    reason = shorten(_one_line(f"shakedown: {reason}"), _LONGEST_REASON)
    node = shlex.quote(_one_line(_node_name(host)))
    return f"scontrol update NodeName={node} State=DRAIN Reason={shlex.quote(reason)}"


def _node_name(host: str) -> str:
    """Slurm knows a node by its short name."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host.partition(".")[0] or host
    return host


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())
