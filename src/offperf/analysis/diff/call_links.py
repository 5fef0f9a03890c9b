"""Which functions call which, or are inlined in which, on either side of a comparison."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from offperf.analysis.annotate.names import own_name
from offperf.analysis.annotate.source_view import SourceViews
from offperf.analysis.diff.sampled import Sampled
from offperf.analysis.function_names import whole_function
from offperf.model.columns import I32, group_rows


class CallLinks:
    """Functions go by their whole names. Stacks, debug information and machine code each tell a part."""

    def __init__(self) -> None:
        self.callers: defaultdict[str, set[str]] = defaultdict(set)
        self.callees: defaultdict[str, set[str]] = defaultdict(set)
        self._inlined_in: defaultdict[str, set[str]] = defaultdict(set)

    def add_samples(self, views: SourceViews) -> None:
        frames, tree, functions = views.shaped.catalog.frames, views.shaped.tree, views.profile.symbols.functions

        def named(outer: I32, inner: I32) -> Iterator[tuple[str, str]]:
            rows = group_rows(outer, inner).first_row
            for first, second in zip(outer[rows].tolist(), inner[rows].tolist(), strict=True):
                if first >= 0 and second >= 0:
                    yield whole_function(functions[first].name), whole_function(functions[second].name)

        called = np.flatnonzero(tree.parent >= 0)
        for column in (frames.symbol, frames.function):
            self._add_calls(named(column[tree.frame[tree.parent[called]]], column[tree.frame[called]]))
        for host, inlined in named(frames.symbol[frames.inlined], frames.function[frames.inlined]):
            self._inlined_in[host].add(own_name(inlined))

    def add_code(self, side: Sampled, names: set[str]) -> None:
        for function in (function for function in side.samples if function.name in names):
            self._add_calls((function.name, callee) for callee in side.compiled(function).callees)

    def is_inlined(self, function: str, host: str) -> bool:
        """Debug information may give an inlined function no more than its own word for a name."""
        return own_name(function) in self._inlined_in.get(host, ())

    def _add_calls(self, calls: Iterable[tuple[str, str]]) -> None:
        for caller, callee in calls:
            if caller != callee:
                self.callers[callee].add(caller)
                self.callees[caller].add(callee)
