import numpy as np
import pytest

from offperf.model.errors import UsageError
from offperf.perfdata.tracepoints.tracing_data import TraceFormats
from support.tracepoints import EVENT_ID, as_columns, payload, trace_format, tracing_data

FIELDS = {
    "short level": "h",
    "void * page": "Q",
    "char comm[8]": "8s",
    "custom_t pair[2]": "2I",
    "__data_loc u8[] key": "I",
}


def columns(order="<"):
    return as_columns([payload(FIELDS, -2, 0xF00, b"ls\0junk", 1, 2, 2 << 16 | 34, order=order, tail=b"\1\0")])


@pytest.mark.parametrize("order", "<>")
def test_each_field_is_a_column_of_its_own_type(order):
    found = trace_format(FIELDS, order=order)
    values = {name: found.column(name, *columns(order)) for name in found.fields}

    assert {name: column.tolist() for name, column in values.items()} == {
        "common_pid": [7],
        "level": [-2],
        "page": [0xF00],
        "comm": ["ls"],
        "pair": [[1, 2]],
        "key": ["\1\0"],
    }
    assert values["level"].dtype == np.int16


def test_raw_text_lists_the_events_own_fields():
    assert trace_format(FIELDS).raw_text(*columns()).tolist() == [
        " level=-2 page=0xf00 comm=ls pair=ARRAY[01, 00, 00, 00, 02, 00, 00, 00] key=ARRAY[01, 00]"
    ]


def test_an_unknown_field_gets_the_nearest_name():
    with pytest.raises(UsageError, match="Did you mean 'level'"):
        trace_format(FIELDS).column("levl", *columns())


def test_tracing_data_that_is_cut_keeps_the_formats_before_the_cut():
    whole = tracing_data(FIELDS, '""')
    late, early = TraceFormats(whole[:-14]), TraceFormats(whole[:-40])

    assert (late.name_of(EVENT_ID), early.name_of(EVENT_ID)) == ("demo:event", None)
    assert "cut short" in late.damage
