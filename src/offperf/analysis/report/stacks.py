"""The distinct stacks of a report, after the options that cut them."""

import re
from typing import NamedTuple

import numpy as np

from offperf.analysis.call_stacks import DEFAULT_MAX_STACK, StackOptions, call_stacks
from offperf.analysis.report.observations import Observations
from offperf.analysis.report.options import DEFAULT_PARENT, GraphKey
from offperf.analysis.report.places import Places
from offperf.model.columns import I32, I64, NO_ID, Mask, group_rows, starts_of
from offperf.model.errors import UsageError
from offperf.model.tables import AddressKind

_UNLIMITED = 1 << 31
_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "lower": "a-z",
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


class ReportStacks(NamedTuple):
    """The i-th stack is `frame_ids[starts[i]:starts[i + 1]]`, innermost first."""

    starts: I64
    frame_ids: I32
    frames: Places

    @classmethod
    def none(cls, observations: Observations) -> "ReportStacks":
        nothing = np.empty(0, np.int32)
        return cls(np.zeros(1, np.int64), nothing, Places.at(observations.profile, observations.options, nothing))

    def stack_of_position(self) -> I64:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def keeping(self, positions: Mask) -> "ReportStacks":
        return self._replace(
            starts=starts_of(positions.view(np.uint8))[self.starts], frame_ids=self.frame_ids[positions]
        )

    def find(self, frames: Mask, *, outermost: bool) -> I64:
        """The position of each stack's innermost or outermost such frame; -1 if it has none."""
        positions = np.concatenate([[NO_ID], np.flatnonzero(frames[self.frame_ids]), [len(self.frame_ids)]])
        begin, end = self.starts[:-1], self.starts[1:]
        nearest = positions[np.searchsorted(positions, end) - 1 if outermost else np.searchsorted(positions, begin)]
        return np.where((begin <= nearest) & (nearest < end), nearest, NO_ID)


def attach_stacks(
    observations: Observations, *, lines: bool, innermost: bool, parents: bool
) -> tuple[Observations, ReportStacks]:
    """`innermost` keeps each frame's symbol apart from the function inlined there."""
    profile, options = observations.profile, observations.options
    stack_ids = observations.of(profile.stacks.of_sample)
    distinct = group_rows(stack_ids)
    limit = DEFAULT_MAX_STACK if options.max_stack is None else options.max_stack
    starts, frame_ids, table = call_stacks(
        profile,
        stack_ids[distinct.first_row],
        StackOptions(
            _UNLIMITED if options.outermost_first else limit,
            inline=True if innermost else options.inline,
            lines=lines or options.graph.key is not GraphKey.FUNCTION,
        ),
    )
    cpu_mode, is_frame = profile.locations.cpu_mode[table.location], np.ones(len(table.location), bool)
    frames = Places(
        profile, options, table.location, table.function, table.function, table.file, table.line, cpu_mode, is_frame
    )
    stacks = ReportStacks(starts, frame_ids, frames)
    observations = observations._replace(stack=distinct.of_row)
    if options.outermost_first and np.diff(starts).max(initial=0) > limit:
        stacks = _cut_from_outside(stacks, ~table.inlined, limit)
    if options.hide_unresolved:
        stacks = stacks.keeping((frames.function >= 0)[stacks.frame_ids])
    if parents:
        pattern = DEFAULT_PARENT if options.parent is None else options.parent
        found = stacks.find(_matching(frames, "--parent", pattern), outermost=options.outermost_first)
        parent = np.append(frames.function, np.int32(NO_ID))[np.append(stacks.frame_ids, NO_ID)[found]]
        observations = observations._replace(parent=parent[observations.stack])
    if options.ignore_callees is not None:
        observations, stacks = _without_callees(observations, stacks, options.ignore_callees)
    return observations, stacks


def _cut_from_outside(stacks: ReportStacks, is_symbol: Mask, limit: int) -> ReportStacks:
    """In caller order perf reads a recorded chain from its outer end, and so keeps the outermost frames
    (thread__resolve_callchain_sample). It can only unwind from the inner end.
    """
    frames, stack = stacks.frames, stacks.stack_of_position()
    unwound = (frames.profile.locations.kind[frames.location] == AddressKind.UNWOUND)[stacks.frame_ids]
    counted = is_symbol[stacks.frame_ids]
    unwound_before, recorded_before = starts_of(counted & unwound), starts_of(counted & ~unwound)
    inside = unwound_before[:-1] - unwound_before[stacks.starts[stack]]
    outside = recorded_before[stacks.starts[stack + 1]] - recorded_before[:-1]
    return stacks.keeping(np.where(unwound, inside < limit, outside <= limit))


def _without_callees(
    observations: Observations, stacks: ReportStacks, pattern: str
) -> tuple[Observations, ReportStacks]:
    """The outermost matching function takes the place of all that it calls."""
    found = stacks.find(_matching(stacks.frames, "--ignore-callees", pattern), outermost=True)
    position = found[observations.stack]
    location = observations.location.copy()
    location[position >= 0] = stacks.frames.location[stacks.frame_ids[position[position >= 0]]]
    kept = np.arange(len(stacks.frame_ids)) >= found[stacks.stack_of_position()]
    return observations._replace(location=location), stacks.keeping(kept)


def _matching(frames: Places, option: str, pattern: str) -> Mask:
    try:
        search = re.compile(re.sub(r"\[:(\w+):\]", lambda name: _POSIX_CLASSES.get(name[1], name[0]), pattern)).search
    except re.error as error:
        raise UsageError(
            f"'{pattern}' is no regular expression for {option}: {error}",
            remedy="Put a \\ before a literal ( [ * or +.",
        ) from None
    return frames.named(lambda name: search(name) is not None)
