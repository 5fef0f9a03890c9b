"""The text of `offperf spans`."""

import json
from collections.abc import Iterator

from offperf.analysis.spans.summary import SlowSpan, SpanRow, SpanSummary
from offperf.model.escaping import one_line
from offperf.model.strings import valid_text

JSON_VERSION = 1
_UNITS = ((10**9, "s"), (10**6, "ms"), (10**3, "us"))
_BAR_WIDTH = 40
_SUBJECTS = {"lock": "lock {:#x}", "block": "sector {}"}


def duration_text(ns: float) -> str:
    return next((f"{ns / size:.2f} {unit}" for size, unit in _UNITS if ns >= size), f"{ns:.0f} ns")


def spans_text(summary: SpanSummary, *, histograms: int) -> str:
    """The table of spans, with a histogram for each of the first `histograms` rows."""
    lines = list(_table(summary.rows))
    for row in [row for row in summary.rows if row.lengths.count][:histograms]:
        lines += ["", f"# Lengths of {one_line(row.name.name)} ({row.name.kind})", *_histogram(row)]
    if summary.slowest:
        lines += ["", "# Slowest"]
    for span in summary.slowest:
        lines.append(_slow_line(span))
        lines += [one_line(f"{'':14}{function} ({binary})") for function, binary in span.stack]
    return "".join(f"{line}\n" for line in lines)


def _table(rows: list[SpanRow]) -> Iterator[str]:
    titles = "".join(f"{title:>11}" for title in ("Total", "Median", "99%", "Max"))
    yield f"#    Count{titles}  Partial  Kind     Name"
    for name, lengths, partial in rows:
        figures = (lengths.total, lengths.median, lengths.p99, lengths.longest)
        cells = "".join(f"{duration_text(ns) if lengths.count else '-':>11}" for ns in figures)
        yield f"{lengths.count:>10}{cells}{partial:>9}  {name.kind:<8} {one_line(name.name)}"


def _histogram(row: SpanRow) -> Iterator[str]:
    counts = row.lengths.histogram
    for bits in range(row.lengths.shortest.bit_length(), len(counts)):
        bar = "#" * -(-counts[bits] * _BAR_WIDTH // max(counts))
        yield f"{duration_text(1 << bits >> 1):>10} .. {duration_text(1 << bits):>9}{counts[bits]:>10}  {bar}".rstrip()


def _slow_line(span: SlowSpan) -> str:
    facts = [f"at {span.start_ns // 10**9}.{span.start_ns % 10**9 // 1000:06}", f"{span.thread.comm} {span.thread.tid}"]
    facts += [f"CPU {span.cpu}"] if span.cpu >= 0 else []
    facts += [_SUBJECTS[span.name.kind].format(span.subject)] if span.name.kind in _SUBJECTS else []
    facts += [f"result {span.result}"] if span.result else []
    return one_line(f"{duration_text(span.length_ns):>10}  {span.name.name}  {', '.join(facts)}")


def spans_json(summary: SpanSummary) -> str:
    rows = [
        {
            "kind": name.kind,
            "name": valid_text(name.name),
            "count": lengths.count,
            "partial": partial,
            "total_ns": lengths.total,
            **{
                f"{figure}_ns": ns if lengths.count else None
                for figure, ns in zip(("min", "median", "p99", "max"), lengths[2:6], strict=True)
            },
            "histogram": [{"below_ns": 1 << bits, "count": n} for bits, n in enumerate(lengths.histogram) if n],
        }
        for name, lengths, partial in summary.rows
    ]
    slowest = [
        {
            "kind": span.name.kind,
            "name": valid_text(span.name.name),
            "start_ns": span.start_ns,
            "duration_ns": span.length_ns,
            **span.thread._asdict(),
            "cpu": span.cpu if span.cpu >= 0 else None,
            "result": span.result,
            "stack": [{"symbol": function, "dso": binary} for function, binary in span.stack],
        }
        for span in summary.slowest
    ]
    return json.dumps({"version": JSON_VERSION, "spans": rows, "slowest": slowest}, indent=2) + "\n"
