"""How often `diff --fail-above 0` fails on real runs of a program that is unchanged, or slower by a known amount.

Run it as `python -m benchmarks.gate_rates`. It prints the table of docs/diff.md.
"""

import argparse
import os
import random
import statistics
from pathlib import Path

import offperf
from benchmarks.workspace import Workspace

BASELINE = "baseline"
PERCENTS = (2, 5, 10, 20)
BUILDS = {
    BASELINE: (0, 0),
    "Nothing": (0, 0),
    **{f"{percent}%, spread over ten functions": (percent, 0) for percent in PERCENTS},
    **{f"{percent}%, in one function": (0, percent) for percent in PERCENTS[:-1]},
}
RUNS_A_SIDE = (1, 3, 5, 10)
RECORD = ("record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "10000")


def recorded(space: Workspace, rounds: int) -> dict[str, list[Path]]:
    """Each round runs every build once, in an order of its own, so that drift hits all alike."""
    program, shuffled = space.compile("stages.c"), random.Random(1)
    paths = {name: [space.folder / f"{at}-{run}.data" for run in range(rounds)] for at, name in enumerate(BUILDS)}
    for run in range(rounds):
        for name in shuffled.sample(list(BUILDS), len(BUILDS)):
            if not paths[name][run].exists():
                space.run([space.perf, *RECORD, "-o", "part", program, *map(str, BUILDS[name])])
                (space.folder / "part").rename(paths[name][run])
    return paths


def failures(base: list[Path], new: list[Path], runs: int) -> str:
    """No recording is in two of the comparisons."""
    starts = range(0, len(base) - runs + 1, runs)
    failed = sum(offperf.diff(base[at : at + runs], new[at : at + runs]).fails(0) for at in starts)
    return f"{failed} of {len(starts)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=120)
    parser.add_argument("--perf", default="perf")
    parser.add_argument("--work", type=Path, default=Path(__file__).with_name("work") / "gate")
    args = parser.parse_args()
    paths = recorded(Workspace(args.work, args.perf, "python3"), args.rounds)
    base = paths.pop(BASELINE)
    totals = [int(offperf.open(path).samples.period.sum()) for path in base]
    mean, load = statistics.mean(totals), os.getloadavg()[2]
    spread = statistics.stdev(totals) / mean
    print(f"A run takes {mean / 1e6:.0f} ms and varies by {spread:.1%}; the load is {load:.1f}.\n")
    print(f"| Added | {' | '.join(f'{runs} a side' for runs in RUNS_A_SIDE)} |\n|{' --- |' * (len(RUNS_A_SIDE) + 1)}")
    for name, new in paths.items():
        print(f"| {name} | {' | '.join(failures(base, new, runs) for runs in RUNS_A_SIDE)} |", flush=True)


if __name__ == "__main__":
    main()
