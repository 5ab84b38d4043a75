"""The tcp engine against `iperf3 -P 8`, in turns, on an uncapped link between two network namespaces.

    .venv/bin/python -m benchmarks.tcp_against_iperf3

Exits 1 if the ratio of the medians is below 0.95.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import netns, programs
from tests.support.playbook import Playbook, playbook_argv
from tests.support.waiting import wait_for

TARGET = 0.95
TURNS = 3
SECONDS = 3
STREAMS = 8


def iperf3_gb_s(network):
    iperf3, source, destination = programs.debian("iperf3")["iperf3"], network["a"], network["b"]
    server = [*destination.prefix, iperf3, "--server", "--one-off", "--bind", destination.address]
    with subprocess.Popen(server, stdout=subprocess.DEVNULL):
        wait_for(lambda: ":5201" in destination.run("ss -ltn"), "iperf3 to listen")
        report = source.run(f"{iperf3} --client {destination.address} -P {STREAMS} --time {SECONDS} --omit 1 --json")
    return json.loads(report)["end"]["sum_received"]["bits_per_second"] / 8e9


def shakedown_gb_s(network, directory):
    inventory = network.inventory(sweep_address="fab0", sweep_engine="tcp", sweep_qps=STREAMS)
    variables = {"sweep_sizes": "32MiB", "sweep_batches": 1, "sweep_seconds": SECONDS, "sweep_repeats": 1}
    run = Playbook(directory, playbook_argv(inventory=inventory, tags="sweep", variables=variables)).wait()
    if run.code:
        sys.exit(run.output)
    return run.cases(suite="sweep")[0]["metrics"]["bandwidth"]["value"]


def main():
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as directory, netns.network(Path(directory, "hosts"), ["a", "b"]) as network:
        for turn in range(TURNS):
            theirs.append(iperf3_gb_s(network))
            ours.append(shakedown_gb_s(network, Path(directory, str(turn))))
            print(f"iperf3 {theirs[-1]:.2f} GB/s, tcp {ours[-1]:.2f} GB/s", flush=True)
    ratio = statistics.median(ours) / statistics.median(theirs)
    print(f"tcp / iperf3 = {ratio:.2f} (target: {TARGET} or more)")
    return ratio < TARGET


if __name__ == "__main__":
    sys.exit(main())
