"""Judges the whole run, and so sets the exit code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ansible.utils.display import Display

from ..plugin_utils._action import Action
from ..plugin_utils._cases import Case, Results, Status
from ..plugin_utils._gate.in_run import close_baseline, finished
from ..plugin_utils._reports import directory, step_summary, terminal
from ..plugin_utils._task import Task
from ..plugin_utils._verdict import is_green, verdict_line


class ActionModule(Action):
    _requires_connection = False

    def execute(self, task: Task, arguments: dict[str, Any]) -> dict[str, Any]:
        run = task.run
        if task.check_mode:
            return _judge_check(task)
        for case in _unearned(finished(run), run.refused):
            run.record(case)
        if not (run.stashed("opened") or {}).get("whole_inventory"):
            run.update_header(scope=_scope_of_roles(task))
        close_baseline(run)
        run.update_header(complete=True)
        run.publish()
        results = run.results()
        if run.report_dir:
            directory.release(run.report_dir)
        if problem := step_summary.append(results):
            task.say(problem, color="yellow")
        if not run.stashed("callback"):  # which would print this after the recap
            Display().display(terminal.render(results, run.report_dir))
        artifacts = {
            "shakedown_passed": is_green(results),
            "shakedown_verdict": verdict_line(results),
            "shakedown_run_id": run.id,
            "shakedown_counts": dict(Counter(str(case.status) for case in results.cases)),
            "shakedown_figures": terminal.headline_figures(results),
        }
        run.stash("artifacts", artifacts)
        return {"failed": not is_green(results), "msg": verdict_line(results), "is_verdict": True}


def _scope_of_roles(task: Task) -> dict[str, list[str]]:
    """A user's own playbook owes only the suites that it ran, on the hosts that it ran them on."""
    suites = task.run.results().run["suites"]
    left_out = set(map(str, task.variables["groups"]["all"])).difference(*suites.values())
    return {"suites": list(suites), "left_out": sorted(left_out)}


def _unearned(results: Results, refused: bool) -> Iterator[Case]:
    """Errors for the ways in which a run can have no red case and still have shown nothing."""
    cases = results.cases
    silent = [] if refused else [name for name in results.run["suites"] if all(case.suite != name for case in cases)]
    for name in silent:
        yield Case(name, results.run["suites"][name][0], "not run", Status.ERROR, "it was selected, and gave no result")
    if not silent and all(case.status is Status.SKIPPED for case in cases):
        reasons = "; ".join(list(dict.fromkeys(case.message for case in cases))[:3]) or "no suite ran"
        yield Case("run", "localhost", "nothing measured", Status.ERROR, f"no case passed: {reasons}")


def _judge_check(task: Task) -> dict[str, Any]:
    red = [terminal.case_line(case) for case in finished(task.run).cases if case.status.red]
    message = "\n".join(red) or "the preflights passed, and no load was made"
    task.say(message)
    return {"failed": bool(red), "msg": message}
