"""Builds a report: first the distinct samples, then their keys, then rows, and names last."""

import numpy as np

from offperf.analysis.report.branch_kinds import branch_kinds
from offperf.analysis.report.events import event_groups, lost_samples, settle_mode
from offperf.analysis.report.items import collapse
from offperf.analysis.report.keys.key import SortKey
from offperf.analysis.report.layout import plan_layout
from offperf.analysis.report.observations import observe
from offperf.analysis.report.options import GraphStyle, Mode, ReportOptions
from offperf.analysis.report.rows import Rows
from offperf.analysis.report.stacks import ReportStacks, attach_stacks
from offperf.analysis.report.table import Report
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
    event_count = len(profile.recording.events)
    counts = np.bincount(events, minlength=event_count) if event_count > 1 else np.array([len(events)])
    if options.skip_empty:
        groups = [filled for group in groups if (filled := group.without_empty(counts)).events]
    tables, branches = [], []
    for group in groups:
        own = found if counts[group.events].sum() == found.size else found.take(np.isin(events, group.events))
        own_keys = [key for key in keys.values() if key.event is None or key.event in group.events]
        items = collapse(own, stacks, own_keys, children=children, several_events=len(group.events) > 1)
        rows = Rows(own, items, group)
        tables.append(rows.table(own_keys, layout, children=children, graphs=graphs))
        if len(own.branch):
            branches.append(own.branch[items.chains.own_key[items.groups.of_row] >= 0])
    kinds = branch_kinds(found._replace(branch=np.concatenate(branches))) if branches else []
    return Report(tables, layout, options, lost_samples(profile.recording), kinds)


def _check_recorded(profile: ResolvedProfile, keys: list[SortKey], *, has_stacks: bool) -> None:
    recording = profile.recording
    for key in keys:
        if key.name == "parent" and not has_stacks:
            remedy = "Record with -g, and report without --branch-stack."
            raise UsageError("a parent can only be found in call stacks", path=recording.path, remedy=remedy)
        if key.needs_field and not recording.has(SampleField(key.needs_field)):
            message = f"the samples lack the field behind the sort key '{key.name}'"
            profile.diagnostics.add("key-not-recorded", message, path=recording.path)
