"""From a recording with an Arm SPE trace to what the commands print."""

import random

import pytest

import offperf
from offperf.model import batch
from offperf.objfile.elf import ElfFile
from offperf.perfdata.attr import SampleField
from offperf.perfdata.features import Feature
from offperf.perfdata.memory_source import MemorySource
from offperf.perfdata.records import RecordType
from support import spe
from support.aux_trace import add_aux_record, add_piece
from support.builder import BASIC, EventSpec
from support.command import run_offperf
from support.paths import SYMFS
from support.spe import BRANCH, LOAD, STORE, Op, add_switch, encode, spe_recording

HIT = spe.L1_ACCESS | spe.TLB_ACCESS
MIX = [
    Op(0x1000, 10, tid=7),
    Op(0x1004, 20, LOAD, HIT, 5, 7, 0x8000, 0x18000, source=0),
    Op(0x1008, 30, LOAD, HIT | spe.L1_REFILL | spe.LLC_ACCESS | spe.LLC_MISS, 300, 7, 0x9000, source=14),
    Op(0x100C, 40, STORE, HIT | spe.TLB_WALK, 45, 7, 0xA000),
    Op(0x1010, 50, (2, 1), spe.MISPREDICTED, 9, 7, target=0x1100),
    Op(0x1014, 60, BRANCH, latency=2, tid=7, target=0x1200),
]


def with_operations(operations, **options):
    rec = spe_recording(**options)
    add_piece(rec, encode(operations))
    return rec


def script(tmp_path, rec, fields, *arguments):
    return run_offperf("script", "-i", rec.write(tmp_path), "--ns", "-F", fields, *arguments)


def test_a_record_gives_a_sample_of_each_event_that_it_shows(tmp_path):
    result = script(tmp_path, with_operations(MIX), "event,ip")

    assert result.stderr == ""
    assert result.lines == [
        *(f"{event}: 1004" for event in ("l1d-access", "tlb-access", "memory")),
        *(f"{event}: 1008" for event in ("l1d-miss", "l1d-access", "llc-miss", "llc-access", "tlb-access", "memory")),
        *(f"{event}: 100c" for event in ("l1d-access", "tlb-miss", "tlb-access", "memory")),
        "branch-miss: 1010",
    ]


def test_diff_has_a_table_for_each_event_with_samples(tmp_path):
    paths = [with_operations(MIX[:count]).write(tmp_path, f"{count}.data") for count in (2, 1)]

    tables = [line for line in run_offperf("diff", *paths).lines if line.startswith("# Event")]

    assert tables == [f"# Event '{event}'" for event in ("l1d-access", "tlb-access", "memory")]


@pytest.mark.parametrize("form", ["file", "pipe", "compressed", "big-endian"])
def test_a_memory_sample_has_its_addresses_and_latency(tmp_path, form):
    rec = with_operations(MIX, big_endian=form == "big-endian")
    if form == "compressed":
        rec.compress()
    (tmp_path / "in").write_bytes(rec.pipe_bytes() if form == "pipe" else rec.file_bytes())

    result = run_offperf("script", "-i", tmp_path / "in", "--itrace=M", "-F", "comm,addr,weight,phys_addr")

    assert result.lines == ["app 8000 5 18000", "app 9000 300 0", "app a000 45 0"]


@pytest.mark.parametrize("words_per_cpu", [3, 4, 7])
def test_the_newer_layout_gives_all_branches_and_instructions(tmp_path, words_per_cpu):
    rec = with_operations(MIX[4:], models=[spe.NEOVERSE_V2], words_per_cpu=words_per_cpu)

    assert script(tmp_path, rec, "event,addr,weight").lines == [
        *("branch: 1100 9", "instructions: 1100 9", "branch: 1200 2", "instructions: 1200 2")
    ]


def test_an_event_that_is_named_is_made(tmp_path):
    assert script(tmp_path, with_operations(MIX), "ip", "-e", "branch").lines == ["1010", "1014"]


def test_calls_and_returns_can_be_picked(tmp_path):
    rec = with_operations([Op(0x1000 + 4 * kind, 10, (2, kind << 3), tid=7) for kind in range(4)])

    assert [script(tmp_path, rec, "ip", f"--itrace={letter}").lines for letter in "cr"] == [["1004"], ["1008"]]


def test_a_period_thins_out_and_a_skip_drops_the_start(tmp_path):
    assert script(tmp_path, with_operations(MIX), "period,ip", "--itrace=i2is1").lines == ["2 100c", "2 1014"]


@pytest.mark.parametrize(("letters", "words"), [("Mgp", "nothing for p, g"), ("i10us", "by count and not by time")])
def test_what_a_trace_cannot_answer_is_said(tmp_path, letters, words):
    assert words in script(tmp_path, with_operations(MIX), "ip", f"--itrace={letters}").stderr


def test_decoding_can_be_turned_off(tmp_path):
    assert script(tmp_path, with_operations(MIX), "ip", "--no-itrace")[1:] == ("", "")


def sources(tmp_path, rec):
    words = (int(line.split()[0], 16) for line in script(tmp_path, rec, "data_src", "--itrace=M").lines)
    return [(source.level, source.snoop) for source in map(MemorySource.decode, words)]


@pytest.mark.parametrize("words_per_cpu", [3, 4, 7])
def test_each_cpu_has_the_codes_of_its_own_model(tmp_path, words_per_cpu):
    models = [spe.NEOVERSE_V2, spe.AMPERE_ONE, spe.HIP12, spe.UNLISTED]
    rec = spe_recording(models=models, words_per_cpu=words_per_cpu)
    for cpu in range(4):
        add_piece(rec, encode([Op(0x1000, 10 + cpu, LOAD, HIT | spe.L1_REFILL, tid=7, source=8)]), index=cpu, cpu=cpu)

    assert sources(tmp_path, rec) == [("L2 hit", "None"), ("L1 hit", "None"), ("RAM hit", "None"), ("L1 miss", "N/A")]


def test_without_a_code_the_events_say_where_the_data_was(tmp_path):
    missed = HIT | spe.L1_REFILL
    events = [missed | spe.L2_ACCESS, missed | spe.LLC_ACCESS | spe.SNOOPED | spe.MODIFIED, missed | spe.RECENT]
    rec = with_operations([Op(0x1000, 10, LOAD, own, tid=7) for own in events])

    assert sources(tmp_path, rec) == [("L2 hit", "N/A"), ("L3 hit", "HitM"), ("LFB/MAB hit", "N/A")]


def test_vector_operations_are_told_apart(tmp_path):
    kinds = [((0, 0x1C), 0), ((1, 0x1C), spe.PARTIAL), ((1, 0x9D), spe.PARTIAL | spe.EMPTY), ((0, 0x08), 0)]
    kinds += [((0, 0x88), 0), ((1, 4), 0), ((2, 8), 0)]
    operations = [Op(0x1000, 10, kind, bits, tid=7) for n, (kind, bits) in enumerate(kinds) for _ in range(9 - n)]

    arguments = ("--stdio", "-q", "--itrace=i1i", "-F", "sample,simd", "-s", "sample,simd")
    result = run_offperf("report", "-i", with_operations(operations).write(tmp_path), *arguments)

    assert result.lines == ["9 [f] SVE", "8 [p] SVE", "7 [e] SVE", "6 [d] SVE", "5 [.] SME", "4 [.] ASE", "3"]


def test_the_records_of_several_cpus_come_in_time_order(tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "BATCH_SAMPLES", 16)
    chance, rec = random.Random(1), spe_recording()
    cpu_at = {time: chance.choice((0, 0, 0, 1, 2, 5)) for time in range(1, 400)}
    for cpu in (0, 1, 2, 5):
        data = [Op(0x1000, time, tid=7).encoded().ljust(64, b"\0") for time in cpu_at if cpu_at[time] == cpu]
        for at in range(0, len(data), 10):
            add_piece(rec, b"".join(data[at : at + 10]), offset=64 * at, index=cpu, cpu=cpu)

    lines = script(tmp_path, rec, "cpu,time", "--itrace=i1i").lines

    assert lines == [f"[{cpu:03}] 0.{time:09}:" for time, cpu in cpu_at.items()]


def test_without_context_packets_switches_say_who_ran(tmp_path):
    rec = spe_recording()
    rec.fork(9, 5)
    rec.comm("other", 6, pid=9, is_exec=True)
    rec.mmap(0x1000, 0x1000, "/other", 7, pid=9)
    add_switch(rec, 20, 0, 7, 9)
    add_switch(rec, 30, 1, 9, 7)
    for cpu, times in enumerate([(10, 40), (15, 45)]):
        add_piece(rec, encode(Op(0x1000, time) for time in times), index=cpu, cpu=cpu)

    assert script(tmp_path, rec, "comm,ip,dso", "--itrace=i1i").lines == [
        *("app 1000 (/app)", "other 1000 (/other)", "other 1000 (/other)", "app 1000 (/app)")
    ]


def test_a_thread_belongs_to_the_process_that_had_its_id_then(tmp_path):
    rec = spe_recording()
    rec.fork(7, 5, tid=8)
    rec.fork(8, 30)
    add_piece(rec, encode([Op(0x1000, 10, tid=8), Op(0x1000, 40, tid=8), Op(0x1000, 50, tid=99)]))

    assert script(tmp_path, rec, "pid,tid", "--itrace=i1i").lines == ["7/8", "8/8", "99/99"]


@pytest.mark.parametrize("timed", [False, True])
def test_without_timestamps_a_record_has_the_mappings_of_its_stretch(tmp_path, timed):
    rec, data = spe_recording(timed=timed), Op(0x1000).encoded().ljust(32, b"\0")
    add_aux_record(rec, 0, 32, time_ns=10)
    rec.mmap(0x1000, 0x1000, "/later", 20)
    add_aux_record(rec, 32, 32, time_ns=30)
    add_piece(rec, 2 * data, cpu=-1, tid=7)

    assert script(tmp_path, rec, "tid,ip,dso", "--itrace=i1i").lines == ["7 1000 (/app)", "7 1000 (/later)"]


def test_without_timestamps_a_cpus_record_is_of_the_thread_that_announced_it(tmp_path):
    rec = spe_recording(timed=False)
    for cpu, pids in enumerate([(7, 9), (11, 7)]):
        for at, pid in enumerate(pids):
            add_aux_record(rec, 32 * at, 32, pid=pid, cpu=cpu)
        add_piece(rec, 2 * Op(0x1000).encoded().ljust(32, b"\0"), index=cpu, cpu=cpu)

    assert script(tmp_path, rec, "tid,cpu", "--itrace=i1i").lines == ["7 [000]", "9 [000]", "11 [001]", "7 [001]"]


def test_recorded_samples_and_side_records_keep_their_places(tmp_path):
    clock = EventSpec(fields=BASIC | SampleField.CPU | SampleField.ADDR)
    rec = with_operations(MIX, more_events=[clock])
    rec.sample(0x1500, 25, event=2, addr=0x77)
    rec.comm("renamed", 35)

    result = script(tmp_path, rec, "comm,addr", "--itrace=M", "--show-task-events")
    report = run_offperf("report", "-i", tmp_path / "perf.data", "--stdio", "-q", "--itrace=M", "-n", "-s", "cpu")

    assert result.lines[1:] == [
        "app 8000",
        "app 77",
        "app 9000",
        "renamed PERF_RECORD_COMM: renamed:7/7",
        "renamed a000",
    ]
    assert report.lines == ["100.00% 1 000", "100.00% 3 000"]


def test_losses_are_told(tmp_path):
    rec = spe_recording()
    add_aux_record(rec, 0, 64, flags=1 | 8, time_ns=5)
    add_piece(rec, b"\x13\x13" + encode(MIX))
    (tmp_path / "cut").write_bytes(rec.pipe_bytes()[:-20])

    result = run_offperf("script", "-i", tmp_path / "cut", "--itrace=i1i", "-F", "ip")

    assert len(result.lines) == 5
    for words in ("ran full 1 times", "samples were dropped", "2 bytes of the trace", "1 records of the trace are cut"):
        assert words in result.stderr


@pytest.mark.parametrize("words", [[], [2, 2**64 - 1, 9, 1], [2, 4, 9, 5, 0x1010101010101010, 0, 2**63, 1]])
def test_damaged_settings_cost_no_sample(tmp_path, words):
    rec = with_operations(MIX)
    rec.records[1] = rec.record(RecordType.AUXTRACE_INFO, rec.pack("II", 4, 0) + rec.words(words))

    assert script(tmp_path, rec, "ip", "--itrace=M").lines == ["1004", "1008", "100c"]


def test_mem_mode_weighs_by_latency(tmp_path):
    path = with_operations(MIX).write(tmp_path)

    result = run_offperf("report", "-i", path, "--stdio", "-q", "--mem-mode", "-e", "memory", "-s", "mem,tlb")

    assert result.lines == ["85.71% RAM hit Walker hit", "12.86% N/A Walker miss", "1.43% L1 hit Walker hit"]


def test_a_branch_says_what_it_was_and_how_it_went(tmp_path):
    kinds = [(0, 0), (1, spe.NOT_TAKEN), (1, spe.NOT_TAKEN | spe.MISPREDICTED), (8, 0), (18, spe.MISPREDICTED)]
    rec = with_operations([Op(0x1000, 10, (2, kind), bits, 3, 7, target=0x2000) for kind, bits in kinds])

    assert script(tmp_path, rec, "flags,brstack", "--itrace=i1il").lines == [
        "jmp 0x1000/0x2000/P/-/-/3//-",
        "jcc/not_taken/",
        "jcc/miss,not_taken/",
        "call 0x1000/0x2000/P/-/-/3/CALL/-",
        "return/miss/ 0x1000/0x2000/M/-/-/3/RET/-",
    ]


def test_annotate_doctor_and_pack_see_the_code_of_the_trace(tmp_path):
    rec = spe_recording()
    rec.features[Feature.ARCH] = rec.string("x86_64")
    rec.mmap(0x500000, 0x10000, "/opt/demo/bin/ledger")
    start = 0x500000 + ElfFile.open(SYMFS / "opt/demo/bin/ledger").entry
    add_piece(rec, encode([Op(start, 10, LOAD, HIT, tid=7)] * 3 + [Op(0x1000, 20, tid=7)]))
    options = ("-i", rec.write(tmp_path), "--symfs", SYMFS)

    annotated = run_offperf("annotate", *options, "--stdio", "--itrace=M", "-n", "--no-source")

    assert "for memory (3 samples" in annotated.stdout
    assert "4 samples, 75.00% in named functions" in run_offperf("doctor", *options).stdout
    assert "ledger" in run_offperf("pack", *options, "--dry-run").stdout


def test_python_takes_the_same_letters(tmp_path):
    profile = offperf.open(with_operations(MIX).write(tmp_path))

    assert [(row.comm, row.samples) for row in profile.report(sort="comm", itrace="i2i")] == [("app", 3)]
    assert [row.samples for row in profile.report(sort="comm", event="memory")] == [3]
    assert ("memory" in profile.events, len(profile.samples)) == (True, 14)
