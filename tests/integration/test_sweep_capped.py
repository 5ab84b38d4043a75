"""Figures on links whose true rate is known, since tbf caps them."""

import pytest

from tests.support import netns

pytestmark = pytest.mark.alone
SIX = [f"node{number}" for number in range(1, 7)]
ONE_POINT = {"sweep_address": "fab0", "sweep_sizes": "1MiB", "sweep_batches": 1, "sweep_seconds": 0.4}


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    with netns.network(tmp_path_factory.mktemp("hosts"), SIX) as hosts:
        yield hosts


def cap_all(network, mbit_s):
    for host in network.hosts.values():
        host.cap(mbit_s)


def test_tcp_reads_within_two_percent_of_the_true_rate(network, playbook):
    cap_all(network, 1000)
    inventory = network.inventory("node1", "node2", sweep_address="198.18.1.0/24", sweep_line_rate=1)
    run = playbook("--forks=1", "-e", "sweep_sizes=1MiB,32M sweep_batches=1", inventory=inventory, tags="sweep").wait()

    assert run.code == 0, run.output
    true_gb_s = netns.payload_gb_s(1000)
    for size, size_bytes in (("1MiB", 1 << 20), ("32MiB", 32 << 20)):
        metrics = run.case(f"tcp fab0 size={size} batch=1")["metrics"]
        assert metrics["bandwidth"]["value"] == pytest.approx(true_gb_s, rel=0.02)
        assert metrics["latency"]["value"] == pytest.approx(size_bytes / true_gb_s / 1e3, rel=0.02)
        assert metrics["line_rate_share"]["value"] == pytest.approx(100 * 1448 / 1514, rel=0.02)
    assert "%] node1 to node2 tcp fab0" in run.output


def test_the_host_at_half_the_rate_is_named_and_only_it(network, playbook):
    cap_all(network, 200)
    network["node4"].cap(100)
    run = playbook(inventory=network.inventory(**ONE_POINT), tags="sweep").wait()

    assert run.code != 0
    (blamed,) = (case for case in run.cases() if case["status"] != "passed")
    assert (blamed["target"], blamed["status"]) == ("node4", "failed")
    assert "node3 to node4, alone" in blamed["details"]
    assert "scontrol update NodeName=node4 State=DRAIN" in run.summary
    assert {case["target"] for case in run.cases(name="tcp against peers", status="passed")} == set(SIX) - {"node4"}


def test_with_equal_links_nobody_is_named_and_pairs_run_at_once_with_one_fork(network, playbook):
    cap_all(network, 200)
    inventory = network.inventory(**ONE_POINT, sweep_pairs="all", sweep_repeats=1)
    run = playbook("--forks=1", inventory=inventory, tags="sweep")
    streams = "ss -Htn state established src 198.18.1.0/24 | wc -l"
    run.wait_until(lambda: all(int(network[host].run(streams)) >= 8 for host in SIX), "every host to be in a pair")
    run.wait()

    assert run.code == 0, run.output
    assert len(run.cases(name="tcp fab0 size=1MiB batch=1", status="passed")) == 15
    assert len(run.cases(name="tcp against peers", status="passed")) == 6
