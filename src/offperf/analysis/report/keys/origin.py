"""Keys that say where a recording came from. They tell rows apart once reports are merged."""

from collections.abc import Callable

from offperf.analysis.report.keys.key import Cells, SortKey
from offperf.analysis.report.observations import Observations
from offperf.analysis.report.places import Places
from offperf.perfdata.recording import Recording

UNKNOWN_ORIGIN = "[unknown]"

ORIGINS: dict[str, Callable[[Recording], str]] = {
    "host": lambda recording: recording.features.hostname,
    "recording": lambda recording: recording.path,
    "kernel": lambda recording: recording.features.os_release,
}


def _origin_key(name: str, help: str) -> SortKey:
    def cells(observations: Observations, places: Places) -> Cells:
        origin = ORIGINS[name](observations.profile.recording)
        return Cells([origin or None] * places.size, [origin or UNKNOWN_ORIGIN] * places.size)

    return SortKey(name, name.capitalize(), help, cells)


ORIGIN_KEYS = (
    _origin_key("host", "the name of the recorded machine"),
    _origin_key("recording", "the path of the recording"),
    _origin_key("kernel", "the release of the recorded kernel"),
)
