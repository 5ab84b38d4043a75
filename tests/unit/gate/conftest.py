import os
from dataclasses import dataclass

import pytest

from ansible_collections.shakedown.cluster.cli.main import main


@dataclass
class Ended:
    code: int
    out: str
    err: str


@pytest.fixture
def shakedown(capsys, monkeypatch, tmp_path):
    """The command, in this process, in an empty directory and outside any CI job."""
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "GH_", "GITLAB_", "CI_", "SHAKEDOWN_REP"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main([str(each) for each in arguments])
        return Ended(code, *capsys.readouterr())

    return run
