"""The table `branches` of `Profile.to_arrow`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from offperf.api.name_columns import binary_names, function_names, thread_names
from offperf.export.arrow import SCHEMA_METADATA, Dictionary, null_if, pa
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, group_rows
from offperf.model.errors import UsageError
from offperf.model.traces import BranchFlag
from offperf.query.filters import passing_rows
from offperf.query.query import Query
from offperf.query.samples import batches_in_scope
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.traces.itrace import parse_itrace


def branch_record_batches(profile: ResolvedProfile, query: Query) -> Iterator[Any]:
    """All taken branches, unless `itrace` chooses among them."""
    query = query._replace(source=query.source._replace(itrace=query.source.itrace or parse_itrace("b")))
    profile = query.samples_of(profile)
    is_wanted = np.array([event.attr.is_branch_trace and not event.ids for event in profile.recording.events])
    if not is_wanted.any():
        remedy = "Record with perf record -e intel_pt//, and give itrace one of b, c and r."
        raise UsageError("there are no decoded branches", path=profile.recording.path, remedy=remedy)
    for batch in batches_in_scope(profile, query, stacks=False):
        batch = batch.take(is_wanted[batch.event])
        yield _record_batch(profile, batch.take(passing_rows(profile, query.filters, batch)))


def _record_batch(profile: ResolvedProfile, rows: SampleBatch) -> Any:
    threads, extra = profile.threads, rows.extra
    kinds, is_unknown = group_rows(extra["flags"]), extra["cycles"] == 0
    names = [" ".join(BranchFlag(flags).words[1:]) or "jump" for flags in extra["flags"][kinds.first_row].tolist()]
    columns = {
        "time": null_if(rows.time_ns.view(np.int64), 0),
        "comm": thread_names(profile, rows.thread),
        "pid": threads.pid[rows.thread],
        "tid": threads.tid[rows.thread],
        "cpu": null_if(rows.cpu, -1),
        "flags": Dictionary(names).at(kinds.of_row),
        "depth": extra["depth"],
        **_end(profile, "from", rows.location),
        **_end(profile, "to", profile.locate(rows, extra["addr"])),
        **{name: pa.array(extra[name].view(np.int64), mask=is_unknown) for name in ("instructions", "cycles")},
    }
    return pa.record_batch(columns).replace_schema_metadata(SCHEMA_METADATA)


def _end(profile: ResolvedProfile, end: str, locations: I32) -> dict[str, Any]:
    symbols = profile.symbols
    functions, binaries = symbols.function_of(locations), symbols.binary_of(locations)
    return {
        f"{end}_address": null_if(profile.locations.runtime_addr[locations], 0),
        f"{end}_dso": binary_names(profile, binaries),
        f"{end}_symbol": function_names(profile, functions),
    }
