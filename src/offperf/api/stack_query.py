"""The keywords that choose samples and shape their stacks."""

from typing import TypedDict

from offperf.analysis.call_stacks import DEFAULT_MAX_STACK, StackOptions
from offperf.analysis.tabulate import TableOptions
from offperf.api.arguments import Names, Numbers, filters_of
from offperf.model.errors import UsageError


class StackQuery(TypedDict, total=False):
    event: str | None
    inline: bool | None
    max_stack: int
    comms: Names
    pids: Numbers
    tids: Numbers
    cpus: Numbers
    dsos: Names
    symbols: Names
    time: str


def table_options(query: StackQuery, *, lines: bool = False) -> TableOptions:
    if unknown := query.keys() - StackQuery.__annotations__.keys():
        raise TypeError(f"unexpected keyword {min(unknown)!r}; there are {', '.join(StackQuery.__annotations__)}")
    max_stack = query.get("max_stack", DEFAULT_MAX_STACK)
    if max_stack < 0:
        raise UsageError("max_stack cannot be negative")
    filters = filters_of(
        query.get("comms", ()),
        query.get("pids", ()),
        query.get("tids", ()),
        query.get("cpus", ()),
        query.get("dsos", ()),
        query.get("symbols", ()),
        query.get("time", ""),
    )
    return TableOptions(filters, StackOptions(max_stack, query.get("inline"), lines), query.get("event"))
