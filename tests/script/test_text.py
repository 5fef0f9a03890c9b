"""The fields, filters and time options of `script`."""

import pytest

from offperf.perfdata.attr import SampleField as F
from offperf.perfdata.features import Feature
from offperf.perfdata.records import RecordType
from support.builder import BASIC, MARK_USER, EventSpec, RecordingBuilder
from support.command import run_offperf
from support.paths import SYMBOL_FLAGS, recording


def script(name, *flags, status=0):
    return run_offperf("script", "-i", recording(name), *SYMBOL_FLAGS, *flags, status=status)


def test_default_line_is_perfs():
    assert (
        "          ledger     151    11.255453:     250000 cpu-clock:  "
        "    562945cd93e2 merkle_root+0x12 (/opt/demo/bin/ledger)" in script("flat").stdout.splitlines()
    )


def test_symoff_counts_from_the_symbol_in_user_and_kernel_code():
    lines = script("flat", "-F", "ip,sym,symoff").lines

    assert lines[0] == "ffffffffae87fd39 mas_preallocate+0x19"
    assert "562945cd92d0 find_account+0x0" in lines
    assert not any("[unknown]+" in line for line in lines)


def test_inlined_frames_share_the_offset_of_their_symbol():
    text = script("before", "--inline", "-F", "ip,sym,symoff,dso").stdout

    assert "\t    562961863280 mix+0x30 (inlined)\n\t    562961863280 hash_entry+0x30 (inlined)\n" in text
    assert "\t    562961863280 hash_entries+0x30 (/opt/demo/v1/ledger)\n" in text


def test_branch_samples_have_symoff_on_both_sides():
    lines = script("synthetic-bts", "-F", "ip,sym,symoff,addr").lines

    assert lines[0].startswith("ffffffffaea01921 native_irq_return_iret+0x0 => 7f098bd59ba0")
    assert any(line.endswith("find_account+0x0") and "post_entries+0x" in line for line in lines)


def test_page_faults_name_the_data_they_touch():
    assert any(" _DYNAMIC+0x" in line for line in script("faults", "-F", "addr,sym,symoff").lines)


def test_fields_can_be_added_and_removed():
    assert script("flat", "-F", "-period,-event,-dso,-symoff", "-F", "+pid").lines[0].split()[1::2] == [
        "151/151",
        "ffffffffae87fd39",
    ]


def test_prefix_chooses_the_events(tmp_path):
    rec = RecordingBuilder(events=[EventSpec("cycles", type=0), EventSpec("cpu-clock")])
    rec.sample(0xA, 1, event=0)
    rec.sample(0xB, 2, event=1)
    path = rec.write(tmp_path)

    assert run_offperf("script", "-i", path, "-F", "hw:ip", "-F", "sw:event").lines == ["a", "cpu-clock:"]
    assert run_offperf("script", "-i", path, "-F", "ip", "-F", "hw:").lines == ["b"]


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ("symof", "Did you mean 'symoff'?"),
        ("ip,symoff", "Add sym"),
        ("ip,+sym", "mixes"),
        ("cpu", "--sample-cpu"),
        ("+tod", "CLOCK_MONOTONIC"),
        ("+metric", "does not have perf's 'metric' field"),
        ("soft:ip", "unknown event type"),
    ],
)
def test_impossible_fields_are_explained(fields, says):
    assert says in script("flat", "-F", fields, status=2).stderr


@pytest.fixture
def timed(tmp_path):
    rec = RecordingBuilder(fields=F.CPU)
    rec.features[Feature.CLOCK_DATA] = rec.pack("IIQQ", 1, 1, 86400 * 10**9, 0)
    for second in (1, 2, 4, 11):
        rec.sample(second, second * 10**9 + 5, cpu=second % 2, pid=second)
    return rec.write(tmp_path)


@pytest.mark.parametrize(
    ("flags", "seconds"),
    [
        (["--reltime"], [0, 1, 3, 10]),
        (["--deltatime"], [0, 1, 2, 7]),
        (["--time", "2,4.5"], [2, 4]),
        (["--time", ",1.5 10,"], [1, 11]),
        (["--time", "20%/2"], [4]),
        (["--time", "0%-20%,90%-100%"], [1, 2, 11]),
        (["--reltime", "--time", "1,"], [0, 2, 9]),
        (["-C", "1"], [1, 11]),
        (["--pid", "2,11"], [2, 11]),
        (["--comms", ":4"], [4]),
        (["-S", "0x2", "--addr-range", "3"], [2, 4]),
    ],
)
def test_time_options_and_filters(timed, flags, seconds):
    assert run_offperf("script", "-i", timed, "-F", "time", *flags).lines == [f"{s}.000000:" for s in seconds]


def test_time_of_day(timed):
    assert run_offperf("script", "-i", timed, "-F", "tod", "--ns").lines[0] == "1970-01-02 00:00:01.000000005"


def test_symbol_and_binary_filters():
    assert set(script("flat", "-F", "ip,sym", "-S", "crc_byte,main", "--dsos", "libcodec.so").stdout.split()[1::2]) == {
        "crc_byte"
    }


def test_chains_stop_at_a_depth_or_a_function():
    def deepest(*flags):
        samples = script("before", "-F", "ip,sym", "-S", "crc_byte", *flags).stdout.strip().split("\n\n")
        return {sample.split()[-1] for sample in samples}

    assert deepest("--max-stack", "1") == {"crc_byte"}
    assert deepest("--stop-bt", "write_journal") == {"write_journal"}


def test_instructions_and_source():
    lines = script("flat", "-F", "ip,sym,symoff,insn,insnlen,disasm,srccode", "-S", "merkle_root").lines

    assert "562945cd93e2 merkle_root+0x12 ilen: 3 insn: 41 89 c5 movl %eax, %r13d" in lines
    assert any(line.startswith("|") and "merkle_root(" in line for line in lines)


def test_brstackoff_gives_offsets_in_the_binary(tmp_path):
    rec = RecordingBuilder(fields=F.BRANCH_STACK)
    rec.mmap(0x7000, 0x1000, "/lib.so", offset=0x2000)
    rec.sample(0x7000, branches=[(0x7010, 0x7020, 1)])

    result = run_offperf("script", "-i", rec.write(tmp_path), "-F", "brstackoff,dso")

    assert result.lines == ["0x2010 (/lib.so)/0x2020 (/lib.so)/M/-/-/0//-"]


@pytest.mark.parametrize("cpu", [0, F.CPU])
def test_switch_records_among_two_events(tmp_path, cpu):
    rec = RecordingBuilder(events=[EventSpec("a", BASIC | cpu), EventSpec("b", BASIC)])
    rec.sample(1, 10, event=0)
    rec.sample(1, 30, event=1)
    rec.side(RecordType.SWITCH, b"", 20, misc=1 << 13, event=1)

    result = run_offperf("script", "-i", rec.write(tmp_path), "-F", "tid,event", "--show-switch-events")

    assert result.lines == ["7 a:", "7 PERF_RECORD_SWITCH OUT", "7 b:"]


def test_task_and_mmap_records():
    text = script("plugins", "-G", "--show-task-events", "--show-mmap-events").stdout

    assert "PERF_RECORD_COMM exec: supervisor:" in text
    assert text.index("r-xp /opt/demo/lib/libgzip.so") < text.index("(/opt/demo/lib/libgzip.so)")


def test_switch_events_bound_the_samples(tmp_path):
    rec = RecordingBuilder(events=[EventSpec(name) for name in ("on", "off", "work")])
    for time_ns, event in enumerate([2, 0, 2, 1, 2], 1):
        rec.sample(time_ns, time_ns, event=event)
    command = ("script", "-i", rec.write(tmp_path), "-F", "ip", "--switch-on", "on", "--switch-off", "off")

    assert run_offperf(*command).lines == ["3"]
    assert run_offperf(*command, "--show-on-off-events").lines == ["2", "3", "4"]


def test_order_holds_across_many_blocks(tmp_path):
    rec = RecordingBuilder(events=[EventSpec("a", BASIC | F.CALLCHAIN), EventSpec("b")])
    for n in range(1, 12000):
        if n % 7:
            rec.sample(n, n * 1000, event=n % 2, chain=[MARK_USER, n])
        else:
            rec.side(RecordType.SWITCH, b"", n * 1000)

    result = run_offperf("script", "-i", rec.write(tmp_path), "-F", "time", "--show-switch-events")

    assert [line.partition(":")[0] for line in result.lines] == [f"0.{n:06}" for n in range(1, 12000)]


def test_sym_without_an_address_says_why_it_prints_nothing():
    assert "Add ip or addr" in script("flat", "-F", "comm,sym,symoff").stderr
    assert "Add ip or addr" not in script("flat", "-F", "-ip").stderr


def test_older_perfs_spelling_of_fields_works_beside_force():
    command, fields = ("script", "-i", recording("flat")), "sw:comm,tid,time,ip,sym"
    chosen, usual = run_offperf(*command, "-F", fields).stdout, run_offperf(*command).stdout

    assert run_offperf(*command, "-f", fields).stdout == chosen != usual
    assert run_offperf(*command, "-f", "-f", fields, "-f").stdout == chosen
    assert run_offperf("script", "-f", *command[1:]).stdout == usual
