"""The header, and samples and side records one by one."""

import json

import pyarrow as pa
import pytest

import offperf
from support.command import run_offperf
from support.paths import KALLSYMS, KALLSYMS_BOOT2, SYMFS, recording


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("offperf.model.batch.BATCH_SAMPLES", 97)


def opened(name, kallsyms=KALLSYMS):
    return offperf.open(recording(name), symfs=SYMFS, kallsyms=kallsyms)


def test_header_says_what_the_commands_print():
    header = opened("before").header
    printed = run_offperf("buildid-list", "-i", recording("before")).lines

    assert header.text == run_offperf("report", "--header-only", "-I", "-i", recording("before")).stdout
    assert [f"{build_id} {path}" for path, build_id in header.build_ids] == printed
    assert (header.arch, header.cpus_online, header.command_line[1]) == ("x86_64", 2, "record")
    assert f"total memory : {header.memory_bytes // 1024} kB" in header.text
    assert [(name, "sample_type" in settings) for name, settings in header.events] == [("cpu-clock", True)]


def test_samples_are_those_of_the_arrow_table():
    profile, query = opened("before"), {"inline": True, "hide_frames": "^mix$"}
    table = profile.to_arrow(**query).select(["time", "comm", "tid", "period", "dso", "symbol", "stack"])
    samples = [
        (one.time_ns, one.comm, one.tid, one.period, one.dso, one.symbol, [frame.symbol for frame in one.stack])
        for one in profile.script(**query)
    ]

    assert samples == [tuple(row.values()) for row in table.to_pylist()]
    assert len(samples) == len(profile.samples)


def test_frames_have_lines_on_request():
    profile = opened("before")
    plain, with_lines = (next(profile.script(symbols="hash_entries", lines=it)).stack[0] for it in (False, True))

    assert (plain.file, plain.line) == (None, None)
    assert with_lines.file.startswith("/src/demo/")
    assert with_lines.line > 0


def test_samples_of_all_tracepoints_come_in_time_order_with_their_fields():
    profile = opened("tracepoints")
    samples = list(profile.script())

    assert [one.time_ns for one in samples] == sorted(profile.samples.time_ns.tolist())
    assert len({one.event for one in samples}) > 2
    for event in {one.event for one in samples}:
        for name, column in profile.trace_fields(event).items():
            assert [one.fields[name] for one in samples if one.event == event] == column.tolist()


def test_data_addresses_are_given_where_recorded():
    printed = run_offperf("script", "-F", "addr", "-G", "-i", recording("faults")).lines

    assert [f"{one.addr:x}" for one in opened("faults").script()] == printed
    assert next(opened("before").script()).addr is None


def test_records_come_among_the_samples_as_in_script():
    flags = ("--json", "--show-task-events", "--show-mmap-events", "--show-switch-events", "-i", recording("sideband"))
    printed = [json.loads(line) for line in run_offperf("script", *flags).stdout.splitlines()]
    profile, types = opened("sideband"), "comm,fork,exit,mmap,switch"
    given = list(profile.script(records=types))

    assert [(one.time_ns, one.comm) for one in given] == [(one["time_ns"], one["comm"]) for one in printed]
    assert [one for one in given if one.type != "sample"] == list(profile.records(types))
    assert [one.fields["addr"] for one in profile.records("mmap")] == [
        int(one["record"]["addr"], 16) for one in printed if one["type"].startswith("mmap")
    ]


def test_text_pokes_are_named():
    pokes = [one.fields for one in opened("textpoke", KALLSYMS_BOOT2).records() if one.type == "text_poke"]

    assert any(poke["symbol"] and poke["old"] != poke["new"] and isinstance(poke["new"], bytes) for poke in pokes)


@pytest.mark.parametrize("query", [{"event": "nothing"}, {"focus": "("}, {"records": "mmaps"}, {"weight": "size"}])
def test_wrong_query_fails_before_any_sample_is_asked_for(query):
    with pytest.raises(offperf.OffperfError):
        opened("before").script(**query)


@pytest.mark.parametrize(
    ("name", "table", "event"),
    [("before", "samples", None), ("before", "frames", None), ("tracepoints", "tracepoints", "sys_enter")],
)
def test_stream_gives_the_table_in_batches(name, table, event):
    profile = opened(name)
    batches = list(profile.to_arrow(table, event=event, stream=True))

    assert len(batches) > 1
    assert pa.Table.from_batches(batches).to_pylist() == profile.to_arrow(table, event=event).to_pylist()
