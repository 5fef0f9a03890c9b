"""The call stacks of a profile, and real recordings to get them from."""

import subprocess

from offperf.model.diagnostics import StackEnd
from support.programs import require, unavailable


def stacks_of(profile):
    """For each sample, its function names from the innermost, and why they end."""
    samples = [
        pair
        for batch in profile.batches(stacks=True)
        for pair in zip(batch.stack, batch.extra["stack_end"], strict=True)
    ]
    stacks, symbols = profile.stacks, profile.symbols
    names = [symbols.functions[f].name if f >= 0 else None for f in symbols.function_of(stacks.frame).tolist()]
    found = []
    for node, end in samples:
        frames = []
        while node >= 0:
            frames.append(names[node])
            node = stacks.parent[node]
        found.append((frames, StackEnd(end)))
    return found


def perf_record(directory, program, *options):
    """Samples the program's user time. perf's build-id cache goes to `directory`/.debug."""
    output = directory / "perf.data"
    command = [require("perf"), "--buildid-dir", directory / ".debug", "record", "-e", "cpu-clock:u", "-F", "2000"]
    done = subprocess.run([*command, *options, "-o", output, program], capture_output=True, text=True, check=False)
    if done.returncode:
        unavailable(f"perf cannot record here: {done.stderr.strip()[:200]}")
    return output
