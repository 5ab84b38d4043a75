"""Measures the load generator against its targets, and prints the table. It exits 1 if one is missed.

Run it on a quiet machine, as root so that the sandbox can have a slurmrestd. docs/performance.md has the method.
"""

import argparse
import sys
import time

import burst_runs
import burst_scale
import burst_ways
from burst_harness import Settings, lacks

GROUPS = {
    "ways": burst_ways.ways,
    "records": burst_ways.records,
    "paced": burst_runs.paced,
    "scale": burst_scale.scale,
    "kill": burst_scale.kill,
    "lab": burst_runs.lab,
}
_VERDICTS = {True: "holds", False: "MISSED", None: "not measured"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=8, help="of each interleaved comparison (default: 8)")
    parser.add_argument("--parallel", type=int, default=32, help="submissions under way (default: 32)")
    parser.add_argument(
        "--slurm",
        action="append",
        choices=("22.05", "24.11", "26.05"),
        help="repeat it for more; only `ways` uses more than the first (default: 24.11 and 26.05)",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {', '.join(unknown)}")
    if min(arguments.rounds, arguments.parallel) < 1:
        parser.error("--rounds and --parallel must be 1 or more")
    settings = Settings(arguments.rounds, arguments.parallel, arguments.slurm or ("24.11", "26.05"))
    if reason := lacks(settings.versions[0]):
        parser.error(reason)

    began, missed = time.monotonic(), 0
    print("| | Target | Measured | |\n| --- | --- | --- | --- |", flush=True)
    for name in arguments.groups or GROUPS:
        for row in GROUPS[name](settings):
            print(f"| {row.what} | {row.target} | {row.measured} | {_VERDICTS[row.holds]} |", flush=True)
            missed += row.holds is False
    print(f"\n{missed} missed, in {time.monotonic() - began:.0f} s")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
