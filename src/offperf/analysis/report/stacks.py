"""The stacks of a report, after the options that only a report has."""

import numpy as np

from offperf.analysis.report.options import DEFAULT_PARENT, ReportOptions
from offperf.model.aggregate import Aggregate
from offperf.model.columns import NO_ID, Mask, look_up
from offperf.query.patterns import compiled
from offperf.resolve.profile import ResolvedProfile


def with_report_options(
    profile: ResolvedProfile, options: ReportOptions, found: Aggregate, *, parents: bool
) -> Aggregate:
    """Applies `-U` and `--ignore-callees`. With `parents`, the rows get the extra column `parent`."""
    frames = found.catalog.frames

    def matching(option: str, pattern: str) -> Mask:
        search = compiled(option, pattern).search
        return profile.symbols.functions_named(lambda name: search(name) is not None)[frames.function[found.tree.frame]]

    if options.hide_unresolved:
        kept = np.where(frames.function >= 0, np.arange(len(frames)), NO_ID)
        tree, stacks = found.tree.relabelled(found.rows.stack, kept)
        found = found._replace(tree=tree, rows=found.rows._replace(stack=stacks))
    tree, rows = found.tree, found.rows
    if parents:
        find = tree.outermost if options.outermost_first else tree.nearest
        node = look_up(
            find(matching("--parent", DEFAULT_PARENT if options.parent is None else options.parent)), rows.stack
        )
        rows = rows.with_extra(parent=look_up(frames.function[tree.frame], node))
    if options.ignore_callees is None:
        return found._replace(rows=rows)
    # The outermost matching function takes the place of all that it calls.
    node = look_up(tree.outermost(matching("--ignore-callees", options.ignore_callees)), rows.stack)
    own = np.where(node < 0, found.own_frame, look_up(tree.frame, node))
    rows = rows._replace(stack=np.where(node < 0, rows.stack, node), location=frames.location[own])
    return found._replace(rows=rows, own_frame=own)
