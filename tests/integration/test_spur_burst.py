"""Bursts on a real Spur."""

import signal

import pytest

from tests.support.spur import ADDRESS, spur_cluster
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def spur(tmp_path_factory):
    """It has another job of the same user, which must outlive every run."""
    with spur_cluster(tmp_path_factory.mktemp("spur"), nodes=4) as spur:
        spur.run("sbatch", "--hold", "--job-name=bystander", "--wrap=true")
        yield spur


def test_live_on_two_shards(spur, playbook):
    run = spur.start(playbook, burst_tiers=[12], shards_count=2, burst_readers=1).wait()
    assert run.code == 0, run.output
    assert [case["metrics"]["completed"]["value"] for case in run.cases()] == [12, 12, 24]
    assert {"submit_rate", "e2e_rate", "queue_wait_p50", "submit_rpc_time"} <= run.cases()[-1]["metrics"].keys()
    assert "Spur" in run.summary
    assert ADDRESS in run.summary


def test_held_with_the_jobs_own_clocks(spur, playbook, tmp_path):
    run = spur.start(playbook, burst_tiers=[16], burst_mode="held", burst_clock_dir=tmp_path).wait()
    assert run.code == 0, run.output
    metrics = run.case("jobs=16 mode=held")["metrics"]
    assert metrics["completed"]["value"] == 16
    assert {"release_rate", "dispatch_rate", "release_rpc_time"} <= metrics.keys()
    assert "from the jobs' own clocks" in run.summary


def test_paced_arrivals_keep_to_their_rate(spur, playbook):
    run = spur.start(playbook, burst_tiers=[12], burst_mode="paced", burst_rate=4).wait()
    assert run.code == 0, run.output
    metrics = run.case("jobs=12 mode=paced rate=4")["metrics"]
    assert metrics["completed"]["value"] == 12
    assert 0 < metrics["submit_rate"]["value"] <= 4


def test_a_ramp_finds_where_the_backlog_grows(spur, playbook):
    # Each job takes a whole node for a second, so the four nodes carry four a second at most.
    ramp = {"burst_rate": 1, "burst_ramp_factor": 10, "burst_ramp_max_rate": 10, "burst_ramp_step": 4}
    patient = {"burst_ramp_latency_limit": 30, "allow_disruption": True}
    run = spur.start(playbook, burst_mode="ramp", burst_sbatch_options="--exclusive", **ramp, **patient).wait()
    assert run.code == 0, run.output
    assert run.case("ramp")["metrics"]["sustained_rate"]["samples"] == [1]
    assert "The ramp ended because at 10 jobs/s the backlog kept growing." in run.case("ramp")["notes"]
    assert spur.queue() == ["bystander"]


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"burst_command": "sleep 1; exit 3"}, "2 × FAILED (exit code 3:0, NonZeroExitCode)"),
        ({"burst_qos": "none"}, "QOS 'none' does not exist"),
        ({"burst_sbatch_options": "--cpus-per-task=9999", "burst_drain_timeout": 3}, "2 × PENDING (Resources)"),
    ],
)
def test_faults_are_named_and_leave_no_job(spur, playbook, variables, words):
    run = spur.start(playbook, burst_tiers=[2], **variables).wait()
    assert run.code != 0
    assert words in run.problems
    assert spur.queue() == ["bystander"]


def test_sigkill_leaves_no_job(spur, playbook):
    run = spur.start(playbook, burst_tiers=[50], burst_command="sleep 200")
    run.wait_until(lambda: len(spur.queue()) > 8, "jobs to be queued")
    run.process.send_signal(signal.SIGKILL)
    wait_for(lambda: spur.queue() == ["bystander"], "the jobs to be cancelled", timeout_s=30, every_s=0.3)
    run.assert_nothing_left()
