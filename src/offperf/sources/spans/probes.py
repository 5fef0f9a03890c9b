"""Calls of functions that have a probe and a return probe, and any two tracepoints that the user pairs."""

import re
from functools import partial

from offperf.model.batch import SampleBatch
from offperf.model.errors import UsageError, unknown_name
from offperf.sources.spans.kind import EdgeReader, Hits, SpanKind, Tracepoints
from offperf.sources.spans.pairing import Role, SecondStart, as_edges

# perf probe names a second probe of `f` `f_1`, and its return probe `f__return_1` or `f_1__return`.
_ENTRY_SUFFIX = re.compile(r"_+(?:entry|enter)(?=(?:_\d+)?$)")
_RETURN_SUFFIX = re.compile(r"_+(?:return|ret|exit)(?=(?:_\d+)?$)")


def _probe_readers(tracepoints: Tracepoints) -> dict[str, EdgeReader]:
    entries = [name for name, layout in tracepoints.items() if "__probe_ip" in layout.fields]
    entry_of = {_ENTRY_SUFFIX.sub("", name): name for name in entries} | {name: name for name in entries}
    readers: dict[str, EdgeReader] = {}
    for name, layout in tracepoints.items():
        function = _RETURN_SUFFIX.sub("", name)
        if "__probe_ret_ip" in layout.fields and function in entry_of:
            readers[entry_of[function]] = partial(_probe, function, Role.START)
            readers[name] = partial(_probe, function, Role.END)
    return readers


def _probe(function: str, role: Role, hits: Hits) -> SampleBatch:
    """The result is the first number that the return probe fetches, which is usually `$retval`."""
    name = hits.names.id_of("probe", function.partition(":")[2])
    fields = hits.layout.fields.values() if role is Role.END else ()
    fetched = (own.name for own in fields if not (own.is_common or own.is_array or own.name.startswith("__probe")))
    result = next(map(hits.number, fetched), 0)
    return as_edges(hits.rows, role, hits.task, name, name, result)


PROBES = SpanKind("probe", "-e 'probe_PROG:*' (after perf probe -x PROG -a FUNC -a FUNC%return)", _probe_readers)


def chosen_pair(text: str) -> SpanKind:
    """For `START,END`, which nest within a thread, or `START,END,FIELD`, which pair by that field in any thread."""
    words = [word.strip() for word in text.split(",")]
    if len(words) not in (2, 3) or not all(words) or words[0] == words[1]:
        raise UsageError(f"'{text}' is not a pair of tracepoints", remedy="Write START,END or START,END,FIELD.")
    start, end, *field = words

    def read(role: Role, hits: Hits) -> SampleBatch:
        return as_edges(hits.rows, role, hits.number(*field) if field else hits.task, hits.names.id_of("pair", start))

    def readers(tracepoints: Tracepoints) -> dict[str, EdgeReader]:
        def in_full(wanted: str) -> str:
            for name in tracepoints:
                if wanted in (name, name.partition(":")[2]):
                    return name
            if not tracepoints:
                raise UsageError("the recording has no tracepoints", remedy=f"Record with -e {start},{end}.")
            raise unknown_name("tracepoint", wanted, tracepoints)

        return {in_full(start): partial(read, Role.START), in_full(end): partial(read, Role.END)}

    return SpanKind("pair", f"-e {start},{end}", readers, SecondStart.REPLACES if field else SecondStart.NESTS)
