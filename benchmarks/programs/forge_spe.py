"""Writes a recording with an Arm SPE trace of 16 CPUs, which few machines can record. Arguments: RECORDS FILE."""

import random
import sys
from pathlib import Path

import numpy as np

from offperf.perfdata.features import Feature

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support import aux_trace, spe  # type: ignore[import-not-found]

CPUS = 16
PIECE_RECORDS = 16384
RECORD_BYTES = 64
_HIT = spe.RETIRED | spe.L1_ACCESS | spe.TLB_ACCESS
_KINDS = [(spe.OTHER, spe.RETIRED), (spe.BRANCH, spe.RETIRED), (spe.LOAD, _HIT), (spe.STORE, _HIT)]
_SOURCES = [0] * 30 + [8, 9, 14]


def _record(chance: random.Random) -> bytes:
    """Its timestamp is its last word."""
    kind, events = chance.choice(_KINDS)
    operation = spe.Op(0x1000 + 4 * chance.randrange(3000), 0, kind, events, chance.randrange(5, 30), tid=7)
    if events == _HIT:
        operation = operation._replace(address=0x80000 + 8 * chance.randrange(9000), source=chance.choice(_SOURCES))
    return bytes(b"".join(operation.packets()).ljust(RECORD_BYTES - len(operation.end()), b"\0") + operation.end())


def main() -> None:
    chance, recording = random.Random(1), spe.spe_recording(attr_size=128)
    # Without an index of the pieces, perf finds them among the records.
    del recording.features[Feature.AUXTRACE]
    recording.features[Feature.NRCPUS] = recording.pack("II", CPUS, CPUS)
    recording.features[Feature.NUMA_TOPOLOGY] = recording.pack("IIQQ", 1, 0, 1, 1) + recording.string(f"0-{CPUS - 1}")
    piece = (
        np.frombuffer(b"".join(_record(chance) for _ in range(PIECE_RECORDS)), "<u8").reshape(PIECE_RECORDS, -1).copy()
    )
    for turn in range(int(sys.argv[1]) // PIECE_RECORDS // CPUS):
        for cpu in range(CPUS):
            piece[:, -1] = 1000 + (turn * PIECE_RECORDS + np.arange(PIECE_RECORDS)) * CPUS + cpu
            aux_trace.add_piece(recording, piece.tobytes(), offset=turn * piece.nbytes, index=cpu, cpu=cpu)
        recording.end_round()
    Path(sys.argv[2]).write_bytes(recording.file_bytes())


main()
