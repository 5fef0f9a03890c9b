import re

import pytest

from offperf.perfdata.attr import BRANCH_CALL_STACK
from offperf.perfdata.attr import SampleField as F
from offperf.perfdata.records import RecordType
from support.builder import BASIC, MARK_USER, EventSpec, RecordingBuilder
from support.command import run_offperf
from support.paths import SYMBOL_FLAGS, recording


def decoded(builder, folder, *options):
    """The dump without its bytes."""
    lines = run_offperf("report", "-D", *options, "-i", builder.write(folder)).lines
    return [line for line in lines if not re.match(r"\.$|\. [0-9a-f]{4}:|\. \.\.\. raw|0x\w+@", line)]


def test_stats_count_records_by_type_and_samples_by_event(tmp_path):
    builder = RecordingBuilder(events=[EventSpec("busy"), EventSpec("idle")])
    builder.sample(0x1000)
    builder.sample(0x1000)
    builder.side(RecordType.LOST_SAMPLES, builder.words([30]))
    builder.add(99)

    assert run_offperf("report", "--stats", "-i", builder.write(tmp_path)).lines == [
        "Aggregated stats:",
        "TOTAL events: 4",
        "SAMPLE events: 2 (50.0%)",
        "LOST_SAMPLES events: 1 (25.0%)",
        "TYPE_99 events: 1 (25.0%)",
        "busy stats:",
        "SAMPLE events: 2",
        "LOST_SAMPLES events: 30",
    ]


def test_the_dump_shows_each_byte_of_each_record_at_its_offset():
    path = recording("sideband")
    whole, text = path.read_bytes(), run_offperf("report", "-D", "-i", path).stdout
    records = re.findall(r"^(0x\w+)@.*\n\.\n.*size (\d+) bytes\n((?:\.  .*\n)+)", text, re.MULTILINE)

    assert f"TOTAL events: {len(records):10}" in text
    for offset, size, lines in records:
        shown = bytes.fromhex(" ".join(line[10:57] for line in lines.splitlines()))
        assert shown == whole[int(offset, 16) :][: int(size)]


def test_script_follows_each_dumped_sample_with_its_line():
    arguments = ("-i", recording("tracepoints"), *SYMBOL_FLAGS)
    dump = run_offperf("script", "-D", *arguments).lines
    after_samples = [dump[index + 1] for index, line in enumerate(dump) if line.startswith("...... dso:")]
    assert after_samples == run_offperf("script", *arguments).lines


def test_a_real_dump_decodes_what_perf_wrote_about_the_run():
    text = run_offperf("script", "-D", "-i", recording("textpoke")).stdout
    for part in (
        "PERF_RECORD_CPU_MAP: 0-1\n",
        "... unit:  msec\n",
        "... Time Shift      31\n",
        " ... id: ",
        "New bytes: ",
    ):
        assert part in text


@pytest.mark.parametrize("big_endian", [False, True])
def test_each_part_of_a_sample_is_decoded(big_endian, tmp_path):
    fields = BASIC | F.READ | F.CALLCHAIN | F.REGS_USER | F.WEIGHT | F.DATA_SRC | F.DATA_PAGE_SIZE
    builder = RecordingBuilder(
        events=[EventSpec(fields=fields, read_format=0b1101, user_regs=1)], big_endian=big_endian
    )
    parts = {"chain": [MARK_USER, 0x10], "regs": [0xAB], "weight": 9, "data_src": 0x42, "data_page_size": 4096}
    builder.sample(0x10, 5, period=3, read=[1, 0x77, 3, 100], **parts)
    first, *rest = decoded(builder, tmp_path)

    assert first.endswith("PERF_RECORD_SAMPLE(IP, 0x2): 7/7: 0x10 period: 3 addr: 0")
    assert rest[: rest.index("Aggregated stats:")] == [
        "... FP chain: nr:2",
        "..... 0: fffffffffffffe00",
        "..... 1: 0000000000000010",
        "... user regs: mask 0x1 ABI 64-bit",
        ".... AX 0x00000000000000ab",
        "... weight: 9",
        ". data_src: 0x42",
        ".. data page size: 4K",
        "... sample_read:",
        "...... time enabled 0000000000000077",
        ".... group nr 1",
        "..... id 0000000000000064, value 0000000000000003",
        "... thread: :7:7",
        "...... dso: <not found>",
    ]


@pytest.mark.parametrize(
    ("branch_type", "lines"),
    [
        (0, ["... branch stack: nr:1", "..... 0: 0000000000000020 -> 0000000000000030 5 cycles M 0 CALL"]),
        (BRANCH_CALL_STACK, ["... branch callstack: nr:2", "..... 0: 0000000000000030"]),
    ],
)
def test_branches_are_decoded(branch_type, lines, tmp_path):
    builder = RecordingBuilder(events=[EventSpec(fields=BASIC | F.BRANCH_STACK, branch_type=branch_type)])
    builder.sample(0x10, branches=[(0x20, 0x30, 1 | 5 << 4 | 4 << 20)])
    assert decoded(builder, tmp_path)[1:3] == lines


@pytest.mark.parametrize(("options", "times"), [([], ["1", "2"]), (["--disable-order"], ["2", "1"])])
def test_records_come_in_time_order_unless_that_is_turned_off(options, times, tmp_path):
    builder = RecordingBuilder()
    builder.sample(0x10, 2)
    builder.comm("early", 1)
    assert [line.split()[0] for line in decoded(builder, tmp_path, *options) if "PERF_RECORD" in line] == times


def test_a_record_that_is_too_short_is_marked(tmp_path):
    builder = RecordingBuilder()
    builder.add(RecordType.THREAD_MAP, builder.words([2**60]))
    assert decoded(builder, tmp_path)[0].endswith("PERF_RECORD_THREAD_MAP [the record is too short]")
