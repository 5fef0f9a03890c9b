"""The symbols and tracepoint formats that simpleperf and hiperf put into their recordings."""

import struct

import pytest

from offperf.model.diagnostics import Cause
from offperf.perfdata.attr import SampleField
from offperf.perfdata.reader import read_header
from support.builder import BASIC, MARK_USER, EventSpec, RecordingBuilder
from support.command import run_offperf
from support.elf_writer import one_function
from support.naming import BASE, ID_A, load, names, names_from_pack, names_in, warnings_in
from support.paths import FIXTURES

KERNEL_FILE, MODULE, ELF, DEX = range(4)
KERNEL = 0xFFFFFFC010000000


def first_format(path, kind, vaddr, offset, symbols):
    entry = path.encode() + b"\0" + struct.pack("<IQI", kind, vaddr, len(symbols))
    entry += b"".join(struct.pack("<QI", start, size) + name.encode() + b"\0" for start, size, name in symbols)
    entry += struct.pack("<IQ", 1, 44) if kind == DEX else b"" if offset is None else struct.pack("<Q", offset)
    return struct.pack("<I", len(entry)) + entry


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def message(*fields):
    return b"".join(
        varint(field << 3) + varint(value)
        if isinstance(value, int)
        else varint(field << 3 | 2) + varint(len(value)) + value
        for field, value in fields
        if value
    )


def second_format(path, kind, vaddr, offset, symbols):
    listed = [(4, message((1, start), (2, size), (3, name.encode()))) for start, size, name in symbols]
    about = (7 if kind == MODULE else 6, message((1, offset)))
    entry = message((1, path.encode()), (2, kind), (3, vaddr), *listed, about)
    return struct.pack("<I", len(entry)) + entry


def android(directory, feature, write, hot="_Z4fillv", name="perf.data"):
    rec = RecordingBuilder(arch="aarch64")
    rec.kernel(KERNEL, 1 << 24, anchor="", anchor_addr=0)
    rec.module(KERNEL - 0x10000, 0x1000, "/vendor/wlan.ko")
    rec.mmap(BASE, 0x1000, "/system/libpaint.so", offset=0x1000)
    rec.mmap(BASE + 0x10000, 0x1000, "/app/base.apk!/classes.dex", prot=1)
    rec.mmap(0x9CE00C40, 0xAC, "/tmp/perf.data_jit_app_cache:10-20", offset=0x2818)
    for address in (BASE + 0x104, BASE + 0x800, BASE + 0x10013, 0x9CE00C44, KERNEL + 0x108, KERNEL - 0xFFF0):
        rec.sample(address)
    files = [
        ("/system/libpaint.so", ELF, 0x2000, 0x1000, [(0x2100, 0x80, hot)]),
        ("/app/base.apk!/classes.dex", DEX, 0, None, [(0x11, 6, "app.Main.run")]),
        ("/tmp/perf.data_jit_app_cache:10-20", ELF, 0, 0, [(0x9CE00C40, 0xAC, "app.Main.hot")]),
        ("[kernel.kallsyms]", KERNEL_FILE, 0, None, [(KERNEL + 0x100, 0x40, f"do_{len(hot)}")]),
        ("/vendor/wlan.ko", MODULE, 0x100, 8, [(0x100, 0x40, "transmit")]),
    ]
    rec.features[feature] = b"".join(write(*file) for file in files)
    return rec.write(directory, name)


@pytest.mark.parametrize(("feature", "write"), [(128, first_format), (132, second_format)])
def test_simpleperf_recording_names_its_own_code(tmp_path, feature, write):
    recording = android(tmp_path, feature, write)
    expected = ["fill()+0x4", Cause.NO_SYMBOL, "app.Main.run+0x2", "app.Main.hot+0x4", "do_8+0x8", "transmit+0x8"]

    assert names(recording) == names_from_pack(recording) == expected


def test_caller_at_the_first_instruction_of_a_method_is_that_method(tmp_path):
    rec = RecordingBuilder(arch="aarch64", fields=SampleField.CALLCHAIN)
    rec.mmap(BASE, 0x1000, "/framework.jar", prot=1)
    rec.sample(BASE + 0x12, chain=[MARK_USER, BASE + 0x12, BASE + 0x40])
    rec.features[128] = first_format("/framework.jar", DEX, 0, None, [(0x10, 6, "inner"), (0x40, 6, "outer")])

    assert run_offperf("script", "-i", rec.write(tmp_path), "-F", "ip,sym").stdout.split()[1::2] == ["inner", "outer"]


def test_diff_takes_each_recordings_own_symbols(tmp_path):
    before, after = (android(tmp_path, 128, first_format, hot, hot) for hot in ("old", "newer"))

    result = run_offperf("diff", before, after)

    assert {"do_3", "do_5", "old", "newer", "transmit"} <= {line.split()[-1] for line in result.lines}
    assert "as a whole" not in result.stderr


def test_damaged_symbols_cost_only_the_files_after_the_damage(tmp_path):
    def write(path, *rest):
        return first_format(path, *rest) if path.endswith(".so") else b"\xff"

    profile = load(android(tmp_path, 128, write), symfs=tmp_path)

    assert names_in(profile)[:3] == ["fill()+0x4", Cause.NO_SYMBOL, Cause.BINARY_MISSING]
    assert "symbols in it are damaged" in warnings_in(profile)["features-cut"]


@pytest.mark.parametrize(("build_id", "expected"), [(ID_A, "from_file+0x4"), (None, "recorded+0x4")])
def test_only_a_verified_file_outranks_the_recording(tmp_path, build_id, expected):
    one_function("from_file", ID_A).write(tmp_path / "x.so")
    rec = RecordingBuilder()
    rec.mmap(BASE, 0x1000, "/x.so", offset=0x1000, build_id=build_id)
    rec.sample(BASE + 4)
    rec.features[128] = first_format("/x.so", ELF, 0x1000, None, [(0x1000, 0x10, "recorded")])

    assert names(rec.write(tmp_path), symfs=tmp_path) == [expected]


def test_hiperf_recording_names_thumb_code_and_the_kernel(tmp_path):
    rec = RecordingBuilder(arch="aarch64")
    rec.kernel(KERNEL, 1 << 24, anchor="", anchor_addr=0)
    rec.mmap(0xF6F07000, 0x9000, "/system/libhilog.so", offset=0x6000)
    for address in (0xF6F07000 + 0x455A, KERNEL + 0x104, KERNEL + 0x204):
        rec.sample(address)

    def file(path, vaddr, offset, *symbols):
        listed = b"".join(rec.pack("QI", start, size) + rec.string(name) for start, size, name in symbols)
        return (
            rec.string(path) + rec.pack("IQQ", 0, vaddr, offset) + rec.string("") + rec.pack("I", len(symbols)) + listed
        )

    rec.features[192] = (
        rec.pack("I", 2)
        + file("/system/libhilog.so", 0x7154, 0x6154, (0xB55B, 42, "Socket::Write(int)"))
        + file("[kernel.kallsyms]", 2**64 - 1, 0, (KERNEL + 0x200, 0, "second"), (KERNEL + 0x100, 0, "first"))
    )

    assert names(rec.write(tmp_path)) == ["Socket::Write(int)+0x0", "first+0x4", "second+0x4"]


def add_long_record(rec, kind, contents, split):
    """simpleperf keeps the upper half of a size in `misc`, and cuts what does not fit 16 bits into pieces."""
    size = 12 + len(contents)
    whole = rec.pack("IHHI", kind, size >> 16, size & 0xFFFF, len(contents)) + contents
    if size <= 0xFFFF or not split:
        rec.records.append(whole)
        return
    for at in range(0, size, 0xFFFF - 8):
        rec.add(32772, whole[at : at + 0xFFFF - 8])
    rec.add(32773)


@pytest.mark.parametrize("kind", [32777, 66])
@pytest.mark.parametrize(("compressed", "split"), [(False, True), (True, True), (True, False)])
def test_tracepoint_formats_and_kallsyms_come_from_the_first_records(tmp_path, kind, compressed, split):
    real = read_header(str(FIXTURES / "tracepoints.data"))
    event = next(event for event in real.events if event.name == "sched:sched_switch")
    rec = RecordingBuilder(events=[EventSpec(fields=BASIC | SampleField.RAW, type=2, config=event.attr.config)])
    del rec.features[12]
    kallsyms = "".join(f"{KERNEL + 16 * n:x} T function_{n}\n" for n in range(5000))
    add_long_record(rec, 32769, kallsyms.encode(), split)
    add_long_record(rec, kind, real.features.tracing_data, split)
    rec.kernel(KERNEL, 1 << 24, anchor="", anchor_addr=0)
    rec.sample(KERNEL + 16 * 4998, raw=bytes(8) + b"painter".ljust(56, b"\0"))
    if compressed:
        rec.compress(piece=5000)
    recording = rec.write(tmp_path)

    result = run_offperf("script", "-i", recording, "-F", "event,trace,ip,sym")

    assert result.lines[0].startswith("sched:sched_switch: prev_comm=painter")
    assert names_from_pack(recording) == ["function_4998+0x0"]
    assert not result.stderr


def test_tracepoint_without_its_format_still_has_its_name(tmp_path):
    rec = RecordingBuilder(events=[EventSpec(type=2, config=91)])
    del rec.features[12]
    rec.features[129] = b"clockid\0monotonic\0event_type_info\0cpu-clock,1,0\nsched:sched_switch,2,91\0"

    assert run_offperf("evlist", "-i", rec.write(tmp_path)).lines[0] == "sched:sched_switch"
