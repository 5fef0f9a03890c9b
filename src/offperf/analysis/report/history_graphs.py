"""Call graphs of branch histories, whose frames say what kind of branch they are, how well predicted and how slow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offperf.analysis.report.branch_kinds import kinds_of
from offperf.analysis.report.call_graph import CallGraphs, CallNode
from offperf.analysis.report.items import Items
from offperf.analysis.report.options import GraphKey, GraphOptions, GraphOrder, GraphStyle, Mode, ReportOptions
from offperf.analysis.report.table import KeyColumn, Layout, Table
from offperf.model.aggregate import Aggregate
from offperf.model.columns import F64, I32, I64, Integers, Mask, rows_by_id, starts_of, take_runs
from offperf.model.errors import UsageError
from offperf.perfdata.branch_types import EXTENDED_TYPE
from offperf.query.filters import Scope
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.branch_history import Histories

_SORT = "srcline,symbol,dso"
_SUMMED = ("predicted", "aborted", "cycles")
_COLUMNS = ("callchain_branch_predicted", "callchain_branch_abort", "callchain_branch_cycles")


class _Paths(NamedTuple):
    """The stacks of one row, frame by frame in the order in which its graph has them."""

    starts: I64
    frame: I32
    slot: I64
    """For each frame, its row of `Histories.branches`; -1 for a caller."""
    is_target: Mask
    samples: F64
    """For each stack, like the next."""
    share: F64
    """Of the samples behind its history's sums. Sort keys such as the CPU may give the others to other rows."""


class HistoryGraphs(CallGraphs):
    """A frame of its trees is a number for a frame of the profile together with its figures."""

    begins_with_row = False

    def __init__(self, plain: CallGraphs, histories: Histories, shaped: Aggregate, items: Items) -> None:
        vars(self).update(vars(plain))
        self._histories, self._shaped = histories, shaped
        self._row = np.where(plain.stacks.samples > 0, plain.tree.row_of_item, -1)[items.groups.of_row]
        self._members = dict(rows_by_id(self._row))
        self._noted: list[tuple[int, str]] = []

    def trees(self, rows: Integers, options: GraphOptions, *, rooted: bool = False) -> list[CallNode]:
        roots = super().trees(rows, options, rooted=rooted)
        outermost_first = self._outermost_first if options.order is None else options.order is GraphOrder.CALLER
        for row, root in zip(rows.tolist(), roots, strict=True):
            if root.children:
                self._add_notes(root, self._paths(self._members[row], outermost_first=outermost_first))
        return roots

    def labels(self, frames: Sequence[int]) -> list[str]:
        noted = [self._noted[frame - len(self._shaped.catalog.frames)] for frame in frames]
        return [self._labels[frame] + note for frame, note in noted]

    def in_address_order(self, siblings: list[CallNode]) -> list[CallNode]:
        known, nodes = len(self._shaped.catalog.frames), self.names.node_of_frame
        return sorted(siblings, key=lambda node: int(nodes[self._noted[node.frames[0] - known][0]]))

    def _paths(self, members: I64, *, outermost_first: bool) -> _Paths:
        rows, distinct = self._shaped.rows.take(members), self._histories.distinct
        starts, frame = self._shaped.tree.flatten(rows.stack, outermost_first=outermost_first)
        path, history = np.repeat(np.arange(rows.size), np.diff(starts)), rows.extra["history"]
        # How many addresses lie further in. An inlined frame has the address of the symbol around it.
        before = starts_of((~self._shaped.catalog.frames.inlined[frame]).view(np.uint8))
        inner = before[starts[1:]][path] - before[1:] if outermost_first else before[:-1] - before[starts][path]
        slot = np.where(inner // 2 < distinct.length[history[path]], distinct.first[history[path]] + inner // 2, -1)
        return _Paths(
            starts, frame, slot, inner % 2 == 0, rows.count.astype(np.float64), rows.count / distinct.samples[history]
        )

    def _add_notes(self, root: CallNode, paths: _Paths) -> None:
        nodes, known = self.names.node_of_frame, len(self._shaped.catalog.frames)
        pending = [(root, np.arange(len(paths.share)), 0)]
        while pending:
            node, members, depth = pending.pop()
            for index, frame in enumerate(node.frames):
                members = members[paths.starts[members] + depth < paths.starts[members + 1]]
                members = members[nodes[paths.frame[paths.starts[members] + depth]] == nodes[frame]]
                self._noted.append((frame, self._note(paths, members, paths.starts[members] + depth)))
                node.frames[index], depth = known + len(self._noted) - 1, depth + 1
            pending += [(child, members, depth) for child in node.children]

    def _note(self, paths: _Paths, members: I64, at: I64) -> str:
        is_branch = paths.slot[at] >= 0
        if not is_branch.any():
            return " (calltrace)"
        # An address can be both: the target of one branch and the source of another.
        as_target = bool(paths.is_target[at[is_branch]].mean() >= 0.5)
        chosen = is_branch & (paths.is_target[at] == as_target)
        slots, members, table = paths.slot[at[chosen]], members[chosen], vars(self._histories.branches)
        samples = paths.samples[members].sum()

        def total(name: str) -> float:
            return float(table[name][slots] @ paths.share[members])

        if as_target:
            kind = table["type"][slots]
            plain, extended = np.minimum(kind, EXTENDED_TYPE), kind - np.minimum(kind, EXTENDED_TYPE)
            found = kinds_of(plain, extended, table["source"][slots], table["target"][slots])
            words = sorted((name for name, mask in found if mask.any() and name != "COND"), key=_crossings_last)
            words += [f"predicted:{total('predicted') / samples:.1%}"] if total("mispredicted") else []
            words += [f"abort:{total('aborted') / samples:.1%}"] if total("aborted") else []
        else:
            words = [f"cycles:{cycles}"] if (cycles := int(total("cycles") / samples)) else []
            if rounds := int(total("rounds") / samples):
                words.append(f"iter:{rounds} avg_cycles:{int(total('round_cycles') / total('rounds'))}")
        return f" ({' '.join(words)})" if words else ""

    def means(self, origin: I64) -> dict[str, KeyColumn]:
        """For these rows, the columns that sum up the branches in their graphs."""
        distinct, rows = self._histories.distinct, self._shaped.rows.take(self._row >= 0)
        history = rows.extra.get("history", np.empty(0, np.int32))
        slots, starts = take_runs(np.append(distinct.first, len(self._histories.branches)), history)
        row, share = (np.repeat(own, np.diff(starts)) for own in (self._row[self._row >= 0], rows.count))
        share = share / np.repeat(distinct.samples[history], np.diff(starts))

        def total(values: Integers) -> F64:
            return np.bincount(row, values * share, len(self._rows))[origin].astype(np.float64)

        count = np.maximum(total(np.repeat(distinct.samples[history], np.diff(starts))), 1)
        predicted, aborted, cycles = (total(vars(self._histories.branches)[n][slots]) for n in _SUMMED)
        figures = (
            ("Predicted", "{:.1f}%", 100 * predicted / count),
            ("Abort", "{:.0f}", aborted),
            ("Cycles", "{:.0f}", cycles // count),
        )
        same = np.zeros(len(origin), np.int64)
        return {
            name: KeyColumn(name, header, values.tolist(), list(map(form.format, values.tolist())), same, same)
            for name, (header, form, values) in zip(_COLUMNS, figures, strict=True)
        }


def _crossings_last(name: str) -> bool:
    return name.startswith("CROSS")


class BranchHistory:
    """Turns a report of `profile` with `options` into one of branch histories."""

    def __init__(self, profile: ResolvedProfile, options: ReportOptions) -> None:
        transforms = options.query.transforms._replace(focus=(), without=(), short_names=False)
        if any(transforms) or options.hide_unresolved or options.ignore_callees is not None:
            remedy = "Leave out what hides or moves frames; --focus and --without can stay."
            raise UsageError("a branch history needs all its frames", remedy=remedy)
        if options.mode not in (None, Mode.SAMPLES) or options.graph.style is GraphStyle.NONE:
            raise UsageError(
                "a branch history is a call graph of samples", remedy="Leave out -b, --mem-mode and -g none."
            )
        self._histories = Histories(profile, Scope(profile, options.query.filters).narrowed)
        self._has_means = options.sort is None and options.fields is None and not options.hierarchy
        self.profile = self._histories.as_profile()
        self.options = options._replace(
            mode=Mode.SAMPLES,
            children=False,
            graph=options.graph._replace(key=GraphKey.ADDRESS),
            sort=f"{_SORT},ipc_null" if self._has_means else options.sort,
            default_sort=_SORT,
        )

    def table(self, plain: Table, shaped: Aggregate, items: Items) -> Table:
        assert plain.graphs
        graphs = HistoryGraphs(plain.graphs, self._histories, shaped, items)
        return plain._replace(graphs=graphs, keys=plain.keys | (graphs.means(plain.origin) if self._has_means else {}))

    def layout(self, plain: Layout) -> Layout:
        at = plain.shown.index("ipc_null") if self._has_means else 0
        return plain._replace(shown=[*plain.shown[:at], *(_COLUMNS if self._has_means else ()), *plain.shown[at:]])
