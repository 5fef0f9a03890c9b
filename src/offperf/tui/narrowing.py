"""What the browser's keys do to the query: zooms, stack transforms and the choice of an event."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from offperf.analysis.function_names import whole_function
from offperf.model.errors import UsageError
from offperf.model.scheduling import CRITICAL_PATH, TIME_EVENTS
from offperf.query.patterns import compiled
from offperf.query.query import Query, Transforms
from offperf.query.short_names import short_name
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.scheduling.evidence import offered_events

PATTERN_FIELDS = ("focus", "without", "hide_frames", "only_frames", "root_at")


class Zoom(NamedTuple):
    """A step that Escape takes back."""

    kind: str
    """`thread` or `binary`, of which there is at most one each; or the option of a transform."""
    name: str
    field: str
    """The filter that it sets to `value` alone, or the transform that it adds `value` to."""
    value: str | int


def zoomed(query: Query, zooms: Iterable[Zoom]) -> Query:
    for zoom in zooms:
        if zoom.field in PATTERN_FIELDS:
            patterns: dict[str, Any] = {zoom.field: (*getattr(query.transforms, zoom.field), zoom.value)}
            query = query._replace(transforms=query.transforms._replace(**patterns))
        else:
            query = query.filtered(**{zoom.field: (zoom.value,)})
    return query


def function_zoom(profile: ResolvedProfile, field: str, name: str, transforms: Transforms) -> Zoom:
    """On all the compiled versions of a function. Patterns meet whole names, so a short one stands for all of its."""
    shown = short_name if transforms.short_names else str
    every = {function.name for function in profile.symbols.functions}
    names = sorted(other for other in every if whole_function(shown(other)) == whole_function(name))
    return Zoom(_option(field), short_name(name), field, f"^(?:{'|'.join(map(re.escape, names))})$")


def typed_zoom(text: str) -> Zoom:
    """From an option and its pattern, as in `--hide-frames ^std::`. The option may be cut short."""
    option, _, pattern = text.strip().partition(" ")
    fields = [field for field in PATTERN_FIELDS if _option(field).startswith(option.lstrip("-"))]
    if len(fields) != 1 or not (pattern := pattern.strip()):
        raise UsageError(f"Type one of {', '.join(map(_option, PATTERN_FIELDS))}, and then a pattern")
    compiled(f"--{_option(fields[0])}", pattern)
    return Zoom(_option(fields[0]), pattern, fields[0], pattern)


def transform_marks(transforms: Transforms) -> list[str]:
    patterns = [f"{_option(field)}: {pattern}" for field in PATTERN_FIELDS for pattern in getattr(transforms, field)]
    return patterns + [field.replace("_", " ") for field, value in transforms._asdict().items() if value is True]


def event_queries(profile: ResolvedProfile, given: Query) -> list[Query]:
    """The query for the recorded events, and one for each event that can be derived from them."""

    def asking_for(event: str | None) -> Query:
        source = given.source if event == CRITICAL_PATH else given.source._replace(path_of=None)
        return given._replace(event=event, source=source)

    if given.weight is not None or (profile is not profile.recorded and given.event not in TIME_EVENTS):
        return [given]
    offered = offered_events(profile.recorded)
    recorded = None if given.event in TIME_EVENTS else given.event
    return [asking_for(recorded), *(asking_for(name) for name in TIME_EVENTS if name in offered or name == given.event)]


def _option(field: str) -> str:
    return field.replace("_", "-")
