"""An AArch64 module whose code follows the `.plt` that the kernel enlarges."""

import pytest

from support.assembled import function
from support.builder import RecordingBuilder
from support.command import run_offperf
from support.programs import run_tool

KERNEL, MODULE = 0xFFFF800008000000, 0xFFFF800001000000


def report(directory, release, address, *options):
    """Three different branches leave `.text` and one `.exit.text`, so `.plt` gets five slots, from 64 to 124."""
    (directory / "m.s").write_text(
        function("serve", "bl one; bl one; bl two; b one; bl serve", cfi=False)
        + '.section .plt,"ax"\n.byte 0\n.section .text.ftrace_trampoline,"ax"\n.byte 0\n'
        + f'.section .modinfo,"a"\n.asciz "vermagic={release} SMP"\n.section .exit.text,"ax"\n.p2align 2\n'
        + function("leave", "b one", cfi=False)
    )
    run_tool("clang", "--target=aarch64-linux-gnu", "-c", "m.s", "-o", "m.ko", cwd=directory)
    rec = RecordingBuilder(arch="aarch64")
    rec.kernel(KERNEL, 0x1000)
    rec.module(MODULE, 0x1000, "/m.ko")
    rec.sample(MODULE + address)
    return run_offperf("report", "-i", rec.write(directory), "--symfs", directory, "-s", "sym", "-v", *options)


@pytest.mark.parametrize(("release", "address"), [("6.1.0", 148), ("6.12.3", 136)])
def test_room_is_left_for_the_kernels_stubs(tmp_path, release, address):
    result = report(tmp_path, release, address)

    assert "leave" in result.stdout
    assert "unverified: names in .exit.text" in result.stderr


def test_a_kallsyms_of_any_boot_settles_where_the_section_lies(tmp_path):
    other = MODULE + 0x7000
    (tmp_path / "kallsyms").write_text(f"{KERNEL:x} T _text\n{other:x} t serve\t[m]\n{other + 256:x} t leave\t[m]\n")
    result = report(tmp_path, "6.1.0", 256, "--kallsyms", tmp_path / "kallsyms")

    assert "leave" in result.stdout
    assert "unverified: names" not in result.stderr
