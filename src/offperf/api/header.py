"""What `Profile.header` is."""

from contextlib import suppress
from typing import NamedTuple

from offperf.analysis.build_ids import recorded_builds
from offperf.perfdata.features import Feature
from offperf.perfdata.fields import ShortData
from offperf.resolve.profile import ResolvedProfile
from offperf.text.attr import attr_settings
from offperf.text.header import header_text


class Header(NamedTuple):
    """What a recording says of its machine and of how it was made. What it does not say is None or empty."""

    hostname: str | None
    os_release: str | None
    arch: str | None
    perf_version: str | None
    cpu_description: str | None
    cpus_online: int | None
    memory_bytes: int | None
    command_line: list[str]
    time_range_ns: tuple[int, int] | None
    """Of the first and the last sample."""
    wall_clock_offset_ns: int | None
    """Add it to a sample's time to get the time since 1970."""
    events: list[tuple[str, dict[str, str]]]
    """Each name with its settings, as `evlist -v` spells them."""
    build_ids: list[tuple[str, str]]
    """Each path with its build id in hex, as `buildid-list` gives them."""
    text: str
    """All of it, with the topology, as `report --header-only -I` prints it."""


def header_of(profile: ResolvedProfile) -> Header:
    recording, features = profile.recording, profile.recording.features
    memory_bytes = None
    with suppress(ShortData):
        memory_bytes = features.reader(Feature.TOTAL_MEM).u64() * 1024
    return Header(
        hostname=features.hostname or None,
        os_release=features.os_release or None,
        arch=features.arch or None,
        perf_version=features.string(Feature.VERSION) or None,
        cpu_description=features.string(Feature.CPUDESC) or None,
        cpus_online=features.cpus_online or None,
        memory_bytes=memory_bytes,
        command_line=features.command_line,
        time_range_ns=features.sample_time_range,
        wall_clock_offset_ns=features.wall_clock_offset_ns,
        events=[(event.name, dict(attr_settings(event.attr, recording))) for event in recording.events],
        build_ids=[(path, build_id.hex()) for path, build_id in recorded_builds(profile, only_hit=False)],
        text=header_text(recording, full=True),
    )
