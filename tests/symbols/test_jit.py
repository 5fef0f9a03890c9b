import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offperf import _native
from offperf.model.diagnostics import Cause
from offperf.objfile.jit_map import read_jit_map
from offperf.perfdata.attr import SampleField
from offperf.perfdata.records import RecordType
from support.builder import BASIC, RecordingBuilder
from support.command import run_offperf
from support.elf_writer import one_function
from support.jit import CODE, PID, Dump, MonotonicRecording, jit_recording
from support.naming import load, names, names_in, sampled_locations, warnings_in


def with_map(tmp_path, contents, *offsets):
    (tmp_path / "tmp").mkdir()
    (tmp_path / f"tmp/perf-{PID}.map").write_bytes(contents)
    return load(jit_recording(tmp_path, [(200, offset) for offset in offsets], marker=False), symfs=tmp_path)


@pytest.mark.parametrize(
    "contents",
    [
        b"7f1200000000 20 JS:*f app.js:1 \xff\n",
        b"$ cat perf.map\r\n\r\n0x7F1200000000 0x20 JS:*f app.js:1 \xff\r\n",
        b"\xef\xbb\xbf00007f1200000000\t00000020\tJS:*f app.js:1 \xff",
    ],
)
def test_map_is_read_under_the_symfs_however_it_is_spelled(tmp_path, contents):
    assert names_in(with_map(tmp_path, contents, 4, 0x20)) == ["JS:*f app.js:1 \udcff+0x4", Cause.NO_SYMBOL]


def test_later_line_of_a_map_wins_and_the_overlap_is_noted(tmp_path):
    profile = with_map(
        tmp_path, b"7f1200000010 40 old\n7f1200000000 20 new\n7f1200000030 8 newest\n", 0x18, 0x28, 0x30, 0x40
    )

    assert names_in(profile) == ["new+0x18", "old+0x18", "newest+0x0", "old+0x30"]
    assert "later line wins" in warnings_in(profile)["jit-map-overlaps"]


def test_overlaps_that_leave_no_sampled_name_in_doubt_are_not_noted(tmp_path):
    """Ruby's YJIT writes a line for each block, and starts the next block over the last one's jump."""
    profile = with_map(tmp_path, b"7f1200000000 10 a\n7f120000000b 10 a\n7f1200000016 10 b\n", 0xC, 0x1B)

    assert names_in(profile) == ["a+0x1", "b+0x5"]
    assert "jit-map-overlaps" not in warnings_in(profile)


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 12), st.sampled_from("abc")), min_size=1, max_size=8))
def test_an_address_is_disputed_if_lines_of_different_names_cover_it(lines):
    text = "".join(f"{start:x} {size:x} {name}\n" for start, size, name in lines)

    found = read_jit_map(memoryview(text.encode()), "map").is_disputed(np.arange(45, dtype=np.uint64))

    covering = ({name for start, size, name in lines if start <= at < start + size} for at in range(45))
    assert found.tolist() == [len(own) > 1 for own in covering]


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=12))
def test_last_range_that_holds_an_address_owns_it(ranges):
    piece_start, owner = _native.flatten_ranges(*np.array(ranges, np.uint64).reshape(-1, 2).T.copy())

    for address in range(32):
        holders = [row for row, (start, end) in enumerate(ranges) if start <= address < end]
        assert owner[np.searchsorted(piece_start, address, "right") - 1] == max(holders, default=-1)


def test_map_from_a_container_can_be_bound_to_the_host_pid(tmp_path):
    (tmp_path / "perf-1.map").write_text("7f1200000000 20 handler\n")
    command = ("script", "-i", jit_recording(tmp_path, [(200, 0)], marker=False), "--symfs", tmp_path, "-F", "ip,sym")

    assert f"[JIT] tid {PID} (no JIT map)" in run_offperf(*command).stderr
    assert run_offperf(*command, "--jit-map", f"{PID}={tmp_path}/perf-1.map").lines == ["7f1200000000 handler"]
    assert "PID=FILE" in run_offperf(*command, "--jit-map", "perf-1.map", status=2).stderr


def test_later_anonymous_mapping_does_not_hide_injected_objects(tmp_path):
    one_function("compiled").write(tmp_path / "jitted-1-1.so")
    rec = RecordingBuilder()
    rec.mmap(CODE + 0x100, 0x100, "/jitted-1-1.so", time_ns=1, offset=0x1000)
    rec.mmap(CODE, 0x10000, "//anon", time_ns=2)
    rec.sample(CODE + 0x104, 3)
    rec.sample(CODE + 0x204, 3)
    rec.mmap(CODE, 0x10000, "/lib/loaded-later.so", time_ns=4)
    rec.sample(CODE + 0x104, 5)

    assert names(rec.write(tmp_path), symfs=tmp_path) == ["compiled+0x4", Cause.JIT_MAP_MISSING, Cause.BINARY_MISSING]


@pytest.mark.parametrize("order", "<>")
def test_dump_names_a_reused_address_by_the_samples_time(tmp_path, order):
    Dump(order).load(200, "old").load(400, "new", index=1).move(600, CODE + 0x100).write(tmp_path)
    recording = jit_recording(tmp_path, [(150, 4), (300, 4), (500, 4), (550, 0x104), (700, 0x104)])

    assert names(recording, symfs=tmp_path) == [
        Cause.JIT_MAP_MISSING,
        "old+0x4",
        "new+0x4",
        Cause.JIT_MAP_MISSING,
        "old+0x4",
    ]


def test_reprotecting_the_code_area_does_not_hide_a_dumps_functions(tmp_path):
    Dump().load(200, "f").write(tmp_path)
    rec = MonotonicRecording()
    rec.mmap(CODE, 0x20000, "//anon", time_ns=250, prot=3)
    rec.mmap(CODE, 0x20000, "//anon", time_ns=260)

    assert names(jit_recording(tmp_path, [(300, 4)], rec), symfs=tmp_path) == ["f+0x4"]


def test_dump_on_another_clock_is_aligned_by_when_it_was_mapped(tmp_path):
    Dump(created=9000).load(9100, "old").load(9300, "new").write(tmp_path)
    profile = load(jit_recording(tmp_path, [(150, 0), (399, 0), (401, 0)], RecordingBuilder(PID)), symfs=tmp_path)

    assert names_in(profile) == ["old+0x0", "old+0x0", "new+0x0"]
    assert "-k mono" in warnings_in(profile)["jitdump-clock"]


def test_dump_that_counts_cycles_is_converted_to_the_recordings_clock(tmp_path):
    Dump(flags=1).load(400, "old").load(800, "new").write(tmp_path)
    rec = RecordingBuilder(PID)
    rec.add(RecordType.TIME_CONV, rec.words([2, 2, 50]))

    assert names(jit_recording(tmp_path, [(449, 0), (450, 0)], rec), symfs=tmp_path) == ["old+0x0", "new+0x0"]


def test_dump_can_be_bound_to_a_pid(tmp_path):
    dump = Dump().load(200, "f").write(tmp_path, "copied")

    assert names(jit_recording(tmp_path, [(300, 1)], marker=False), jit_maps=((PID, str(dump)),)) == ["f+0x1"]


def test_dump_supplies_the_code(tmp_path):
    Dump().load(200, "f").load(200, "g", CODE + 0x20).write(tmp_path)
    profile = load(jit_recording(tmp_path, [(300, 0x1E)]), symfs=tmp_path)
    symbols, ids = profile.symbols, sampled_locations(profile)

    assert symbols.image(symbols.binary_of(ids).item()).read_code(symbols.elf_vaddr_of(ids).item(), 16) == b"\x1e\x1f"


@pytest.mark.parametrize(("padding", "bias"), [(0, 0), (0xDEADBEEF, 0x40)], ids=["plain", "v8"])
def test_dump_supplies_source_lines(tmp_path, padding, bias):
    entries = [(bias + 2, b"app.js", 7), (bias + 8, b"\xff", 9), (bias + 16, b"lib.js", 1)]
    Dump(padding=padding).lines(*entries).load(200, "f").write(tmp_path)
    profile = load(jit_recording(tmp_path, [(300, at) for at in (0, 7, 8, 31)]), symfs=tmp_path)

    frames = profile.symbols.frames_of(sampled_locations(profile), inline=True, lines=True)

    assert frames.line.tolist() == [0, 7, 9, 1]
    assert [profile.symbols.source_files[file] for file in frames.file[1:]] == ["app.js", "app.js", "lib.js"]


def test_dump_that_is_cut_short_gives_the_functions_before_the_cut(tmp_path):
    dump = Dump().load(200, "whole").load(200, "cut", CODE + 0x20)
    dump.data = dump.data[:-5]
    dump.write(tmp_path)
    profile = load(jit_recording(tmp_path, [(300, 0), (300, 0x20)]), symfs=tmp_path)

    assert names_in(profile) == ["whole+0x0", Cause.JIT_MAP_MISSING]
    assert "cut short" in warnings_in(profile)["jitdump-cut"]


def test_dumps_unwinding_records_lead_through_code_without_frame_pointers(tmp_path):
    dump = Dump().unwinding(24).load(200, "leaf").unwinding(16).load(200, "caller", CODE + 0x20)
    dump.load(200, "without_rules", CODE + 0x40).write(tmp_path)
    frame_stack_and_instruction_pointers = 0b111 << 6
    fields = BASIC | SampleField.CALLCHAIN | SampleField.REGS_USER | SampleField.STACK_USER
    rec = MonotonicRecording(fields=fields, user_regs=frame_stack_and_instruction_pointers)
    stack = rec.words([0, 0, CODE + 0x28, 0, CODE + 0x48, 0, CODE + 8])
    rec.sample(CODE + 4, 300, regs=[0, 0x7000, CODE + 4], stack=stack)

    result = run_offperf("script", "-i", jit_recording(tmp_path, [], rec), "--symfs", tmp_path, "-F", "ip,sym")

    assert [line.split()[1] for line in result.lines] == ["leaf", "caller", "without_rules"]


def test_garbled_lines_of_a_dump_are_reported(tmp_path):
    Dump().lines((2, b"app.js", 7), (0x9999, b"app.js", 8)).load(200, "f").write(tmp_path)
    profile = load(jit_recording(tmp_path, [(300, 4)]), symfs=tmp_path)

    assert profile.symbols.frames_of(sampled_locations(profile), inline=False, lines=True).line.tolist() == [0]
    assert "have no lines" in warnings_in(profile)["jitdump-lines-dropped"]
