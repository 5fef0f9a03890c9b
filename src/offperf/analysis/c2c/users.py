"""Who accesses which part of the cache lines that are shown."""

from collections import defaultdict

import numpy as np

from offperf.analysis.c2c.counts import AccessCounts
from offperf.analysis.c2c.result import ContentionOptions, Cycles, LineUser, Memory
from offperf.analysis.report.call_graph import CallGraphs, KeyedStacks, RowTree
from offperf.analysis.report.frame_names import PlaceNames
from offperf.analysis.report.keys import code
from offperf.analysis.report.options import GraphKey, GraphStyle, ReportOptions
from offperf.analysis.report.places import Places
from offperf.model.aggregate import Fold
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, NO_ID, U64, Integers, RowGrouper, group_rows, look_up, rows_by_id
from offperf.perfdata.topology import MemoryNodes, node_cpus
from offperf.query.frames import Detail
from offperf.query.query import Query
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile


class _Memories:
    """Follows the physical addresses of each of some lines, or users."""

    def __init__(self) -> None:
        self._nodes: defaultdict[int, set[int]] = defaultdict(set)
        self._changes: defaultdict[int, int] = defaultdict(int)
        self._latest: dict[int, int] = {}

    def add(self, owners: I32, addresses: U64, nodes: I32) -> None:
        for owner, rows in rows_by_id(owners):
            own = addresses[rows]
            self._nodes[owner].update(np.flatnonzero(np.bincount(nodes[rows])).tolist())
            self._changes[owner] += int(np.count_nonzero(own[1:] != own[:-1]))
            self._changes[owner] += own.item(0) != self._latest.get(owner)
            self._latest[owner] = own.item(-1)

    def of(self, owner: int) -> Memory:
        return Memory(tuple(sorted(self._nodes[owner])), self._changes[owner])


class LineUsers:
    def __init__(self, profile: ResolvedProfile, query: Query, options: ContentionOptions) -> None:
        self._profile, self._query, self._options = profile, query, options
        self._report_options = ReportOptions(graph=options.graph, query=query)
        self._memory_nodes = MemoryNodes(profile.recording.features)
        self._users, self._fold = RowGrouper(), Fold()
        self._of_lines, self._of_users = _Memories(), _Memories()
        self.wants_stacks = profile.has_stacks and options.graph.style is not GraphStyle.NONE
        self.address_of_line: dict[int, int] = {}
        """Where the first process to use it has it."""

    def add(self, batch: SampleBatch) -> None:
        """The batch is one of `Accesses`."""
        if not batch.size:
            return
        extra = batch.extra
        users = self._users.add(extra["line"], extra["offset"], *self._coalesced(batch))
        starts = (extra["addr"] - extra["offset"])[users.first_row]
        for line, start in zip(extra["line"][users.first_row].tolist(), starts.tolist(), strict=True):
            self.address_of_line.setdefault(line, start)
        nodes = self._memory_nodes.of(extra["phys_addr"])
        known = np.flatnonzero(nodes >= 0)
        for memories, owners in ((self._of_lines, extra["line"]), (self._of_users, users.of_row)):
            memories.add(owners[known], extra["phys_addr"][known], nodes[known])
        apart = users.of_row, extra["kind"], batch.cpu
        self._fold.add(batch.with_extra(user=users.of_row), apart, {"cycles": extra["weight"]})

    def memory_of(self, line: int) -> Memory:
        return self._of_lines.of(line)

    def described(self, kinds: list[AccessCounts]) -> tuple[list[tuple[int, LineUser]], CallGraphs | None]:
        """Each user with the number of its line."""
        if not self.address_of_line:
            return [], None
        profile, rows = self._profile, self._fold.rows()
        first_rows = group_rows(rows.extra["user"]).first_row
        first = rows.take(first_rows)
        with_lines = self._options.source_lines and "iaddr" in self._options.coalesce
        places = Places.at(profile, self._report_options, np.ascontiguousarray(first.location), lines=with_lines)
        symbols, threads = code.symbol_cells(places), profile.threads
        graphs, graph_of_row = self._graphs(rows) if self.wants_stacks else (None, np.full(rows.size, NO_ID, np.int32))
        whose = zip(
            first.extra["offset"].tolist(),
            threads.pid[first.thread].tolist(),
            threads.tid[first.thread].tolist(),
            [profile.comms[comm] for comm in threads.comm[first.thread].tolist()],
            places.runtime_addr.tolist(),
            symbols.values,
            symbols.labels,
            code.dso_cells(places).labels,
            code.srcline_labels(places) if with_lines else [None] * first.size,
            strict=True,
        )
        sums = self._sums(rows, kinds)
        users = [
            LineUser._make([*own, *sums[user].figures(self._of_users.of(user)), graph_row])
            for own, user, graph_row in zip(
                whose, first.extra["user"].tolist(), graph_of_row[first_rows].tolist(), strict=True
            )
        ]
        return list(zip(first.extra["line"].tolist(), users, strict=True)), graphs

    def _coalesced(self, batch: SampleBatch) -> list[Integers]:
        profile = self._profile
        binary = look_up(profile.mappings.binary, profile.locations.mapping[batch.location])
        columns: dict[str, list[Integers]] = {
            "pid": [profile.threads.pid[batch.thread]],
            "tid": [profile.threads.tid[batch.thread]],
            "iaddr": [binary, profile.locations.runtime_addr[batch.location]],
            "dso": [binary],
        }
        return [column for field in self._options.coalesce for column in columns[field]]

    def _sums(self, rows: SampleBatch, kinds: list[AccessCounts]) -> dict[int, "_Sums"]:
        node_of_cpu = {cpu: node for node, cpus in node_cpus(self._profile.recording.features).items() for cpu in cpus}
        table, sums = np.array(kinds, np.int64), defaultdict[int, _Sums](_Sums)
        alike = group_rows(rows.extra["user"], rows.extra["kind"], rows.cpu)
        keys = (column[alike.first_row].tolist() for column in (rows.extra["user"], rows.extra["kind"], rows.cpu))
        amounts = (alike.sum(column).tolist() for column in (rows.count, rows.extra["cycles"]))
        for user, kind, cpu, count, cycles in zip(*keys, *amounts, strict=True):
            sums[user].add(kinds[kind], table[kind] * count, cycles, cpu, node_of_cpu.get(cpu, NO_ID))
        return sums

    def _graphs(self, rows: SampleBatch) -> tuple[CallGraphs, I32]:
        """Each sample weighs the same, and a user is a row."""
        graph = self._options.graph
        detail = Detail.NAMES if graph.key is GraphKey.FUNCTION else Detail.LINES
        shaped = StackShaper(self._profile, self._query, detail, as_recorded=True).shape(rows)
        frames = shaped.catalog.frames
        names = PlaceNames(Places.of_frames(self._profile, self._report_options, frames))
        no_keys, own_keys = np.full(len(frames), NO_ID, np.int32), np.zeros(rows.size, np.int32)
        stack, user, count = shaped.rows.stack, rows.extra["user"], rows.count
        stacks = KeyedStacks(shaped.tree, no_keys, stack, user, own_keys, count, count)
        tree = RowTree(stacks, names)
        all_rows = np.arange(len(tree.first_item), dtype=np.int32)
        return CallGraphs(tree, stacks, names, all_rows, 0, outermost_first=False), tree.row_of_item


class _Sums:
    """Of one user."""

    def __init__(self) -> None:
        self._of_node: dict[int, np.ndarray] = {}
        self._cpus: set[int] = set()
        self._loads = {name: [0, 0] for name in Cycles._fields}
        """Their cycles, and their number."""

    def add(self, kind: AccessCounts, counts: np.ndarray, cycles: int, cpu: int, node: int) -> None:
        self._of_node[node] = self._of_node.get(node, 0) + counts
        self._cpus.add(cpu)
        if kind.loads:
            loads = self._loads[next((name for name in Cycles._fields[:-1] if getattr(kind, name)), "other_loads")]
            loads[0] += cycles
            loads[1] += counts.item(0)

    def figures(self, memory: Memory) -> tuple[AccessCounts, Cycles, Memory, tuple[int, ...], dict[int, AccessCounts]]:
        total = AccessCounts(*np.sum(list(self._of_node.values()), axis=0).tolist())
        cycles = Cycles(*(cycles / max(count, 1) for cycles, count in self._loads.values()))
        of_node = {node: AccessCounts(*own.tolist()) for node, own in sorted(self._of_node.items()) if node >= 0}
        return total, cycles, memory, tuple(sorted(self._cpus - {NO_ID})), of_node
