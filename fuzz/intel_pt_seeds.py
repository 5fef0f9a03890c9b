"""First inputs for the Intel PT targets, from the tests' writer of packets."""

import random
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from offperf.perfdata.attr import SampleField
from offperf.perfdata.records import RecordType

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from support import builder, intel_pt, x86_code  # type: ignore[import-not-found]

_MARKER = b"|PART|"
_BASES = (0x400000, 0xFFFFFFFF81000000)
"""As in targets/intel_pt.cpp."""
_RARE_PACKETS = (
    "9921 1d 9922 02b20102030405060708 02c22000000001000000 02228021 02e2 02a22301000000 0243010000000000"
    "026381 0cffffffff 02b3 025300bc0a000000000000 0213810e d9c0000101 02c80000000000 02c3880000000000000000 0283 02f3"
)


def _run(seed: int) -> tuple[Any, bytes, int]:
    rng = random.Random(seed)
    config = (intel_pt.TSC | intel_pt.MTC | intel_pt.CYC, intel_pt.TSC | intel_pt.MTC, intel_pt.NO_COMPRESSION)[
        seed % 3
    ]
    code = x86_code.random_program(rng, _BASES[seed % 2], 3, 3)
    cpu = intel_pt.Cpu(code, config=config, psb_every=90, long_tnt=seed > 3, defers=seed % 3 == 2)
    packets = intel_pt.random_run(rng, code, cpu, 500).finish()
    return code, packets + bytes.fromhex(_RARE_PACKETS) * (seed % 2), config


def packet_seeds(_: Path) -> Iterator[bytes]:
    for seed in range(6):
        code, packets, config = _run(seed)
        switches = (0b111, 0b101, 0b10000)[seed % 3] | (seed % 2) * 0x1260 | 0x5440800
        clock = (0, 1, intel_pt.MTC_SHIFT << 8, intel_pt.TICKS_PER_CRYSTAL | 1 << 32, intel_pt.RATIO)
        settings = struct.pack("<8Q", switches, *clock, 0xFFFF | 1 << 32, 7 + config % 5)
        yield _MARKER.join([settings, code.bytes, b"\x48\x20\x91", packets, packets[:99]])


def recording_seeds(programs: Path) -> Iterator[bytes]:
    for seed in range(6):
        code, packets, config = _run(seed)
        forms = {"per_cpu": seed > 2, "kernel": seed % 2 == 1, "snapshot": seed == 2}
        sampled = builder.EventSpec(fields=builder.BASIC | SampleField.AUX)
        rec = intel_pt.TraceRecording(programs, config | intel_pt.POWER, others=[sampled], **forms)
        rec.mmap(code.base, 0x1000, "/app")
        rec.switch(0, intel_pt.START_NS + 99, (0, 0), (7, 7))
        rec.poke(code.base, b"\x90", b"\xcc", intel_pt.START_NS + 5)
        rec.side(RecordType.AUX, rec.words([0, 150, 1]), intel_pt.START_NS + 300)
        rec.sample(code.base, intel_pt.START_NS + 400, event=1, aux=packets[:80])
        yield rec.trace(packets, piece_size=150).pipe_bytes()
