"""Claims the report directory and checks the input, before any load is made."""

from __future__ import annotations

import importlib
import os
import sys
from pathlib import Path
from typing import Any, ClassVar

from ..module_utils import _process
from ..module_utils._errors import InputError, ShakedownError
from ..plugin_utils._action import Action
from ..plugin_utils._gate.in_run import open_baseline
from ..plugin_utils._reports import directory
from ..plugin_utils._selection import _selected, check_inventory, run_wide_options
from ..plugin_utils._task import Task

_DEPENDENCIES = {"junit_xml": "junit-xml", "ruamel.yaml": "ruamel.yaml"}


class ActionModule(Action):
    argument_spec: ClassVar[dict[str, Any]] = {"whole_inventory": {"type": "bool", "default": False}}
    _requires_connection = False

    def execute(self, task: Task, arguments: dict[str, Any]) -> dict[str, Any]:
        run = task.run
        if not run.is_open:
            _require_dependencies()
            run.stash("opened", {"whole_inventory": arguments["whole_inventory"], "check_mode": task.check_mode})
            try:
                if not task.check_mode:
                    _claim_report_dir(task)
                if arguments["whole_inventory"]:
                    check_inventory(task)
                    left_out = sorted(set(map(str, task.variables["groups"]["all"])) - set(task.play_hosts))
                    run.update_header(scope={"suites": _selected(task), "left_out": left_out})
                suites = _selected(task) if arguments["whole_inventory"] else None
                open_baseline(run, run_wide_options(task, ["baseline"]), suites)
            except ShakedownError as error:
                run.refuse("localhost", str(error))
        run.update_header(complete=False)
        run.publish()
        # A change notifies the role's handler, which gives the verdict where stress.yml does not.
        return {"changed": not run.stashed("opened")["whole_inventory"], "run_id": run.id}


def _require_dependencies() -> None:
    missing = []
    for module, package in _DEPENDENCIES.items():
        try:
            importlib.import_module(module)
        except ImportError:
            missing.append(package)
    if missing:
        names = " ".join(missing)
        raise InputError(f"the control node's Python lacks {names}; run: {sys.executable} -m pip install {names}")


def _claim_report_dir(task: Task) -> None:
    named = run_wide_options(task, ["common"])["report_dir"] or os.environ.get("SHAKEDOWN_REPORT_DIR") or "reports"
    wanted = Path(named).expanduser().absolute()
    claimed = directory.claim(wanted, task.run.id, _process.identify(os.getppid()))
    if claimed != wanted:
        task.say(f"another run is writing to {wanted}, so this one writes to {claimed}", color="yellow")
    task.run.stash("report_dir", str(claimed))
    task.run.publish()
