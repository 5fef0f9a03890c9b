"""The keywords that choose samples and shape their stacks."""

from typing import TypedDict

from offperf.api.arguments import Names, Numbers, filters_of
from offperf.model.errors import UsageError
from offperf.query.query import Query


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


def query_of(query: StackQuery) -> Query:
    if unknown := query.keys() - StackQuery.__annotations__.keys():
        raise TypeError(f"unexpected keyword {min(unknown)!r}; there are {', '.join(StackQuery.__annotations__)}")
    max_stack = query.get("max_stack")
    if max_stack is not None and max_stack < 0:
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
    return Query(query.get("event"), filters, query.get("inline"), max_stack)
