"""`script --json`."""

import json

import pytest

from offperf.perfdata.attr import SampleField as F
from support.builder import RecordingBuilder
from support.command import run_offperf
from support.paths import KALLSYMS_BOOT2, SYMBOL_FLAGS, recording


def objects(path, *flags):
    text = run_offperf("script", "--json", "-i", path, *SYMBOL_FLAGS, *flags).stdout
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize("name", ["[net 0]", "a", "x;y 12", 'q"\\\n', "caf\udce9"])
def test_thread_names_are_exact(tmp_path, name):
    rec = RecordingBuilder(fields=F.CALLCHAIN)
    rec.comm(name)
    rec.sample(0x10, 5, period=3)

    assert objects(rec.write(tmp_path)) == [
        {
            "type": "sample",
            "comm": name,
            "pid": 7,
            "tid": 7,
            "time_ns": 5,
            "period": 3,
            "event": "cpu-clock",
            "ip": "0x10",
            "symbol": None,
            "symbol_offset": None,
            "unresolved": "no_mapping",
            "dso": None,
            "stack": [],
        }
    ]


def test_stacks_agree_with_the_text():
    flags = ("--inline", "-F", "ip,sym")
    frames = [frame for sample in objects(recording("before"), *flags) for frame in sample["stack"]]
    text = run_offperf("script", "-i", recording("before"), *SYMBOL_FLAGS, *flags)

    assert [f"{f['ip'][2:]} {f['symbol'] or '[unknown]'}{' (inlined)' * f['inlined']}" for f in frames] == text.lines


def test_source_and_instructions():
    sample = objects(recording("flat"), "-F", "ip,srcline,insn,srccode", "-S", "0x562945cd93e2")[0]

    assert (sample["file"], sample["insn"]) == ("ledger.c", "4189c5")
    assert sample["line"] > 0
    assert sample["srccode"].strip()


def test_tracepoint_fields_keep_their_types():
    switch = next(found for found in objects(recording("tracepoints")) if found["event"] == "sched:sched_switch")

    assert switch["trace"].startswith(f"prev_comm={switch['fields']['prev_comm']} prev_pid={switch['tid']} ")
    assert switch["fields"]["prev_pid"] == switch["tid"]


def test_branches_and_registers(tmp_path):
    rec = RecordingBuilder(fields=F.BRANCH_STACK | F.REGS_USER)
    rec.events[0] = rec.events[0]._replace(user_regs=1)
    rec.sample(1, 1, branches=[(1, 2, 1)], regs=[0xFF])
    rec.sample(1, 2)

    first, second = objects(rec.write(tmp_path), "-F", "brstack,uregs")

    assert [(b["from"], b["to"], b["mispredicted"]) for b in first["branches"]] == [
        ({"ip": "0x1"}, {"ip": "0x2"}, True)
    ]
    assert (first["uregs"], second["uregs"], second["branches"]) == ({"abi": 2, "AX": "0xff"}, None, [])


def test_side_band_records():
    shown = [f"--show-{kind}-events" for kind in ("text-poke", "bpf", "task", "mmap")]
    found = objects(recording("textpoke"), "--kallsyms", KALLSYMS_BOOT2, *shown)
    poke = next(entry["record"] for entry in found if entry["type"] == "text_poke" and not entry["record"]["old"])

    assert {entry["type"] for entry in found} >= {"sample", "ksymbol", "bpf_event", "comm", "fork", "mmap2"}
    assert poke == {
        "addr": "0xffffffffc03db000",
        "symbol": "kprobe_insn_page",
        "symbol_offset": 0,
        "old": "",
        "new": "4155cc",
    }
