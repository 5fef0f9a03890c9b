"""Builds a report: first the distinct samples, then their keys, then rows, and names last."""

from collections.abc import Sequence

import numpy as np

from offperf import _native
from offperf.analysis.filters import Filters, locations_match, threads_match
from offperf.analysis.report.call_graph import CallGraphs, ChainItems
from offperf.analysis.report.events import EventGroup, event_groups, lost_samples, settle_mode
from offperf.analysis.report.figures import Figure
from offperf.analysis.report.keys.key import SortKey
from offperf.analysis.report.keys.sample import sockets
from offperf.analysis.report.layout import plan_layout
from offperf.analysis.report.observations import Observations, observe
from offperf.analysis.report.options import GraphStyle, Mode, ReportOptions
from offperf.analysis.report.places import Places
from offperf.analysis.report.stacks import ReportStacks, attach_stacks
from offperf.analysis.report.table import EventTotals, Layout, Report, Table
from offperf.model.columns import I32, I64, NO_ID, U64, Integers, Mask, group_rows, sum_by_id
from offperf.model.errors import UsageError
from offperf.perfdata.attr import SampleField
from offperf.resolve.profile import ResolvedProfile


def build_report(profile: ResolvedProfile, options: ReportOptions) -> Report:
    options = options._replace(mode=settle_mode(profile, options.mode))
    has_stacks = profile.has_stacks and options.mode is not Mode.BRANCHES
    children = options.children and has_stacks and options.mode is Mode.SAMPLES and not options.hierarchy
    layout, keys = plan_layout(profile, options, children=children)
    groups = event_groups(profile, options)
    _check_recorded(profile, list(keys.values()), has_stacks=has_stacks)

    found = observe(profile, options)
    graphs = has_stacks and options.graph.style is not GraphStyle.NONE
    stacks = ReportStacks.none(found)
    if children or graphs or "parent" in keys or (has_stacks and options.ignore_callees is not None):
        lines = children and any(key.needs_lines for key in keys.values())
        found, stacks = attach_stacks(found, lines=lines, innermost="inline" in keys, parents="parent" in keys)

    profile.progress("Summing rows", 0, 0)
    events = found.of(profile.samples.event)
    counts = np.bincount(events, minlength=len(profile.recording.events))
    tables, first_branches, branch_counts = [], [], []
    for group in (group.without_empty(counts) for group in groups) if options.skip_empty else groups:
        if group.events:
            own = found if counts[group.events].sum() == found.size else found.take(np.isin(events, group.events))
            own_keys = [key for key in keys.values() if key.event is None or key.event in group.events]
            table, origins = _TableBuilder(own, group, stacks, own_keys, children=children).build(layout, graphs=graphs)
            tables.append(table)
            if len(origins.branch):
                first_branches.append(origins.branch[table.origin])
                branch_counts.append(table.sums["samples"].sum(axis=0))
    kinds: Sequence[tuple[str, float]] = ()
    if first_branches:
        from offperf.analysis.report.branch_kinds import branch_kinds

        kinds = branch_kinds(found, np.concatenate(first_branches), np.concatenate(branch_counts))
    return Report(tables, layout, options, lost_samples(profile.recording), kinds)


def _check_recorded(profile: ResolvedProfile, keys: list[SortKey], *, has_stacks: bool) -> None:
    recording = profile.recording
    for key in keys:
        if key.name == "parent" and not has_stacks:
            remedy = "Record with -g, and report without --branch-stack."
            raise UsageError("a parent can only be found in call stacks", path=recording.path, remedy=remedy)
        if key.needs_field and not any(event.attr.has(SampleField(key.needs_field)) for event in recording.events):
            message = f"the samples lack the field behind the sort key '{key.name}'"
            profile.diagnostics.add("key-not-recorded", message, path=recording.path)


class _TableBuilder:
    """An item stands for all the observations that agree in their event, keys, location and stack."""

    def __init__(
        self, found: Observations, group: EventGroup, stacks: ReportStacks, keys: list[SortKey], *, children: bool
    ) -> None:
        self._profile, self._options = profile, options = found.profile, found.options
        self._found, self._group, self._stacks, self._keys, self._children = found, group, stacks, keys, children
        self._by_innermost = any(key.name == "inline" for key in keys)

        contexts = [column for key in keys for column in key.of_samples(found)]
        wanted = _wanted_samples(found)
        distinctions: list[Integers | Mask] = [*contexts, *([] if wanted is None else [wanted])]
        distinctions += [column for column in (found.stack, found.source) if len(column)]
        if len(group.events) > 1:
            distinctions.append(found.of(profile.samples.event))
        self._groups = group_rows(found.location, *distinctions)
        first = self._groups.first_row
        self._items = items = found.take(first)
        self._member = np.searchsorted(group.events, items.of(profile.samples.event)).astype(np.int32)

        locations = group_rows(items.location)
        lines = any(key.needs_lines for key in keys)
        own = Places.at(profile, options, items.location[locations.first_row], lines=lines)
        frames = stacks.frames.with_symbols() if self._by_innermost else stacks.frames
        self._own_place, self._first_frame = locations.of_row, own.size
        self._places = own.followed_by(frames) if children else own
        place_keys = _ids([column for key in keys for column in key.of_places(self._places)], self._places.size)
        shown_places = self._wanted_places(self._places)
        shown = shown_places[self._own_place]
        if len(items.source):
            shown |= self._wanted_places(Places.at(profile, options, items.source))
        stack = items.stack if len(items.stack) else np.full(items.size, NO_ID, np.int32)
        if wanted is not None:
            shown &= wanted[first]
            stack = np.where(wanted[first], stack, NO_ID)
        self._chains = ChainItems(
            stacks.starts,
            stacks.frame_ids,
            key_of_frame=np.where(shown_places, place_keys, NO_ID)[own.size :],
            stack=stack,
            context=_ids([column[first] for column in contexts], items.size),
            own_key=np.where(shown, place_keys[self._own_place], NO_ID),
            period=self._groups.sum(found.period),
            samples=self._groups.row_counts().astype(np.uint64),
        )

    def build(self, layout: Layout, *, graphs: bool) -> tuple[Table, Observations]:
        """The table, and what each row began with, by `Table.origin`."""
        options, chains, events = self._options, self._chains, len(self._group.events)
        row_of_item, first_item, position, depth, children = _native.credit_rows(
            chains, options.outermost_first, self._member, events
        )
        size = len(first_item)
        counted = row_of_item >= 0
        slots = (self._member * size + row_of_item)[counted]
        amounts = {"period": chains.period, "samples": chains.samples}
        for figure in layout.shown:
            if isinstance(figure, Figure) and figure.quantity not in (*amounts, "children"):
                amounts[figure.quantity] = self._groups.sum(self._found.quantity(figure.quantity))
        sums = {
            name: sum_by_id(slots, of[counted], events * size).reshape(events, size) for name, of in amounts.items()
        }
        if self._children:
            sums["children"] = children.reshape(size, events).T

        origins, places = self._items.take(first_item), self._row_places(first_item, position)
        columns = {key.name: key.column(origins, places, sums["samples"][0]) for key in self._keys}
        totals = self._totals(counted)
        table = Table(self._group.title, totals, columns, sums, np.arange(size), in_group=self._group.in_group)
        order = table.order(layout.sorted_by, options.group_sort_index)
        if graphs:
            table = table._replace(graphs=self._graphs(first_item, position, totals[0].period))
            if self._children and getattr(layout.sorted_by[0], "quantity", None) == "children":
                ties = group_rows(sums["children"][0][order], origins.of(self._profile.samples.thread)[order]).of_row
                order = _callers_first(order, ties, -depth if options.outermost_first else depth)
        return table.take(order), origins

    def _wanted_places(self, places: Places) -> Mask:
        profile, filters, part = self._profile, self._options.filters, self._options.symbol_filter
        wanted = np.ones(places.size, bool)
        if (in_dsos := locations_match(profile, Filters(dsos=filters.dsos), places.location)) is not None:
            wanted &= in_dsos
        views = [places, places.with_innermost()] if self._by_innermost else [places]
        if (in_symbols := locations_match(profile, filters._replace(dsos=()), places.location)) is not None:
            in_symbols &= places.function == places.with_symbols().function
            wanted &= np.any([in_symbols, *(view.named(set(filters.symbols).__contains__) for view in views)], axis=0)
        if part is not None:
            wanted &= np.any([view.named(lambda name: part in name) for view in views], axis=0)
        return wanted

    def _totals(self, shown: Mask) -> list[EventTotals]:
        def by_event(amounts: U64) -> list[int]:
            amounts = np.where(shown, amounts, np.uint64(0)) if self._options.relative else amounts
            sums: list[int] = sum_by_id(self._member, amounts, len(self._group.events)).tolist()
            return sums

        names = [self._profile.recording.events[event].name for event in self._group.events]
        return list(
            map(EventTotals, self._group.events, names, by_event(self._chains.samples), by_event(self._chains.period))
        )

    def _row_places(self, first_item: I32, position: I64) -> Places:
        """The place that each row began with."""
        own, from_frame = self._own_place[first_item], position >= 0
        chosen = own.copy()
        chosen[from_frame] = self._first_frame + self._stacks.frame_ids[position[from_frame]]
        places = self._places.take(chosen)
        # A frame in no mapping is given the mode of the one before it, or its sample's (fill_callchain_info).
        rows = np.flatnonzero(from_frame & (places.binary < 0))
        places.cpu_mode[rows] = self._places.cpu_mode[own[rows]]
        frames, starts, mapped = self._stacks.frames, self._stacks.starts, self._stacks.frames.binary >= 0
        at, stack = position[rows], self._chains.stack[first_item[rows]]
        while len(rows):
            at = at + (1 if self._options.outermost_first else -1)
            inside = (starts[stack] <= at) & (at < starts[stack + 1])
            rows, at, stack = rows[inside], at[inside], stack[inside]
            frame = self._stacks.frame_ids[at]
            done = mapped[frame]
            places.cpu_mode[rows[done]] = frames.cpu_mode[frame[done]]
            rows, at, stack = rows[~done], at[~done], stack[~done]
        return places

    def _graphs(self, first_item: I32, position: I64, total_period: int) -> CallGraphs:
        """A group's rows show the stacks of its leader."""
        chains, from_frame = self._chains, position >= 0
        row_key = chains.own_key[first_item]
        row_key[from_frame] = chains.key_of_frame[chains.frames[position[from_frame]]]
        leaders = chains._replace(stack=np.where(self._member == 0, chains.stack, NO_ID))
        return CallGraphs(leaders, self._stacks.frames, chains.context[first_item], row_key, total_period)


def _ids(columns: Sequence[Integers], size: int) -> I32:
    return group_rows(*columns).of_row if columns else np.zeros(size, np.int32)


def _wanted_samples(found: Observations) -> Mask | None:
    """Which pass the filters that hide whole samples; None when there is no such filter."""
    profile, options = found.profile, found.options
    masks = []
    in_threads = threads_match(profile, options.filters, profile.samples.thread, profile.samples.comm)
    if in_threads is not None:
        masks.append(found.of(in_threads))
    if options.socket is not None:
        masks.append(sockets(found) == options.socket)
    if options.exclude_other:
        masks.append(found.parent >= 0)
    return np.all(masks, axis=0) if masks else None


def _callers_first(order: I64, ties: I32, depth: I32) -> I64:
    """Within each set of ties, the rows change places so that they go by `depth` (__hpp__sort_acc)."""
    result = np.empty_like(order)
    result[np.argsort(ties, kind="stable")] = order[np.lexsort((depth[order], ties))]
    return result
