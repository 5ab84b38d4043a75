"""Two shards of a real Slurm."""

import csv

from tests.support.slurm import variables_for


def test_two_shards_overlap_in_time_with_no_job_misplaced(playbook, tmp_path):
    # No job of the tier ends until one has started on each shard, so shards that took turns would time out.
    meet = (
        f"cd {tmp_path}; echo $SLURMD_NODENAME >ran-$SLURM_JOB_ID; touch on-$SLURMD_NODENAME; "
        "until ls on-node[12] && ls on-node[345]; do sleep 0.2; done"
    )
    variables = {
        "sandbox_nodes": 5,
        "shards_count": 2,
        "burst_tiers": [20],
        "burst_repeats": 1,
        "burst_drain_timeout": 120,
    }
    run = playbook(tags="burst", variables={**variables_for("24.11"), **variables, "burst_command": meet}).wait()
    assert run.code == 0, run.output
    one, two, whole = (run.case(name) for name in ("jobs=20 shard=1", "jobs=20 shard=2", "jobs=20"))
    assert [case["metrics"]["completed"]["value"] for case in (one, two, whole)] == [20, 20, 40]
    assert [case["params"].get("shard") for case in (one, two, whole)] == [1, 2, None]
    assert {case["params"]["shard_layout"] for case in (one, two, whole)} == {"2+3"}
    began, ended = zip(one["params"]["windows"][0], two["params"]["windows"][0], strict=True)
    assert max(began) < min(ended)

    [raw] = run.report_dir.glob("raw/burst/*/jobs*20*.csv")
    rows = list(csv.DictReader(raw.read_text().splitlines()))
    assert len(rows) == 40
    for row in rows:  # by the job's own word, and not only the controller's
        node = (tmp_path / f"ran-{row['job_id']}").read_text().strip()
        assert node == row["node"]
        assert node in {"1": ("node1", "node2"), "2": ("node3", "node4", "node5")}[row["shard"]]
    run.assert_nothing_left()
