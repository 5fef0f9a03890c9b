"""Builds a report: first the distinct samples, then their keys, then rows, and names last."""

from typing import NamedTuple

import numpy as np

from offperf.analysis.report.branch_kinds import branch_kinds
from offperf.analysis.report.events import event_groups, lost_samples, settle_mode
from offperf.analysis.report.folding import observe
from offperf.analysis.report.frame_names import PlaceNames
from offperf.analysis.report.items import collapse
from offperf.analysis.report.keys.key import SortKey
from offperf.analysis.report.layout import plan_layout
from offperf.analysis.report.observations import Observations
from offperf.analysis.report.options import GraphKey, GraphStyle, Mode, ReportOptions
from offperf.analysis.report.places import Places
from offperf.analysis.report.rows import Rows
from offperf.analysis.report.stacks import with_report_options
from offperf.analysis.report.table import Layout, Report
from offperf.model.batch import SampleBatch
from offperf.model.columns import rows_by_id
from offperf.model.errors import UsageError
from offperf.perfdata.attr import SampleField
from offperf.query.frames import Detail
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile


class _Plan(NamedTuple):
    """What follows from the options, once the recording is known."""

    options: ReportOptions
    layout: Layout
    keys: dict[str, SortKey]
    children: bool
    graphs: bool
    uses_stacks: bool

    def observations(self, profile: ResolvedProfile) -> Observations:
        return observe(profile, self.options, self.layout, list(self.keys.values()), stacks=self.uses_stacks)


def read_samples(profile: ResolvedProfile, options: ReportOptions) -> None:
    """The first and longest step of `build_report`, for a caller that must look at the profile in between."""
    _plan(profile, options).observations(profile)


def build_report(profile: ResolvedProfile, options: ReportOptions) -> Report:
    history = None
    if options.branch_history:
        from offperf.analysis.report.history_graphs import BranchHistory

        history = BranchHistory(profile, options)
        profile, options = history.profile, history.options
    plan = _plan(profile, options)
    options, groups = plan.options, event_groups(profile, plan.options)
    shaper = _shaper(profile, plan)
    found = plan.observations(profile)
    profile.progress("Summing rows", 0, 0)
    shaped = with_report_options(profile, options, shaper.shape(found.rows), parents="parent" in plan.keys)
    names = PlaceNames(Places.of_frames(profile, options, shaped.catalog.frames)) if plan.graphs else None

    rows_of_event = dict(rows_by_id(shaped.rows.event))
    if options.skip_empty:
        groups = [filled for group in groups if (filled := group.with_only(rows_of_event)).events]
    tables, branches = [], []
    for group in groups:
        rows = np.sort(np.concatenate([rows_of_event.get(event, np.empty(0, np.int64)) for event in group.events]))
        own = shaped.take(rows)
        observed = found._replace(rows=own.rows)
        keys = [key for key in plan.keys.values() if key.event is None or key.event in group.events]
        items = collapse(observed, own, keys, children=plan.children)
        tables.append(Rows(observed, items, group, names).table(keys, plan.layout, children=plan.children))
        if history:
            tables[-1] = history.table(tables[-1], own, items)
        if options.mode is Mode.BRANCHES and own.rows.size:
            branches.append(own.rows.take(items.stacks.own_key[items.groups.of_row] >= 0))
    kinds = branch_kinds(found._replace(rows=SampleBatch.joined(branches))) if branches else []
    layout = history.layout(plan.layout) if history else plan.layout
    return Report(tables, layout, options, lost_samples(profile.recording), kinds)


def _plan(profile: ResolvedProfile, options: ReportOptions) -> _Plan:
    options = options._replace(mode=settle_mode(profile, options.mode))
    has_stacks = profile.has_stacks and options.mode is not Mode.BRANCHES
    children = options.children and has_stacks and options.mode is Mode.SAMPLES and not options.hierarchy
    layout, keys = plan_layout(profile, options, children=children)
    _check_recorded(profile, list(keys.values()), has_stacks=has_stacks)
    graphs = has_stacks and options.graph.style is not GraphStyle.NONE
    uses_stacks = children or graphs or "parent" in keys or (has_stacks and options.ignore_callees is not None)
    uses_stacks |= has_stacks and "waker_symbol" in keys
    return _Plan(options, layout, keys, children, graphs, uses_stacks)


def _shaper(profile: ResolvedProfile, plan: _Plan) -> StackShaper:
    query = plan.options.query
    if "inline" in plan.keys or not plan.uses_stacks:
        query = query._replace(inline="inline" in plan.keys)
    lines = any(key.needs_lines for key in plan.keys.values())
    lines |= plan.graphs and plan.options.graph.key is not GraphKey.FUNCTION
    return StackShaper(profile, query, Detail.LINES if lines else Detail.NAMES, as_recorded=True)


def _check_recorded(profile: ResolvedProfile, keys: list[SortKey], *, has_stacks: bool) -> None:
    recording = profile.recording
    for key in keys:
        if key.name == "parent" and not has_stacks:
            remedy = "Record with -g, and report without --branch-stack."
            raise UsageError("a parent can only be found in call stacks", path=recording.path, remedy=remedy)
        if key.needs_field and not recording.has(SampleField(key.needs_field)):
            message = f"the samples lack the field behind the sort key '{key.name}'"
            profile.diagnostics.add("key-not-recorded", message, path=recording.path)
