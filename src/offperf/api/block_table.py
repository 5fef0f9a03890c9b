"""The table `blocks` of `Profile.to_arrow`."""

from typing import Any

import numpy as np

from offperf.analysis.blocks import read_blocks, source_ranges
from offperf.api.name_columns import function_names
from offperf.export.arrow import Dictionary, null_if, pa
from offperf.model.errors import UsageError
from offperf.model.strings import valid_text
from offperf.query.query import Query
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.branches import events_with_branches


def block_record_batch(profile: ResolvedProfile, query: Query) -> Any:
    if not events_with_branches(profile):
        raise UsageError("the samples hold no branches", path=profile.recording.path, remedy="Record with -b.")
    blocks, symbols = read_blocks(profile, query).blocks, profile.symbols
    binaries = [valid_text(symbols.binary_name(function.binary)) for function in symbols.functions]
    counts = ("runs", "timed", "cycles", "predicted", "mispredicted")
    return pa.record_batch(
        {
            "event": Dictionary([valid_text(event.name) for event in profile.recording.events]).at(blocks.event),
            "dso": Dictionary(binaries).at(blocks.function),
            "symbol": function_names(profile, blocks.function),
            "start": null_if(blocks.start, -1),
            "end": blocks.end,
            "lines": pa.array(map(valid_text, source_ranges(profile, blocks)), pa.string()),
            **{name: getattr(blocks, name).view(np.int64) for name in counts},
        }
    )
