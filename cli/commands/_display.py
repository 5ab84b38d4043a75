"""What `shakedown run` shows of a playbook's events: a bar for each suite, what the suites say, and the verdict."""

from __future__ import annotations

import io
import re
import sys
from collections import deque
from typing import Any, NoReturn

from tqdm import tqdm

from ...plugins.plugin_utils._reports.text import printable
from ...plugins.plugin_utils._suites import suite_names

_SAID = re.compile(r"(?P<label>[a-z_]+) (?P<host>\S+): (?:\[(?P<percent>\d+)%\] )?(?P<text>.*)")
_VERDICT = re.compile(r"Shakedown (PASSED|FAILED|INTERRUPTED): ")
_BAR = "{desc:<9} {percentage:3.0f}% |{bar:24}| {elapsed}{postfix}"
_PLAIN_EVERY_S = 10  # a log file gets a line now and then, in place of a bar


class Display:
    def __init__(self) -> None:
        self._suites = suite_names()
        self._live = sys.stdout.isatty()
        self._suite: str | None = None
        self._bar: tqdm[NoReturn] | None = None
        self._logged_at_s = 0.0
        self._shares: dict[str, int] = {}  # by host
        self._verdict: list[str] = []
        self._unshown: deque[str] = deque(maxlen=1000)
        self._ended = self._spoke = self._checked = False

    def take(self, event: dict[str, Any]) -> bool:
        """ansible-runner's event handler. Returning False keeps the event off the disk."""
        kind, data = event.get("event"), event.get("event_data", {})
        if kind == "playbook_on_task_start" and (suite := str(data.get("role", "")).rpartition(".")[2]) in self._suites:
            self._begin(suite)
        self._ended |= kind == "playbook_on_stats"
        for line in printable(event.get("stdout", "").replace("\r", "")).splitlines():
            if self._verdict or (self._ended and _VERDICT.match(line)):
                self._verdict.append(line)
            elif kind == "verbose" and (said := _SAID.fullmatch(line)):
                self._show(said)
            elif line.strip() and kind in ("verbose", "warning", "error", "runner_on_failed", "runner_on_unreachable"):
                self._unshown.append(line)
        return False

    def finish(self, cancelled: bool, code: int) -> None:
        self._end_bar(done=not cancelled)
        if cancelled:
            print("Shakedown INTERRUPTED: the reports say so, and the run's jobs are being cancelled")
        elif self._verdict:
            print(*self._verdict, sep="\n")
        elif not self._spoke or (
            code and not self._checked
        ):  # the run never opened, so Ansible's words are all there is
            misuse = [line for line in self._unshown if line.startswith("ansible-playbook: error")]
            print(*misuse or list(self._unshown)[-40:], sep="\n")

    def _begin(self, suite: str) -> None:
        if suite != self._suite:
            self._end_bar(done=True)
            self._suite, self._shares, self._logged_at_s = suite, {}, 0.0

    def _show(self, said: re.Match[str]) -> None:
        self._spoke = True
        self._checked |= said["label"] == "judge"
        if said["percent"] is None:
            if self._bar is None:
                print(said[0], flush=True)
            else:
                self._bar.write(said[0], sys.stdout)
            return
        self._begin(said["label"])
        if self._bar is None:
            screen = sys.stdout if self._live else io.StringIO()
            self._bar = tqdm(total=100, desc=self._suite, bar_format=_BAR, file=screen, dynamic_ncols=self._live)
        self._shares[said["host"]] = int(said["percent"])
        self._bar.n = min(self._shares.values())
        self._bar.set_postfix_str(said["text"])
        if not self._live and self._bar.format_dict["elapsed"] >= self._logged_at_s:
            self._logged_at_s += _PLAIN_EVERY_S
            print(self._bar, flush=True)

    def _end_bar(self, done: bool) -> None:
        if self._bar is not None:
            self._bar.n = 100 if done else self._bar.n
            self._bar.set_postfix_str("")
            if not self._live:
                print(self._bar, flush=True)
            self._bar.close()
            self._bar = None
