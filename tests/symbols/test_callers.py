"""A caller is the function that holds its call, wherever its return address lies."""

import pytest

from offperf.perfdata.attr import SampleField as F
from support.assembled import Program, function
from support.builder import BASIC, MARK_KERNEL, MARK_USER, RecordingBuilder
from support.command import run_offperf

TEXT = 0xFFFFFFFF81000000
CALLS = {
    "x86_64": ("call spin", "call *%rax", "call *8(%rsp)", "call *512(%rbx)", "call *spin(%rip)"),
    "aarch64": ("bl spin", "blr x1"),
    "riscv64": ("jal spin", "jalr a0", ".option norvc; jalr a0"),
    "powerpc64le": ("bl spin",),
}


def program_with(directory, arch, last_instruction, padding=""):
    source = [
        ".hidden spin\n",
        function("spin", ".skip 8"),
        function("fatal", f"nop; nop; {last_instruction}"),
        padding,
    ]
    return Program(directory, arch, "".join([*source, "\n", function("never_run", "nop; nop")]))


def recorded(program, return_address):
    rec = program.builder(fields=BASIC | F.CALLCHAIN)
    rec.sample(program["spin"], chain=[MARK_USER, program["spin"], return_address])
    return "-i", rec.write(program.directory), "--symfs", program.directory


def frames(*arguments):
    return [line.split()[1] for line in run_offperf("script", "-F", "ip,sym,symoff", *arguments).lines]


@pytest.mark.parametrize(("arch", "call"), [(arch, call) for arch, calls in CALLS.items() for call in calls])
def test_a_call_that_ends_its_function_belongs_to_it(tmp_path, arch, call):
    program = program_with(tmp_path, arch, call)
    size = program["never_run"] - program["fatal"]

    for inline in ("--inline", "--no-inline"):
        assert frames(*recorded(program, program["never_run"]), inline) == ["spin+0x0", f"fatal+{size:#x}"]


def test_a_return_address_in_padding_has_its_callers_name(tmp_path):
    program = program_with(tmp_path, "x86_64", "call spin", ".skip 9")
    assert frames(*recorded(program, program["fatal"] + 7)) == ["spin+0x0", "fatal+0x7"]


def test_a_return_to_thumb_code_is_two_bytes_past_its_call(tmp_path):
    source = ".thumb\n.hidden spin\n" + function("spin", "nop") + function("fatal", "bl spin") + function("next", "nop")
    program = Program(tmp_path, "armv7l", source)
    assert frames(*recorded(program, program["next"] | 1))[1] == "fatal+0x5"


@pytest.mark.parametrize("command", [("report", "--stdio"), ("script", "--json"), ("export", "--format", "folded")])
def test_every_view_names_the_caller(tmp_path, command):
    program = program_with(tmp_path, "x86_64", "call spin")
    text = run_offperf(*command, *recorded(program, program["never_run"])).stdout

    assert "fatal" in text
    assert "never_run" not in text


@pytest.mark.parametrize("arch", ["x86_64", "aarch64", "riscv64"])
def test_a_function_that_is_returned_to_without_a_call_keeps_its_name(tmp_path, arch):
    program = program_with(tmp_path, arch, "ret")
    assert frames(*recorded(program, program["never_run"])) == ["spin+0x0", "never_run+0x0"]


def test_a_call_that_ends_its_mapping_belongs_to_it(tmp_path):
    program = program_with(tmp_path, "x86_64", "call spin")
    rec = program.builder(fields=BASIC | F.CALLCHAIN)
    rec.mmap(program["never_run"], 4096, "/other")
    rec.sample(program["spin"], chain=[MARK_USER, program["spin"], program["never_run"]])

    assert frames("-i", rec.write(tmp_path), "--symfs", tmp_path) == ["spin+0x0", "fatal+0x7"]


def kernel_frames(directory, names, *offsets):
    """Each function takes 0x100 bytes."""
    kallsyms = directory / "kallsyms"
    kallsyms.write_text("".join(f"{TEXT + 0x100 * at:x} T {name}\n" for at, name in enumerate(["_text", *names])))
    rec = RecordingBuilder(fields=F.CALLCHAIN)
    rec.kernel(TEXT, 0x100 * (len(names) + 1))
    rec.sample(TEXT + offsets[0], chain=[MARK_KERNEL, *(TEXT + offset for offset in offsets)])
    return frames("-i", rec.write(directory), "--kallsyms", kallsyms)


@pytest.mark.parametrize(
    ("names", "caller"),
    [
        (("do_exit", "sys_exit", "wake_up_parent"), "sys_exit+0x100"),
        (("do_exit", "sys_exit", "__pfx_wake_up_parent"), "sys_exit+0x100"),
        (("el1h_64_irq", "sys_exit", "interrupted"), "interrupted+0x0"),
        (("handler", "__pfx_interrupted", "interrupted"), "interrupted+0x0"),
        (("traced", "ftrace_stub", "return_to_handler"), "return_to_handler+0x0"),
    ],
)
def test_kernel_callers_without_the_kernels_code(tmp_path, names, caller):
    assert kernel_frames(tmp_path, names, 0x110, 0x300)[1] == caller


def test_a_call_that_ends_the_kernel_belongs_to_it(tmp_path):
    vmlinux = Program(tmp_path, "x86_64", function("_text", "nop") + function("rest_init", "call *%rax"), base=0)
    rec = RecordingBuilder(fields=F.CALLCHAIN)
    rec.kernel(TEXT, 3)
    rec.sample(TEXT, chain=[MARK_KERNEL, TEXT, TEXT + 3])

    assert frames("-i", rec.write(tmp_path), "--vmlinux", vmlinux.path)[1] == "rest_init+0x2"
