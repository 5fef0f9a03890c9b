"""Programs built by real compilers and sampled by perf."""

import platform
import re
import struct

import pytest

from offperf.model.diagnostics import StackEnd
from support.command import run_offperf
from support.naming import load, warnings_in
from support.paths import SYMFS, recording
from support.programs import run_tool
from support.stacks import perf_record, stacks_of

SOURCE = """
#include <signal.h>
#include <time.h>
#define APART __attribute__((noinline))
volatile long sink;
APART void leaf(void) {
#ifdef CLOCK
    struct timespec now;
    for (int i = 0; i < 600000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
#else
    for (long i = 0; i < 10000000; i++) sink += i;
#endif
}
APART void middle(int size) {
    volatile char room[ROOM] __attribute__((aligned(ALIGN)));
    for (int i = 0; i < ROOM; i += 512) room[i] = size;
    leaf();
    sink += room[0];
}
APART void handler(int number) { middle(number); sink++; }
APART void outer(void) {
#ifdef SIGNAL
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
#else
    middle(sink + 8);
#endif
    sink++;
}
int main(void) { outer(); return sink == 1; }
"""
CALLS = ["leaf", "middle", "outer", "main"]
DEBUG_FRAME_ONLY = ("-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def build(directory, compiler, *flags):
    (directory / "p.c").write_text(SOURCE)
    options = ("-O2", "-fomit-frame-pointer", "-DROOM=64", "-DALIGN=8", "-w", *flags)
    run_tool(compiler, *options, "p.c", "-o", "p", cwd=directory)
    return directory / "p"


def stacks_in_leaf(data):
    profile = load(data, buildid_dir=data.parent / ".debug")
    found = [(frames, end) for frames, end in stacks_of(profile) if "leaf" in frames]
    assert len(found) > 5
    return found


def assert_whole(data):
    for frames, end in stacks_in_leaf(data):
        assert (frames[frames.index("leaf") :][:4], frames[-1], end) == (CALLS, "_start", StackEnd.COMPLETE)


@pytest.mark.parametrize(
    "command",
    [
        ("gcc",),
        ("gcc", "-no-pie"),
        ("gcc", "-static"),
        ("gcc", "-UROOM", "-DROOM=size", "-UALIGN", "-DALIGN=256"),
        ("clang", "-fuse-ld=lld"),
        ("gcc", *DEBUG_FRAME_ONLY),
        ("clang", *DEBUG_FRAME_ONLY, "-gz"),
        ("gcc", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-O0", "-fno-omit-frame-pointer"),
    ],
    ids=["gnu-ld", "no-pie", "static", "realigned", "lld", "debug-frame", "packed-debug-frame", "frame-pointers-only"],
)
def test_stacks_reach_the_entry_point(tmp_path, command):
    assert_whole(perf_record(tmp_path, build(tmp_path, *command), "--call-graph", "dwarf"))


def test_debug_frame_is_read_from_a_separate_debug_file(tmp_path):
    program = build(tmp_path, "gcc", *DEBUG_FRAME_ONLY)
    run_tool("objcopy", "--only-keep-debug", "p", "p.debug", cwd=tmp_path)
    run_tool("objcopy", "--strip-all", "--add-gnu-debuglink=p.debug", "p", cwd=tmp_path)

    assert_whole(perf_record(tmp_path, program, "--call-graph", "dwarf"))


def test_stacks_go_through_the_plt_and_the_vdso(tmp_path):
    data = perf_record(tmp_path, build(tmp_path, "clang", "-fuse-ld=lld", "-DCLOCK"), "--call-graph", "dwarf")

    assert_whole(data)
    assert any(frames.index("leaf") >= 2 for frames, _ in stacks_in_leaf(data))


def test_stacks_go_through_a_signal_handler(tmp_path):
    data = perf_record(tmp_path, build(tmp_path, "gcc", "-DSIGNAL"), "--call-graph", "dwarf,16384")

    for frames, end in stacks_in_leaf(data):
        assert (frames[:3], end) == (["leaf", "middle", "handler"], StackEnd.COMPLETE)
        assert frames.index("main") == frames.index("outer") + 1


def test_a_binary_without_a_section_table_still_unwinds(tmp_path):
    program = build(tmp_path, "gcc")
    data = perf_record(tmp_path, program, "--no-buildid-cache", "--call-graph", "dwarf")
    expected = [(len(frames), end) for frames, end in stacks_of(load(data))]
    image = bytearray(program.read_bytes())
    struct.pack_into("<Q", image, 0x28, 0)
    program.write_bytes(image)

    assert [(len(frames), end) for frames, end in stacks_of(load(data))] == expected


def test_a_small_dump_keeps_its_frames_and_a_size_that_works_is_suggested(tmp_path):
    program = build(tmp_path, "gcc", "-UROOM", "-DROOM=16384")
    data = perf_record(tmp_path, program, "--call-graph", "dwarf,8192")
    cut_mark = [None] if platform.machine() == "x86_64" else []

    assert all(found == (["leaf", "middle", *cut_mark], StackEnd.DUMP_TOO_SMALL) for found in stacks_in_leaf(data))
    advice = re.search(r"stacks \(([\d.]+)%\).*--call-graph (dwarf,\d+)", run_offperf("script", "-i", data).stderr)
    assert float(advice[1]) > 50
    assert_whole(perf_record(tmp_path, program, "--call-graph", advice[2]))


def test_stacks_stop_at_a_missing_library_and_say_why():
    profile = load(recording("ledger-dwarf"), symfs=SYMFS)
    in_ledger = [(frames, end) for frames, end in stacks_of(profile) if frames[0] == "hash_entries"]

    assert {tuple(frames[:3]) for frames, _ in in_ledger} == {("hash_entries", "close_day", "main")}
    assert {end for _, end in in_ledger} == {StackEnd.BINARY_MISSING}
    assert "stack-dump-too-small" not in warnings_in(profile)
