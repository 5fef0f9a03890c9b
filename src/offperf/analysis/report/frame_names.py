"""Which frames are one node in a call graph, and what each is called."""

import numpy as np

from offperf.analysis.report.call_graph import CallGraphs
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

_FIRST_CONTEXT_MARKER = 2**64 - 4095


class PlaceNames:
    """The names of frames that are places in a profile."""

    def __init__(self, places: Places) -> None:
        self.places = places
        self.function_of_frame = places.function
        self.node_of_frame = _frame_nodes(places)
        self.end_markers = set(np.flatnonzero(places.runtime_addr >= _FIRST_CONTEXT_MARKER).tolist())

    def labels(self, frames: list[int]) -> list[str]:
        return _frame_labels(self.places.take(np.array(frames, np.int64)))


def frame_places(graphs: CallGraphs) -> Places:
    """For the graphs of one recording. Merged ones have only names."""
    assert isinstance(graphs.names, PlaceNames)
    return graphs.names.places


def _load_order(frames: Places) -> I32:
    """perf orders binaries by where it allocated them: mostly as in the build-id table, and then as mapped."""
    profile = frames.profile
    listed = {entry.path: rank for rank, entry in enumerate(profile.recording.features.build_ids)}
    first: dict[str, int] = {}

    def rank(binary: int) -> int:
        path = profile.binaries[binary].path if binary >= 0 else None
        return -1 if path is None else first.setdefault(path, listed.get(path, len(listed) + binary))

    return ranks_by(frames.binary, rank)


def _frame_nodes(frames: Places) -> I32:
    """Equal for frames that are one node in a call graph. Equally heavy branches go from high addresses to low."""
    key = frames.options.graph.key
    address = np.where((frames.function < 0) | (key is GraphKey.ADDRESS), frames.runtime_addr, np.uint64(0))
    columns: list[Integers] = [_load_order(frames), address, function_ranks(frames)]
    if key is GraphKey.SRCLINE:
        lines = ranks_of(source_lines(frames))
        columns = [lines, *(np.where(frames.file < 0, column, column.dtype.type(0)) for column in columns)]
    return dense_ranks([~column for column in columns], frames.size).astype(np.int32)


def _frame_labels(frames: Places) -> list[str]:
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
