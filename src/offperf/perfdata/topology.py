"""Where the recording machine's CPUs sit."""

from contextlib import suppress

from offperf.perfdata.features import Feature, Features
from offperf.perfdata.fields import ShortData


def cpu_sockets(features: Features) -> list[int]:
    """The socket of each CPU; empty when the recording does not say."""
    with suppress(ShortData):
        section = features.reader(Feature.CPU_TOPOLOGY)
        for _siblings in ("sockets", "threads"):
            section.strings()
        return [section.unpack("ii")[1] for _ in range(features.reader(Feature.NRCPUS).u32())]
    return []
