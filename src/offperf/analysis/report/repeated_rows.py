"""Rows that perf prints more than once.

perf finds a sample's row in a search tree, and a few of its comparisons are no ordering: `symbol` without `dso` when
some addresses are unresolved (sort__sym_cmp), and the flags of branches (sort__mispredict_cmp). A lookup can then
miss the row and add another. The command line replays those lookups, so that its text is perf's.
"""

from collections.abc import Sequence

import numpy as np

from offperf import _native
from offperf.analysis.report.call_graph import ChainItems
from offperf.analysis.report.items import Items
from offperf.analysis.report.keys import code
from offperf.analysis.report.keys.key import SortKey, dense_ranks
from offperf.analysis.report.observations import Observations
from offperf.model.columns import I64, U8, Groups, group_rows, take_runs

_BRANCH_FLAGS = {"mispredict", "in_tx", "abort"}


def can_repeat(items: Items, keys: Sequence[SortKey]) -> bool:
    """With filters, lines or inlined frames our rows are not perf's to begin with, and they stay whole."""
    names, places, chains = {key.name for key in keys}, items.places, items.chains
    unordered = names & _BRANCH_FLAGS or ("symbol" in names and "dso" not in names and (places.function < 0).any())
    return bool(
        unordered
        and not any(key.needs_lines for key in keys)
        and min(chains.own_key.min(initial=0), chains.key_of_frame.min(initial=0)) >= 0
        and np.array_equal(places.function, places.with_symbols().function)
    )


def as_perf_finds_them(found: Observations, items: Items, keys: Sequence[SortKey]) -> Items:
    """The same items, divided wherever their samples went to different copies of a row."""
    chains, places, first_frame = items.chains, items.places, items.first_frame_place
    key_of_place = np.append(np.zeros(first_frame, np.int32), chains.key_of_frame)
    key_of_place[items.own_place] = chains.own_key
    by_dso = any(key.name == "dso" for key in keys)
    alike = group_rows(key_of_place, places.binary)
    stand_in = alike.first_row.astype(np.int32)[alike.of_row]
    of_sample, item, own_row, frame_rows = _native.search_rows(
        chains._replace(own_key=stand_in[items.own_place], key_of_frame=stand_in[first_frame:]),
        found.options.outermost_first,
        items.groups.of_row,
        key_of_place,
        [_comparison(key, items, by_dso=by_dso) for key in keys],
        any(key.name == "comm" for key in keys),
    )
    groups = Groups(of_sample, group_rows(of_sample).first_row)
    stack, starts, frame_ids, key_of_frame = chains.stack[item], chains.starts, chains.frames, chains.key_of_frame
    frames = items.frames
    if len(frame_rows):
        positions, starts = take_runs(starts, stack)
        copies = group_rows(frame_ids[positions], frame_rows)
        original = frame_ids[positions[copies.first_row]]
        stack, frame_ids = np.arange(len(item), dtype=np.int32), copies.of_row
        key_of_frame, frames = frame_rows[copies.first_row], frames.take(original)
        places = places.take(np.append(np.arange(first_frame), first_frame + original))
    period, samples = groups.sum(found.period), groups.row_counts().astype(np.uint64)
    chains = ChainItems(starts, frame_ids, key_of_frame, stack, np.zeros_like(item), own_row, period, samples)
    return Items(groups, found.take(groups.first_row), chains, frames, places, items.own_place[item])


def _comparison(key: SortKey, items: Items, *, by_dso: bool) -> tuple[bool, bool, I64, U8, I64]:
    """The fields of `Comparison` in native/calltree/perf_order.hpp."""
    places, no_flags, no_addresses = items.places, np.empty(0, np.uint8), np.empty(0, np.int64)
    if key.name == "symbol" and not by_dso:
        ranks = dense_ranks([*code.dso_ids(places), code.function_ranks(places)], places.size)
        return True, False, ranks, (places.function < 0).view(np.uint8), places.shown_addr.view(np.int64)
    if columns := key.of_places(places):
        return True, False, dense_ranks(columns, places.size), no_flags, no_addresses
    ranks = dense_ranks(key.of_samples(items.first), items.first.size)
    return False, key.name in _BRANCH_FLAGS, ranks, no_flags, no_addresses
