"""Which builds of which binaries a recording names."""

from typing import NamedTuple

import numpy as np

from offperf.model.columns import sorted_distinct
from offperf.model.strings import encode_name
from offperf.model.tables import Binary, BinaryKind
from offperf.perfdata.features import Feature
from offperf.resolve.profile import ResolvedProfile


class Build(NamedTuple):
    path: str
    build_id: bytes
    """Empty when not recorded."""


def recorded_builds(profile: ResolvedProfile, *, only_hit: bool) -> list[Build]:
    """The header's table, by path. A recording without one gives the binaries that its samples hit."""
    features = profile.recording.features
    # An undecoded hardware trace may have hit any of them.
    if features.build_ids and (not only_hit or Feature.AUXTRACE in features):
        builds = {Build(entry.path, entry.build_id) for entry in features.build_ids}
    else:
        builds = {Build(binary.path, binary.build_id) for binary in _binaries_hit(profile)}
    return sorted(builds, key=lambda build: (encode_name(build.path), build.build_id))


def kernel_mappings(profile: ResolvedProfile) -> list[tuple[int, int, Binary]]:
    """The start and end of the recorded kernel and of each module, by address."""
    profile.read_to_end()
    table = profile.mappings
    rows = np.flatnonzero(table.pid < 0)
    spans = zip(table.start[rows].tolist(), table.end[rows].tolist(), table.binary[rows].tolist(), strict=True)
    found = [(start, end, profile.binaries[binary]) for start, end, binary in sorted(set(spans))]
    return [span for span in found if span[2].kind in (BinaryKind.KERNEL, BinaryKind.MODULE)]


def _binaries_hit(profile: ResolvedProfile) -> list[Binary]:
    hit = profile.tally.locations
    mappings = sorted_distinct(profile.locations.mapping[hit])
    return [
        profile.binaries[binary]
        for binary in sorted_distinct(profile.mappings.binary[mappings[mappings >= 0]]).tolist()
    ]
