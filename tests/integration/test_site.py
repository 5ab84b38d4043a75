"""docs/test-a-cluster.md, followed over SSH by an unprivileged user of a site where other people's jobs run."""

import json
import re
import signal
from contextlib import suppress

import pytest

from tests.support.playbook import BIN
from tests.support.site import IS_ROOT, NODES, OTHER, TESTER, site
from tests.support.waiting import wait_for

pytestmark = pytest.mark.alone  # two runs are compared


@pytest.fixture(scope="module")
def busy_site():
    with site() as built:
        for node in NODES:
            built.network[node].cap(400)
            built.run(f"sbatch --job-name=science --nodelist={node} --mem=10M -o/dev/null --wrap='sleep 3000'", OTHER)
        wait_for(lambda: all(built.network[node].processes("sleep 3000") for node in NODES), "the others' jobs")
        yield built


@pytest.fixture
def shakedown(busy_site, playbook, tmp_path):
    """The command, in a directory with a fresh inventory."""

    def start(*arguments):
        return playbook(argv=[BIN / "shakedown", *arguments], cwd=tmp_path)

    assert start("init", "site", "--login", f"{TESTER}@login1", "--hosts", "gpu[01-02]").wait().code == 0
    # In place of the user's ~/.ssh/config.
    ssh = {
        name: value for name, value in busy_site.network.connection.items() if re.search("executable|path|port", name)
    }
    with (tmp_path / "site/group_vars/all.yml").open("a") as variables:
        variables.writelines(f"{name}: {json.dumps(value)}\n" for name, value in ssh.items())
    return start


def edit(path, **settings):
    text = path.read_text()
    for name, value in settings.items():
        text, found = re.subn(rf"(?m)^(# )?{name}: .*", f"{name}: {value}", text)
        assert found == 1, f"{path.name} does not offer {name}"
    path.write_text(text)


def assert_as_it_was(busy_site, before):
    with suppress(AssertionError):  # the comparison below says more
        wait_for(lambda: busy_site.state() == before, "the site to be as it was", 30, every_s=0.5)
    assert busy_site.state() == before


def test_from_init_to_a_baseline_and_a_second_run(busy_site, shakedown, tmp_path):
    before = busy_site.state()
    if IS_ROOT:  # else the jobs on the nodes are the user's own
        refused = shakedown("run", "-i", "site", "--check").wait()
        assert refused.code != 0
        assert "allow_disruption" in refused.output
    edit(tmp_path / "site/group_vars/fabric.yml", allow_disruption="true", sweep_sizes="256KiB", sweep_address="fab0")
    edit(tmp_path / "site/group_vars/schedulers.yml", burst_tiers="[60]", burst_account="lab")
    checked = shakedown("run", "-i", "site", "--check").wait()
    assert checked.code == 0, checked.output
    assert "would submit 180 jobs" in checked.output
    assert busy_site.run("squeue --noheader --states=all --format=%j").split() == ["science"] * 2

    first = shakedown("run", "-i", "site", "--baseline", "main", "--baseline-save").wait()
    assert first.code == 0, first.output
    # The whole site shares this machine's CPUs, so only its capped links are steady from run to run.
    edit(tmp_path / "baselines/main.yml", tolerances='{"burst/e2e_rate": 75%, "burst/*": off}')
    second = shakedown("run", "-i", "site", "--baseline", "main").wait()

    assert second.code == 0, second.output
    assert second.results["run"]["baseline"]["name"] == "main"
    burst = second.case("jobs=60", target="login1")
    assert (burst["metrics"]["completed"]["value"], bool(burst["comparison"])) == (60, True)
    assert {case["status"] for case in second.cases(suite="sweep")} == {"passed"}
    assert "login1:6817" in second.summary
    owners = busy_site.run("squeue --noheader --states=completed --format='%u %a'").splitlines()
    assert set(owners) == {f"{TESTER} lab"}
    assert_as_it_was(busy_site, before)


@pytest.mark.parametrize(
    ("entity", "setting", "words"),
    [
        (f"user {TESTER}", "MaxSubmitJobs", "MaxSubmitJobs=50 of the association lab/"),
        ("qos normal", "MaxSubmitJobsPerUser", "MaxSubmitJobsPU=50 of QOS normal"),
    ],
)
def test_a_submit_limit_is_refused_with_the_numbers(busy_site, shakedown, entity, setting, words):
    busy_site.run(f"sacctmgr -i modify {entity} set {setting}=50")
    try:
        wait_for(lambda: re.search(r"MaxSubmitJobs\w*=50", busy_site.run("scontrol show assoc_mgr")), "the limit")
        run = shakedown("run", "-i", "site", "--tags", "burst").wait()
    finally:
        busy_site.run(f"sacctmgr -i modify {entity} set {setting}=-1")
        wait_for(lambda: not re.search(r"MaxSubmitJobs\w*=50", busy_site.run("scontrol show assoc_mgr")), "no limit")

    assert run.code != 0
    assert f"room for 500 jobs, and {50 if IS_ROOT else 48} are free under {words}" in run.case("preflight")["message"]


def test_a_killed_run_is_undone_over_ssh_when_its_lease_lapses(busy_site, shakedown):
    before = busy_site.state()
    run = shakedown("run", "-i", "site", "--tags", "burst", "-e", "burst_command='sleep 600'")
    run.wait_until(lambda: "shakedown-" in busy_site.run("squeue --format=%j"), "its jobs")
    wait_for(lambda: not run.signal_all(signal.SIGKILL), "the run to die")

    assert_as_it_was(busy_site, before)
    assert run.results["run"]["complete"] is False
