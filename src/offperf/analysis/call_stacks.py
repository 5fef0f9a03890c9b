"""Stacks as views show them: cut to a depth, with inlined functions as frames of their own."""

from typing import NamedTuple

import numpy as np

from offperf import _native
from offperf.model.columns import I32, I64, U8, Mask, distinct_ids, starts_of, take_runs
from offperf.model.tables import AddressKind
from offperf.resolve.profile import ResolvedProfile

DEFAULT_MAX_STACK = 127


class StackOptions(NamedTuple):
    max_stack: int = DEFAULT_MAX_STACK
    """As in perf, it counts recorded and DWARF-unwound frames apart, and inlined frames not at all."""
    inline: bool | None = None
    """None expands DWARF-unwound frames only, as perf does by default."""
    lines: bool = False


class FrameTable(NamedTuple):
    """The frames of location L are `starts[L]:starts[L + 1]`, innermost first; none when L was not asked for."""

    starts: I64
    location: I32
    function: I32
    inlined: Mask
    file: I32
    line: I32


class CallStacks(NamedTuple):
    """The i-th stack is `frame_ids[starts[i]:starts[i + 1]]`, innermost first."""

    starts: I64
    frame_ids: I32
    frames: FrameTable


def expand_locations(profile: ResolvedProfile, locations: I32, options: StackOptions) -> FrameTable:
    """`locations` may repeat."""
    used = distinct_ids(locations, len(profile.locations))
    unwound = profile.locations.kind[used] == AddressKind.UNWOUND
    expanded = unwound if options.inline is None else np.full(len(used), options.inline)
    parts = [
        profile.symbols.frames_of(used[expanded], inline=True, lines=options.lines),
        profile.symbols.frames_of(used[~expanded], inline=False, lines=options.lines),
    ]
    counts = np.concatenate([np.diff(part.starts) for part in parts])
    run_of_location = np.argsort(np.concatenate([used[expanded], used[~expanded]]))
    order, starts = take_runs(starts_of(counts), run_of_location)
    inlined = np.ones(len(order), bool)
    inlined[starts[1:] - 1] = False
    count_of_location = np.zeros(len(profile.locations), np.int64)
    count_of_location[used] = np.diff(starts)
    return FrameTable(
        starts=starts_of(count_of_location),
        location=np.repeat(used, np.diff(starts)),
        function=np.concatenate([part.function for part in parts])[order],
        inlined=inlined,
        file=np.concatenate([part.file for part in parts])[order],
        line=np.concatenate([part.line for part in parts])[order],
    )


def depth_counters(profile: ResolvedProfile) -> U8:
    """For each location, which of the two depth limits it counts towards."""
    return np.asarray(profile.locations.kind == AddressKind.UNWOUND, np.uint8)


def stack_locations(profile: ResolvedProfile, stack_ids: I32, max_stack: int) -> tuple[I64, I32]:
    """The starts and the locations of each stack, innermost first. Stack -1 is empty."""
    return _walk(profile, stack_ids, max_stack, None)


def locations_in_stacks(profile: ResolvedProfile, stack_ids: I32) -> I32:
    """The location of every node that these stacks pass through; they may repeat."""
    stacks = profile.stacks
    return stacks.location[_native.nodes_above(np.ascontiguousarray(stack_ids), stacks.parent)]


def call_stacks(profile: ResolvedProfile, stack_ids: I32, options: StackOptions) -> CallStacks:
    """Pass each stack once (see `group_rows`). Stack -1, that of a sample with no chain, is empty."""
    frames = expand_locations(profile, locations_in_stacks(profile, stack_ids), options)
    return CallStacks(*_walk(profile, stack_ids, options.max_stack, frames.starts), frames)


def _walk(profile: ResolvedProfile, stack_ids: I32, max_stack: int, frame_starts: I64 | None) -> tuple[I64, I32]:
    stacks = profile.stacks
    starts = np.arange(len(profile.locations) + 1) if frame_starts is None else frame_starts
    leaves, budget = np.ascontiguousarray(stack_ids), min(max_stack, 1 << 31)
    return _native.walk_stacks(leaves, stacks.parent, stacks.location, depth_counters(profile), budget, starts)
