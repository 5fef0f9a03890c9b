"""Which frames are one node in a call graph, and what each is called."""

import numpy as np

from offperf.analysis.report.keys.code import (
    INLINED,
    UNKNOWN_LINE,
    function_names,
    function_ranks,
    inlined_flags,
    source_lines,
)
from offperf.analysis.report.keys.key import dense_ranks, ranks_by, ranks_of
from offperf.analysis.report.options import GraphKey
from offperf.analysis.report.places import Places
from offperf.model.columns import I32, Integers
from offperf.perfdata.units import c_hex


def _load_order(frames: Places) -> I32:
    """perf orders binaries by where it allocated them: mostly as in the build-id table, and then as mapped."""
    profile = frames.profile
    listed = {entry.path: rank for rank, entry in enumerate(profile.recording.features.build_ids)}
    first: dict[str, int] = {}

    def rank(binary: int) -> int:
        path = profile.binaries[binary].path if binary >= 0 else None
        return -1 if path is None else first.setdefault(path, listed.get(path, len(listed) + binary))

    return ranks_by(frames.binary, rank)


def frame_nodes(frames: Places) -> I32:
    """Equal for frames that are one node in a call graph. Equally heavy branches go from high addresses to low."""
    key = frames.options.graph.key
    address = np.where((frames.function < 0) | (key is GraphKey.ADDRESS), frames.runtime_addr, np.uint64(0))
    columns: list[Integers] = [_load_order(frames), address, function_ranks(frames)]
    if key is GraphKey.SRCLINE:
        lines = ranks_of(source_lines(frames))
        columns = [lines, *(np.where(frames.file < 0, column, column.dtype.type(0)) for column in columns)]
    return dense_ranks([~column for column in columns], frames.size).astype(np.int32)


def frame_labels(frames: Places) -> list[str]:
    key = frames.options.graph.key
    positions = [""] * frames.size
    if key is GraphKey.SRCLINE:
        positions = [f" {line or UNKNOWN_LINE}" for line in source_lines(frames)]
    elif key is GraphKey.ADDRESS:
        offsets = frames.symbol_offset.tolist()
        positions = [f" {line or f'+{at}'}" for line, at in zip(source_lines(frames), offsets, strict=True)]
    return [
        c_hex(address) if name is None else name + position + INLINED * inlined
        for name, position, inlined, address in zip(
            function_names(frames), positions, inlined_flags(frames), frames.runtime_addr.tolist(), strict=True
        )
    ]
