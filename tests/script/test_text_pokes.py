"""Text pokes, and kernel code that comes and goes."""

import pytest

from offperf.resolve.files.options import SymbolOptions
from offperf.sources.load import load_profile
from support.builder import EventSpec, RecordingBuilder
from support.command import run_offperf
from support.paths import KALLSYMS_BOOT2, recording

TEXT, TRAMPOLINE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
NOP5 = bytes.fromhex("0f1f440000")
CALL_TRAMPOLINE = b"\xe8" + (TRAMPOLINE - (TEXT + 0x104 + 5)).to_bytes(4, "little")


@pytest.fixture
def rec(tmp_path):
    (tmp_path / "kallsyms").write_text(f"{TEXT:x} T _text\n{TEXT + 0x100:x} T traced\n{TEXT + 0x200:x} T _etext\n")
    rec = RecordingBuilder(events=[EventSpec("a"), EventSpec("b")])
    rec.kernel(TEXT, 0x200)
    return rec


def script(rec, tmp_path, fields="ip,sym,symoff", *flags):
    path = rec.write(tmp_path)
    return run_offperf(
        "script", "-i", path, "--kallsyms", tmp_path / "kallsyms", "-F", fields, "--show-text-poke-events", *flags
    )


def test_pokes_print_in_time_order_among_the_samples(rec, tmp_path):
    rec.sample(TEXT + 0x100, 1)
    rec.sample(TEXT + 0x101, 3)
    rec.poke(TEXT + 0x104, NOP5, bytes(range(17)), 2)

    assert script(rec, tmp_path).stdout == (
        " ffffffff81000100 traced+0x0\n"
        "PERF_RECORD_TEXT_POKE ffffffff81000104 traced+0x4 old len 5 new len 17\n"
        "            Old bytes: 0f 1f 44 00 00\n"
        "            New bytes: 00 01 02 03 04 05 06 07 08 09 0a 0b 0c 0d 0e 0f\n"
        "            New bytes: 10\n"
        " ffffffff81000101 traced+0x1\n"
    )


def test_samples_resolve_only_while_their_trampoline_is_registered(rec, tmp_path):
    rec.ksymbol(TRAMPOLINE, 64, "first", 2)
    rec.ksymbol(TRAMPOLINE, 64, "first", 4, unregister=True)
    rec.ksymbol(TRAMPOLINE, 64, "second", 6)
    for time_ns in (1, 3, 5, 7):
        rec.sample(TRAMPOLINE + 8, time_ns)

    names = [line.split()[1] for line in script(rec, tmp_path).lines if "KSYMBOL" not in line]

    assert names == ["[unknown]", "first+0x8", "[unknown]", "second+0x8"]


def test_disasm_names_a_trampoline_that_lived_between_two_samples(rec, tmp_path):
    rec.ksymbol(TRAMPOLINE, 64, "ftrace_trampoline", 1)
    rec.poke(TEXT + 0x104, NOP5, CALL_TRAMPOLINE, 2)
    rec.ksymbol(TRAMPOLINE, 64, "ftrace_trampoline", 3, unregister=True)

    assert script(rec, tmp_path, "disasm").lines[4:6] == [
        "Old insn: ffffffff81000104 nopl (%rax, %rax)",
        "New insn: ffffffff81000104 callq ftrace_trampoline+0x0",
    ]


def test_disasm_completes_an_instruction_whose_first_byte_was_poked(rec, tmp_path):
    rec.ksymbol(TRAMPOLINE, 64, "page", 1)
    rec.poke(TRAMPOLINE, b"", bytes.fromhex("4155c3"), 2)
    rec.poke(TRAMPOLINE, b"\x41", b"\xcc", 3)

    assert script(rec, tmp_path, "disasm").lines[-2:] == [
        "Old insn: ffffffffc0000000 pushq %r13",
        "New insn: ffffffffc0000000 int3",
    ]


def test_trailer_is_found_in_records_whose_size_is_overstated(rec, tmp_path):
    rec.ksymbol(TRAMPOLINE, 64, "page", 1000, junk=b"\xaa" * 32)
    rec.poke(TRAMPOLINE, b"", b"\xcc", 2000, junk=b"\xaa" * 32)

    assert [line[:44] for line in script(rec, tmp_path, "tid,time").lines[:2]] == [
        "7 0.000001: PERF_RECORD_KSYMBOL addr fffffff",
        "7 0.000002: PERF_RECORD_TEXT_POKE ffffffffc0",
    ]


@pytest.mark.parametrize("stored", [b"AAAA", b"ACCA"])
def test_code_is_known_at_any_time_whenever_the_file_was_saved(rec, tmp_path, stored):
    rec.poke(TEXT + 1, b"AA", b"BB", 10)
    rec.poke(TEXT + 1, b"BB", b"CC", 20)

    pokes = load_profile(str(rec.write(tmp_path)), SymbolOptions()).text_pokes

    assert [pokes.code_at(time_ns, TEXT, stored) for time_ns in (5, 15, 25)] == [b"AAAA", b"ABBA", b"ACCA"]
    assert pokes.code_at(15, TEXT + 2, stored[2:]) == b"BA"


def test_recording_without_pokes_says_how_to_get_them(rec, tmp_path):
    assert "--kcore" in script(rec, tmp_path).stderr


def test_real_recording_names_every_poke():
    flags = ("--kallsyms", KALLSYMS_BOOT2, "--show-text-poke-events", "--show-bpf-events")
    lines = run_offperf("script", "-i", recording("textpoke"), *flags).lines
    pokes = [line for line in lines if "PERF_RECORD_TEXT_POKE" in line]

    assert len(pokes) == 213
    assert all("+0x" in line for line in pokes)
    assert any("PERF_RECORD_BPF_EVENT" in line for line in lines)
    assert any("bpf_prog_5065543b14005f64_count_up+0x16" in line for line in lines)


def test_poke_of_an_architecture_that_is_not_decoded_says_so(tmp_path):
    rec = RecordingBuilder(arch="s390x", big_endian=True)
    rec.poke(TEXT, NOP5, NOP5)

    result = run_offperf("script", "-i", rec.write(tmp_path), "--show-text-poke-events", "-F", "+disasm")

    assert "Old bytes: 0f 1f 44 00 00" in result.stdout
    assert "instructions are not shown" in result.stderr
