"""Load shapes, and the clocks that jobs are timed by."""

import pytest

from tests.support.slurm import SMALL, slurm_cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """As most users meet one: memory is scheduled, and the controller's log tells them nothing."""
    settings = {"SelectTypeParameters": "CR_CPU_Memory", "SlurmctldDebug": "error"}
    with slurm_cluster(
        tmp_path_factory.mktemp("slurm"), sandbox_nodes=1, sandbox_cpus=4, slurm_config_set=settings
    ) as slurm:
        yield slurm


@pytest.fixture
def burst(cluster, playbook):
    def run(**variables):
        done = playbook(tags="burst", variables={**cluster.variables, **SMALL, **variables}).wait()
        assert done.code == 0, done.output
        assert cluster.queue() == []
        return done

    return run


def test_whole_second_figures_are_not_gated_and_jobs_are_modest(burst, cluster):
    case = burst(burst_readers=2, burst_reader_interval=0.05).case("jobs=10 readers=2")

    assert "Job times come from Slurm's job records, to 1 s." in case["notes"]
    for name in ("queue_wait_p50", "turnaround_p50"):
        metric = case["metrics"][name]
        assert metric["resolution"] == 1
        assert (metric["better"] is None) == (metric["value"] <= 1)
    assert case["metrics"]["reader_latency_p50"]["value"] > 0
    asked = cluster.run("squeue", "--noheader", "--states=all", "--Format=NumCPUs:|,MinMemory:|,TimeLimit:|,STDOUT:")
    assert set(asked.split()) == {"1|100M|5:00|/dev/null"}


def test_jobs_own_clocks_give_milliseconds(burst, tmp_path):
    shared = tmp_path / "it's shared"
    shared.mkdir()
    case = burst(burst_clock_dir=shared).case("jobs=10")

    assert case["metrics"]["queue_wait_max"]["resolution"] == 0.001
    assert 0 < case["metrics"]["queue_wait_max"]["value"] < case["metrics"]["total_time"]["value"]
    assert "the jobs' own clocks" in " ".join(case["notes"])
    assert not list(shared.iterdir())


def test_held_times_intake_and_dispatch_apart(playbook):
    run = playbook(tags="burst", variables={**SMALL, "burst_mode": "held", "burst_tiers": 60}).wait()

    assert run.code == 0, run.output
    value = {name: metric["value"] for name, metric in run.case("jobs=60 mode=held")["metrics"].items()}
    assert value["peak_queue_depth"] == value["completed"] == 60
    assert value["release_time"] > 0
    assert value["dispatch_rate"] == pytest.approx(60 / value["drain_time"], rel=0.001)
    assert value["queue_wait_max"] < value["drain_time"]


def test_held_jobs_can_be_cancelled_in_place_of_released(burst):
    metrics = burst(burst_mode="held", burst_release=False).case("jobs=10 mode=held release=false")["metrics"]

    assert (metrics["accepted"]["value"], metrics["completed"]["value"]) == (10, 0)
    assert "cancel_time" in metrics
    assert not {"e2e_rate", "queue_wait_p50"} & set(metrics)


def test_a_ramp_finds_where_the_backlog_grows(burst):
    # Four slots carry four of these jobs a second at most.
    ramp = {"burst_rate": 1, "burst_ramp_factor": 10, "burst_ramp_max_rate": 20, "burst_ramp_step": 4}
    patient = {"burst_ramp_latency_limit": 30, "allow_disruption": True}
    case = burst(burst_mode="ramp", burst_command="sleep 1", **ramp, **patient).case("ramp")

    assert case["metrics"]["sustained_rate"]["samples"] == [1]
    assert "The ramp ended because at 10 jobs/s the backlog kept growing." in case["notes"]
    assert [[rate for rate, _ in series["points"]] for series in case["series"]] == [[1, 10]] * 4
