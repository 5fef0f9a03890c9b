"""`offperf.flame_graph`."""

from typing import Unpack

from offperf.analysis.named_stacks import named_stacks, of_first_event
from offperf.api.keywords import QueryKeywords, query_of
from offperf.api.profile import Profile
from offperf.export.svg import flame_svg
from offperf.model.errors import UsageError


class FlameGraph:
    """A notebook shows it as a picture."""

    def __init__(self, svg: str) -> None:
        self.svg = svg

    def __repr__(self) -> str:
        return "<offperf.FlameGraph: show it in a notebook, or save its .svg text>"

    def _repr_svg_(self) -> str:
        return self.svg


def flame_graph(profile: Profile, **query: Unpack[QueryKeywords]) -> FlameGraph:
    """What `offperf export --format svg` draws, of the first event with samples unless `event` names another.

    The keywords are those of `Profile.to_arrow`.
    """
    asked = query_of(query)
    table = named_stacks(asked.samples_of(profile._resolved), asked)
    if not table.rows.size:
        raise UsageError("there are no samples to draw", path=profile.path, remedy="Check the filters and the event.")
    return FlameGraph(flame_svg(of_first_event(table)))
