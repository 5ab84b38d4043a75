"""The sweep in `lab`, as a user runs it."""

import getpass

import yaml

from tests.support.slurm import slurm_cluster
from tests.support.waiting import wait_for

QUICK = {"sweep_sizes": "1MiB", "sweep_batches": 1, "sweep_seconds": 0.02}


def test_check_mode_says_what_would_run_and_writes_no_report(playbook):
    run = playbook("--check", "-e", "sweep_both_directions=true", tags="sweep").wait()
    assert run.code == 0, run.output
    assert "would run tcp on lo" in run.output
    assert "(pairs: 2, rounds: 2, points on each rail: 12)" in run.output
    assert not (run.report_dir / "results.json").exists()
    run.assert_nothing_left(0)


def test_a_point_that_looks_worse_than_its_baseline_is_measured_again(playbook, tmp_path):
    variables = {**QUICK, "sweep_pairs": "lab-b:lab-a", "baseline_name": "lab", "baseline_dir": tmp_path / "baselines"}
    first = playbook(tags="sweep", variables={**variables, "baseline_save": True}).wait()
    assert first.code == 0, first.output
    path = tmp_path / "baselines/lab.yml"
    baseline = yaml.safe_load(path.read_text())
    assert baseline["cases"][0]["target"] == "lab-b to lab-a"
    baseline["cases"][0]["metrics"]["bandwidth"]["samples"] = [[1000, 1001, 1002]]
    path.write_text(yaml.safe_dump(baseline))

    case = playbook(tags="sweep", variables=variables).wait().case("tcp lo size=1MiB batch=1")
    assert case["status"] == "failed"
    assert len(case["metrics"]["bandwidth"]["samples"]) >= 6


def test_a_host_with_other_peoples_slurm_jobs_is_refused_without_allow_disruption(playbook, tmp_path):
    with slurm_cluster(tmp_path / "slurm", sandbox_nodes=2) as slurm:
        busy, idle = slurm.run("sinfo", "--noheader", "--Node", "--format=%N").split()[:2]
        job = slurm.run("sbatch", "--parsable", f"--nodelist={busy}", "-o/dev/null", "--wrap=sleep 600").strip()
        wait_for(lambda: slurm.queue("--states=R"), "the job to run")
        inventory = tmp_path / "hosts"
        inventory.write_text(f"[fabric]\n{busy}\n{idle}\n[fabric:vars]\nansible_connection=local\n")
        # A test has one user, so it is the sweep that is said to be somebody else's.
        own = {**QUICK, "sweep_engine": "tcp", "scheduler_env": slurm.scheduler_env}
        foreign = {**own, "sweep_slurm_users": "somebody-else"}
        refused, allowed, mine = (
            playbook(inventory=inventory, tags="sweep", variables=variables).wait()
            for variables in (foreign, {**foreign, "allow_disruption": "true"}, own)
        )

    assert refused.code != 0
    assert f"Slurm jobs ({job} of {getpass.getuser()}" in refused.case("start", target=busy, status="error")["message"]
    assert not refused.cases(status="passed")
    refused.assert_nothing_left(0)
    assert (allowed.code, mine.code) == (0, 0), allowed.output + mine.output
