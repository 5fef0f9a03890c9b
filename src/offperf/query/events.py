"""Which events a name means."""

import re
from collections import Counter
from collections.abc import Sequence

from offperf.model.errors import unknown_name
from offperf.model.scheduling import TIME_EVENTS
from offperf.perfdata.recording import Event

# A hybrid CPU has a PMU for each type of core, and perf opens the same event on each.
_ON_ONE_CORE_TYPE = re.compile(r"(?:cpu_(?:core|atom|lowpower)|armv\d_\w+|apple_\w+_pmu)/([^/]+)/(\w*)")


def events_named(events: Sequence[Event], wanted: str | None) -> list[int]:
    """All of them for None. Modifiers and the type of core may be left out: `cycles` finds `cpu_atom/cycles/P`."""
    names = [event.name for event in events]
    if wanted is None:
        return list(range(len(names)))
    found = [number for number, name in enumerate(names) if name == wanted] or [
        number
        for number, name in enumerate(map(_on_any_core, names))
        if name == wanted or name.startswith((f"{wanted}:", f"{wanted}/")) or names[number].startswith(f"{wanted}/")
    ]
    found = found or [number for number, name in enumerate(names) if name.partition(":")[2] == wanted]
    if not found:
        has_waits = any(
            event.is_bpf_wait or event.name == "sched:sched_switch" or event.attr.flag("context_switch")
            for event in events
        )
        raise unknown_name("event", wanted, [*names, *(TIME_EVENTS if has_waits else ())])
    return found


def names_across_cores(names: Sequence[str]) -> list[str]:
    """Gives the events that count the same thing on different types of core one name."""
    uses = Counter(map(_on_any_core, set(names)))
    return [_on_any_core(name) if uses[_on_any_core(name)] > 1 else name for name in names]


def _on_any_core(name: str) -> str:
    match = _ON_ONE_CORE_TYPE.fullmatch(name)
    return ":".join(filter(None, match.groups())) if match else name
