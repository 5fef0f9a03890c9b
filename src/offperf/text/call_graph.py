"""A row's call graph in each of perf's four styles."""

from collections.abc import Callable, Sequence
from functools import cache

from offperf.analysis.report.call_graph import CallGraphs, CallNode
from offperf.analysis.report.options import GraphOptions, GraphStyle, GraphValue
from offperf.model.escaping import table_cell

_MARGIN = " " * 12
_GAP = " " * 10


class GraphWriter:
    """Draws graphs as shares of `total`. `skip_first` omits a lone root's first frame, which repeats the row."""

    def __init__(
        self,
        graphs: CallGraphs,
        options: GraphOptions,
        total: int,
        *,
        skip_first: bool,
        separator: str | None,
        paint: Callable[[str, float], str],
    ) -> None:
        self._graphs = graphs
        self._options = options
        self._total = total
        self._skip_first = skip_first
        self._separator = separator or ";"
        self._paint = paint
        self._label = cache(lambda frame: table_cell(graphs.labels([frame])[0], separator))
        self._limit = options.print_limit or None
        self._markers = graphs.names.end_markers  # perf omits them from whole chains.

    def text(self, root: CallNode, row_period: int) -> str:
        if not root.children:
            return ""
        if self._options.style in (GraphStyle.FLAT, GraphStyle.FOLDED):
            return self._chains(root)
        return self._tree(root, row_period)

    def _labels(self, frames: Sequence[int]) -> list[str]:
        return list(map(self._label, frames))

    def _value(self, period: int, samples: int, total: int) -> str:
        if self._options.value is GraphValue.PERCENT:
            percent = period * 100.0 / total if total else 0.0
            return self._paint(f"{percent:.2f}%", percent)
        return str(period if self._options.value is GraphValue.PERIOD else samples)

    def _tree(self, root: CallNode, row_period: int) -> str:
        lines: list[str] = []
        margin = _MARGIN
        if len(root.children) == 1 and root.children[0].period == row_period:
            root = root.children[0]
            if labels := self._labels(root.frames)[self._skip_first :][: self._limit]:
                lines += [f"{margin}|", f"{margin}---{labels[0]}"]
                margin += "   "
                lines += [margin + label for label in labels[1:]]
        fractal = self._options.style is GraphStyle.FRACTAL
        # Lines, and nodes whose branches are still to be drawn. Stacks may be deeper than Python's own.
        pending: list[str | tuple[CallNode, str, int]] = [(root, margin, row_period if fractal else self._total)]
        while pending:
            step = pending.pop()
            if isinstance(step, str):
                lines.append(step)
            else:
                pending += reversed(self._branches(*step))
        return "\n".join(lines) + "\n\n" if lines else ""

    def _branches(self, parent: CallNode, margin: str, total: int) -> list[str | tuple[CallNode, str, int]]:
        fractal = self._options.style is GraphStyle.FRACTAL
        shown = parent.children[: self._limit]
        rest = total - sum(child.period for child in shown) if fractal else 0
        steps: list[str | tuple[CallNode, str, int]] = []
        for child in shown:
            bar = " " if child is parent.children[-1] and not rest else "|"
            first, *others = self._labels(child.frames)
            inner = margin + bar + _GAP
            value = self._value(child.period, child.samples, total)
            steps.append("\n".join([f"{margin}|{_GAP}\n{margin}{bar}--{value}--{first}", *(inner + x for x in others)]))
            if child.children:
                steps.append((child, inner, child.period - child.own_period if fractal else total))
        if rest and rest != total:
            samples = parent.samples - parent.own_samples - sum(child.samples for child in shown)
            if samples or self._options.value is not GraphValue.COUNT:
                steps.append(f"{margin} --{self._value(rest, samples, total)}--[...]")
        return steps

    def _chains(self, root: CallNode) -> str:
        folded = self._options.style is GraphStyle.FOLDED
        lead = self._separator if folded else "\n" + " " * 16
        ends: list[tuple[CallNode, str]] = []
        pending = [(root, "")]
        while pending:
            node, path = pending.pop()
            frames = [frame for frame in node.frames if frame not in self._markers] if self._markers else node.frames
            if frames:
                path += lead + lead.join(self._labels(frames))
            if node.own_period and node.own_period >= self._graphs.min_period(self._options):
                ends.append((node, path))
            if node.children:
                pending += [(child, path) for child in self._graphs.in_address_order(node.children)]
        # Reversed, the walk has each node after those below it, which is the order of perf's ties.
        ends.reverse()
        ends = sorted(ends, key=lambda end: -end[0].own_period)[: self._limit]
        if folded:
            return "".join(
                f"{self._value(node.own_period, node.own_samples, self._total)} {path[len(lead) :]}\n"
                for node, path in ends
            )
        return "".join(
            f"{' ' * 11}{self._value(node.period, node.samples, self._total)}{path}\n\n" for node, path in ends
        )
