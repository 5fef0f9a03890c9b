"""Where an Intel PT trace could not be followed, counted by cause."""

from collections.abc import Iterator

import numpy as np

from offperf.analysis.doctor.names import about
from offperf.analysis.doctor.result import Finding
from offperf.model.traces import Trouble
from offperf.query.filters import Filters, passing_rows
from offperf.query.query import Query
from offperf.query.samples import batches_in_scope
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.choice import SourceOptions

TRACE_GAPS = "trace-gaps"
"""The warning that sums these findings up."""


def trace_gaps(profile: ResolvedProfile, filters: Filters) -> Iterator[Finding]:
    """For a profile whose samples have been read. It takes another pass, but only if there were gaps."""
    if not any(found.kind == TRACE_GAPS for found in profile.diagnostics):
        return
    from offperf.sources.traces.intel_pt.troubles import Troubles
    from offperf.sources.traces.itrace import Itrace

    query = Query(filters=filters, source=SourceOptions(itrace=Itrace(errors=True, is_for_listing=True)))
    decoded = query.samples_of(profile)
    troubles, errors = Troubles(decoded), np.uint16(len(decoded.recording.events) - 1)
    for batch in batches_in_scope(decoded, query, stacks=False):
        if (batch := batch.take(batch.event == errors)).size:
            troubles.add(batch.take(passing_rows(decoded, filters, batch)))
    for found in troubles.breaks():
        places = "once" if found.count == 1 else f"{found.count} times"
        finding = Finding(
            f"trace-{found.trouble.name.lower().replace('_', '-')}",
            "",
            f"The trace breaks off {places}: {found.cause}. What ran until it resumes is left out.",
            found.remedy,
            is_problem=found.trouble is not Trouble.UNKNOWN_RETURN,
        )
        yield about(profile.symbols.image(found.binary), finding) if found.binary >= 0 else finding
