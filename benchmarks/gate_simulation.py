"""How often the gate fails an unchanged run, and how often it catches a drop. It exits 1 if a target is missed.

Runs are simulated, with log-normal noise, and go through the product's own gate. Nothing here depends on the machine.
"""

import argparse
import math
import random
import sys
from dataclasses import dataclass

from ansible_collections.shakedown.cluster.plugins.plugin_utils._baselines.model import Baseline, SavedCase, SavedMetric
from ansible_collections.shakedown.cluster.plugins.plugin_utils._cases import Case, Metric, Status
from ansible_collections.shakedown.cluster.plugins.plugin_utils._gate import again
from ansible_collections.shakedown.cluster.plugins.plugin_utils._gate.gate import Gate, count_gated

METRICS = 60
MOST_FALSE_ALARMS = 0.02
LEAST_CAUGHT = 0.90


@dataclass(frozen=True)
class Scenario:
    samples: int = 5
    measure_again: bool = False
    baseline_runs: int = 1
    drift: float = 0.0  # the noise between runs, which repeats within one do not show


TARGETS = [Scenario(), Scenario(measure_again=True)]
OTHERS = [
    Scenario(samples=3),
    Scenario(samples=3, measure_again=True),
    Scenario(measure_again=True, drift=0.04),
    Scenario(measure_again=True, drift=0.04, baseline_runs=3),
    Scenario(measure_again=True, drift=0.04, baseline_runs=10),
]


def failed_cases(rng, scenario, drop):
    """The names of one run's failed cases. Metric 0 has 5% noise if it drops; all others have from 1% to 8%."""
    noise = {str(index): rng.uniform(0.01, 0.08) for index in range(METRICS)} | ({"0": 0.05} if drop else {})

    def level():
        return 100 * math.exp(rng.gauss(0, scenario.drift))

    def samples(name, around):
        return [around * math.exp(rng.gauss(0, noise[name])) for _ in range(scenario.samples)]

    def saved(name):
        runs = [samples(name, level()) for _ in range(scenario.baseline_runs)]
        return SavedCase("suite", "host", name, metrics={"rate": SavedMetric(runs, "1/s", "higher")})

    def measure(name):
        rate = Metric(samples(name, levels[name]), "1/s", "higher")
        return Case("suite", "host", name, Status.PASSED, metrics={"rate": rate})

    baseline = Baseline("simulated", {case.key: case for case in map(saved, noise)})
    gate = Gate(baseline, count_gated(baseline, None))
    levels = {name: level() * (1 - drop if name == "0" else 1) for name in noise}
    budget_s = math.inf if scenario.measure_again else 0
    doubted = again.settle(gate, map(measure, noise), lambda case: measure(case.name), budget_s)
    return {case.name for case in doubted if case.status.red}


def share_failing(scenario, drop, runs, seed=1):
    """With a drop, only a failure of the metric that dropped counts."""
    rng = random.Random(seed)
    outcomes = (failed_cases(rng, scenario, drop) for _ in range(runs))
    return sum("0" in failed if drop else bool(failed) for failed in outcomes) / runs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="simulated for each figure")
    runs = parser.parse_args().runs
    print("| Samples a side | Measured again | Noise between runs | Runs in the baseline ", end="")
    print("| Unchanged runs that fail | 30% drop caught | 20% drop caught |\n" + "| --- " * 7 + "|")
    missed = False
    for each in TARGETS + OTHERS:
        shares = [share_failing(each, drop, runs) for drop in (0, 0.3, 0.2)]
        setting = [each.samples, "yes" if each.measure_again else "no", f"{each.drift:.0%}", each.baseline_runs]
        print("|", " | ".join([*map(str, setting), *(f"{share:.1%}" for share in shares)]), "|", flush=True)
        missed |= each in TARGETS and (shares[0] > MOST_FALSE_ALARMS or shares[1] < LEAST_CAUGHT)
    print(
        f"\nThe first two rows {'MISS' if missed else 'meet'} the targets: at most 2% fail, and 90% or more are caught."
    )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
