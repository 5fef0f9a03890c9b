"""Writes an Intel PT recording of a random program, since few machines can record one.

The arguments are the program's size in functions, the share of conditional branches that go their usual way, the
length of the run in millions of instructions, and the recording's path.
"""

import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from support.intel_pt import Cpu, TraceRecording, random_run  # type: ignore[import-not-found]
from support.x86_code import random_program  # type: ignore[import-not-found]


def main(functions: int, predictability: float, millions: int, output: Path) -> None:
    rng = random.Random(1)
    code = random_program(rng, 0x555500001000, functions)
    recording = TraceRecording(Path("/")).load(code, str(output.with_suffix(".elf").resolve()))
    cpu = Cpu(code, psb_every=16 << 10)
    for _ in range(millions):
        random_run(rng, code, cpu, 1_000_000, predictability)
        cpu.instructions, cpu.times, cpu.branches = [], [], []
    recording.trace(cpu.finish()).write(output.parent, output.name)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
