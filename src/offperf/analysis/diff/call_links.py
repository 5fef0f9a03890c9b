"""Which functions call which, or are inlined in which, on either side of a comparison."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from offperf.analysis.annotate.names import own_name
from offperf.analysis.diff.function_lines import Run
from offperf.analysis.diff.sampled import Sampled
from offperf.analysis.function_names import whole_function
from offperf.model.columns import I32, group_rows


class CallLinks:
    """Gathers the links from stacks, debug information and machine code. Clones and parts go by one name."""

    def __init__(self) -> None:
        self.callers: defaultdict[str, set[str]] = defaultdict(set)
        self.callees: defaultdict[str, set[str]] = defaultdict(set)
        self._inlined_growth: defaultdict[tuple[str, str], float] = defaultdict(float)

    def add_samples(self, run: Run, weight: float) -> None:
        """`weight` is the run's part in the change of a mean, and so negative for the baseline."""
        views, rows = run.views, run.views.shaped.rows
        frames, tree, functions = views.shaped.catalog.frames, views.shaped.tree, views.profile.symbols.functions

        def named(outer: I32, inner: I32) -> Iterator[tuple[str, str]]:
            rows = group_rows(outer, inner).first_row
            for first, second in zip(outer[rows].tolist(), inner[rows].tolist(), strict=True):
                if first >= 0 and second >= 0:
                    yield whole_function(functions[first].name), whole_function(functions[second].name)

        called = np.flatnonzero(tree.parent >= 0)
        for column in (frames.symbol, frames.function):
            self._add_calls(named(column[tree.frame[tree.parent[called]]], column[tree.frame[called]]))

        period = np.where(rows.event == run.event, rows.period * weight, 0)
        at_location = np.bincount(frames.location[views.shaped.own_frame], period, len(views.profile.locations))
        copies = np.flatnonzero(frames.inlined & (frames.symbol >= 0) & (frames.function >= 0))
        copies = copies[group_rows(frames.location[copies], frames.function[copies]).first_row]
        pairs = group_rows(frames.symbol[copies], frames.function[copies])
        costs = np.bincount(pairs.of_row, at_location[frames.location[copies]], pairs.size)
        for frame, cost in zip(copies[pairs.first_row].tolist(), costs.tolist(), strict=True):
            host, inlined = (whole_function(functions[ids[frame]].name) for ids in (frames.symbol, frames.function))
            self._inlined_growth[own_name(inlined), host] += cost

    def add_code(self, side: Sampled, names: set[str]) -> None:
        for function in (function for function in side.samples if function.name in names):
            self._add_calls((function.name, callee) for callee in side.compiled(function).callees)

    def is_inlined(self, function: str, host: str) -> bool:
        """Debug information may give an inlined function no more than its own word for a name."""
        return (own_name(function), host) in self._inlined_growth

    def inlined_growth(self, function: str, host: str) -> float:
        """By how much the period of a function's copies in a host grew."""
        return self._inlined_growth.get((own_name(function), host), 0)

    def _add_calls(self, calls: Iterable[tuple[str, str]]) -> None:
        for caller, callee in calls:
            if caller != callee:
                self.callers[callee].add(caller)
                self.callees[caller].add(callee)
