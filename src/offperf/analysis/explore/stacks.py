"""Stacks before any transform, with every inlined frame and line, so that a view can apply the transforms itself."""

import copy
from typing import NamedTuple

import numpy as np

from offperf.model.aggregate import Aggregate
from offperf.model.batch import SampleBatch
from offperf.model.catalog import Frames
from offperf.model.columns import Mask
from offperf.model.tables import AddressKind
from offperf.query import samples
from offperf.query.filters import passing_rows
from offperf.query.frames import Detail
from offperf.query.my_code import is_my_code
from offperf.query.my_frames import my_frames
from offperf.query.names import by_name
from offperf.query.query import Query
from offperf.query.stacks import StackShaper
from offperf.resolve.profile import ResolvedProfile


class WholeStacks(NamedTuple):
    table: Aggregate
    """It goes by names. The masks have an entry for each of its frames."""
    is_mine: Mask
    """Whether `--my-code` keeps it."""
    is_unwound: Mask
    """Whether DWARF unwinding found it, which decides if inlined frames show by default."""

    @staticmethod
    def of_shaped(table: Aggregate) -> "WholeStacks":
        """For stacks that come without their recording, and so can only be transformed further."""
        catalog, frames = table.catalog, table.catalog.frames
        mine = [
            is_my_code(catalog.binaries[function.binary], None, function.name if function.resolved else None)
            for function in catalog.functions
        ]
        return WholeStacks(table, np.array(mine, bool)[frames.function], np.ones(len(frames), bool))


def kept_rows(profile: ResolvedProfile, query: Query, rows: SampleBatch) -> SampleBatch:
    """The rows of the scope that the query keeps, with their stacks as they were."""
    rows = samples.of_wanted_events(profile, query, rows)
    if not query.transforms.has_patterns:
        return rows.take(passing_rows(profile, query.filters, rows))
    numbered = rows.with_extra(row=np.arange(rows.size))
    return rows.take(samples.shaped(profile, query, StackShaper(profile, query), numbered).rows.extra["row"])


def expanded(profile: ResolvedProfile, rows: SampleBatch) -> Aggregate:
    return StackShaper(profile, Query(inline=True), Detail.LINES).shape(rows)


def whole_stacks(profile: ResolvedProfile, shaped: Aggregate) -> WholeStacks:
    """`shaped` comes from `expanded`. Its frames keep their numbers."""
    frames = shaped.catalog.frames
    # Each frame is passed off as some row's own, to learn which named frame it becomes.
    named = by_name(profile, shaped._replace(own_frame=np.arange(len(frames), dtype=np.int32)), detailed=True)
    known, same = named.catalog.frames, named.own_frame
    catalog = copy.copy(named.catalog)
    catalog.frames = Frames()
    catalog.frames.extend(
        len(frames), **{name: getattr(known, name)[same] for name in ("function", "symbol", "inlined", "file", "line")}
    )
    return WholeStacks(
        Aggregate(catalog, shaped.tree, named.rows._replace(stack=shaped.rows.stack), shaped.own_frame),
        my_frames(profile, frames.location, frames.function, frames.file, explain=False),
        profile.locations.kind[frames.location] == AddressKind.UNWOUND,
    )
