import inspect
import itertools
import signal

import psutil
import pytest

from tests.support.playbook import Playbook, playbook_argv


def _launcher(directory):
    runs = []
    numbers = itertools.count(1)

    def start(*arguments, argv=None, **options):
        """Takes the options of playbook_argv() and of Playbook(), or a whole `argv`."""
        for_argv = {name: options.pop(name) for name in inspect.signature(playbook_argv).parameters if name in options}
        argv = argv or playbook_argv(*arguments, **for_argv)
        runs.append(Playbook(directory / f"run{next(numbers)}", argv, **options))
        return runs[-1]

    yield start
    for run in runs:
        run.process.kill()
        run.process.wait()
        # Agents clean up after SIGTERM; their daemons need not be signalled.
        psutil.wait_procs(run.signal_all(signal.SIGTERM, "agent.zip serve"), timeout=60)


@pytest.fixture
def playbook(tmp_path):
    """Starts a run: playbook(tags="burst", variables={...}).wait()."""
    yield from _launcher(tmp_path)


@pytest.fixture(scope="module")
def module_playbook(tmp_path_factory):
    """The same, for one run that several tests read."""
    yield from _launcher(tmp_path_factory.mktemp("module"))
