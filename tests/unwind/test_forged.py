"""Single samples, with registers and stacks laid out by hand, in code assembled for each architecture."""

import random
import re
from pathlib import Path

import pytest

from offperf.model.diagnostics import StackEnd
from offperf.objfile.cfi import function_ranges
from offperf.perfdata.attr import SampleField as F
from support.assembled import STACK, Program, function
from support.builder import BASIC, EventSpec, RecordingBuilder
from support.command import run_offperf
from support.naming import load, warnings_in
from support.programs import unavailable
from support.stacks import stacks_of

SIGNED = 0x002A << 48


def x86(directory, arch):
    word, bp, sp, ip = (8, "%rbp", "%rsp", "%rip") if arch == "x86_64" else (4, "%ebp", "%esp", "%eip")
    prologue = f"push {bp}; .cfi_def_cfa_offset {2 * word}; .cfi_offset {bp}, -{2 * word}; mov {sp}, {bp}"
    sigreturn = "mov $15, %rax; syscall" if word == 8 else "mov $173, %eax; int $0x80"
    framed = f"{prologue}; .cfi_def_cfa_register {bp}; call leaf; in_framed: pop {bp}; .cfi_def_cfa {sp}, {word}"
    source = [
        function("leaf", "nop; in_leaf: ret"),
        function("framed", f"{framed}; popped: ret"),
        function("bare", f"push {bp}; pushed: mov {sp}, {bp}; call leaf; in_bare: nop", cfi=False),
        function("start", f".cfi_undefined {ip}; call external@PLT; in_start: hlt"),
        function("restorer", sigreturn, cfi=False),
        function("endless", ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff; nop; nop"),
        function("circular", f".cfi_def_cfa_offset 0; .cfi_offset {ip}, 0; nop; in_circular: nop"),
    ]
    return Program(directory, arch, "".join(source))


@pytest.fixture(scope="module")
def x86_64(tmp_path_factory):
    return x86(tmp_path_factory.mktemp("x86_64"), "x86_64")


@pytest.fixture(scope="module")
def i386(tmp_path_factory):
    return x86(tmp_path_factory.mktemp("i386"), "i686")


@pytest.fixture(scope="module")
def arm64(tmp_path_factory):
    save = "stp x29, x30, [sp, -48]!; .cfi_def_cfa_offset 48; .cfi_offset x29, -48; .cfi_offset x30, -40; mov x29, sp"
    source = [
        function("leaf", "nop; in_leaf: ret"),
        function("signing", f".cfi_b_key_frame; hint 27; .cfi_negate_ra_state; {save}; bl leaf; in_signing: nop"),
        function("growing", f"{save}; .cfi_def_cfa_register x29; bl leaf; after_call: nop; in_growing: nop"),
        function("bare", "bl leaf; in_bare: nop", cfi=False),
        function("start", ".cfi_undefined x30; bl external; in_start: nop"),
        function("restorer", "mov x8, 139; svc 0", cfi=False),
    ]
    return Program(tmp_path_factory.mktemp("arm64"), "aarch64", "".join(source), base=0xAAAA00000000)


@pytest.fixture(scope="module")
def riscv(tmp_path_factory):
    save = "addi sp, sp, -32; .cfi_def_cfa_offset 32; sd ra, 24(sp); .cfi_offset ra, -8"
    source = [
        function("leaf", "nop; in_leaf: ret"),
        function("saving", f"{save}; jal leaf; in_saving: nop"),
        function("bare", "jal leaf; in_bare: nop", cfi=False),
        function("start", ".cfi_undefined ra; jal saving; in_start: nop"),
        function("restorer", ".cfi_signal_frame; .option norvc; li a7, 139; ecall"),
    ]
    return Program(tmp_path_factory.mktemp("riscv"), "riscv64", "".join(source))


def unwound(program, registers, stack, *, kernel=None, **options):
    profile = load(program.with_dump(registers, stack, kernel=kernel), symfs=program.directory, **options)
    return stacks_of(profile)[0]


def complete(*frames):
    return list(frames), StackEnd.COMPLETE


@pytest.mark.parametrize("place", ["calling", "returned", "tested", "checked"])
def test_glibcs_clone_has_a_caller_only_in_the_thread_that_called_it(tmp_path, place):
    body = "nop; calling: syscall; returned: test %rax, %rax; tested: jl other; checked: jz other; ret; other: hlt"
    start = function("start", ".cfi_undefined %rip; call clone@PLT; in_start: hlt")
    program = Program(tmp_path, "x86_64", function("clone", body, cfi=False) + start)
    stack = {0: program["in_start"]}

    assert unwound(program, {"IP": program[place], "AX": 4711}, stack) == complete("clone", "start")
    assert unwound(program, {"IP": program[place], "AX": 0}, stack) == complete("clone")


@pytest.mark.parametrize("kernel", ["i686", "x86_64"])
def test_i386_unwinds_on_either_kernel(i386, kernel):
    registers, stack = {"IP": i386["in_leaf"], "BP": STACK + 40}, {0: i386["in_framed"], 44: i386["in_start"]}
    assert unwound(i386, registers, stack, kernel=kernel) == complete("leaf", "framed", "start")


def test_riscv_takes_a_leafs_caller_from_ra_and_the_next_from_the_stack(riscv):
    registers = {"pc": riscv["in_leaf"], "ra": riscv["in_saving"]}
    assert unwound(riscv, registers, {24: riscv["in_start"]}) == complete("leaf", "saving", "start")


def test_return_addresses_lose_their_pointer_authentication_code(arm64):
    registers = {"pc": arm64["in_leaf"], "lr": arm64["in_signing"]}
    assert unwound(arm64, registers, {8: SIGNED | arm64["in_start"]}) == complete("leaf", "signing", "start")


def test_signal_frames_need_no_cfi(x86_64, i386, arm64, riscv):
    expected = complete("leaf", "restorer", "leaf", "start")
    for program, sp_at, ip_at in ((x86_64, 168, 176), (i386, 192, 220)):
        stack = {0: program["restorer"], sp_at: STACK + 800, ip_at: program["leaf"], 800: program["in_start"]}
        assert unwound(program, {"IP": program["in_leaf"]}, stack) == expected
    stack = {552: arm64["in_start"], 560: STACK + 800, 568: arm64["leaf"]}
    assert unwound(arm64, {"pc": arm64["in_leaf"], "lr": arm64["restorer"]}, stack) == expected
    stack = {304: riscv["leaf"], 312: riscv["in_start"], 320: STACK + 800}
    assert unwound(riscv, {"pc": riscv["in_leaf"], "ra": riscv["restorer"]}, stack) == expected


@pytest.mark.parametrize(("offset", "pushed_words"), [(0, 1), (6, 2), (16, 0), (22, 0), (27, 1)])
def test_lazy_plt_stubs_need_no_cfi(x86_64, offset, pushed_words):
    stub = x86_64.base + x86_64.elf.section(".plt").addr + offset
    frames, end = unwound(x86_64, {"IP": stub}, {8 * pushed_words: x86_64["in_start"]})
    assert (frames[1:], end) == complete("start")


def test_an_aarch64_plt_stub_returns_to_the_link_register(arm64):
    stub = arm64.base + arm64.elf.section(".plt").addr + 36
    assert unwound(arm64, {"pc": stub, "lr": arm64["in_start"]}, {}) == complete("external@plt", "start")


def test_frame_pointers_bridge_code_without_cfi(x86_64, riscv):
    registers, stack = {"IP": x86_64["in_leaf"], "BP": STACK + 64}, {0: x86_64["in_bare"], 72: x86_64["in_start"]}
    assert unwound(x86_64, registers, stack) == complete("leaf", "bare", "start")
    registers = {"pc": riscv["in_leaf"], "ra": riscv["in_bare"], "s0": STACK + 64}
    stack = {56: riscv["in_saving"], 88: riscv["in_start"]}
    assert unwound(riscv, registers, stack) == complete("leaf", "bare", "saving", "start")


def test_cfi_resumes_after_an_aarch64_frame_of_unknown_size(arm64):
    registers = {"pc": arm64["in_leaf"], "lr": arm64["in_bare"], "x29": STACK}
    stack = {0: STACK + 96, 8: arm64["in_signing"], 104: arm64["in_start"]}
    assert unwound(arm64, registers, stack) == complete("leaf", "bare", "signing", "start")


@pytest.mark.parametrize(("label", "offset"), [("bare", 0), ("pushed", 8)])
def test_a_prologue_without_cfi_keeps_its_caller(x86_64, label, offset):
    frames, end = unwound(x86_64, {"IP": x86_64[label]}, {offset: x86_64["in_start"]})
    assert (frames[1:], end) == complete("start")


def test_each_early_end_keeps_its_frames_and_cause(x86_64):
    def after_leaf(caller, frame_pointer=0):
        return unwound(x86_64, {"IP": x86_64["in_leaf"], "BP": frame_pointer}, {0: caller, 8: caller})

    assert after_leaf(x86_64["in_bare"]) == (["leaf", "bare"], StackEnd.NO_CFI)
    assert after_leaf(0x1234) == (["leaf", None], StackEnd.NO_MAPPING)
    assert after_leaf(x86_64["in_framed"], STACK + 5000) == (["leaf", "framed", None], StackEnd.DUMP_TOO_SMALL)
    assert after_leaf(x86_64["endless"] + 1) == (["leaf", "endless"], StackEnd.BAD_CFI)
    assert after_leaf(x86_64["in_circular"]) == (["leaf", "circular"], StackEnd.BAD_CFI)


def test_a_stack_sampled_in_an_epilogue_is_complete(x86_64):
    registers, stack = {"IP": x86_64["popped"], "BP": STACK + 32}, {0: x86_64["in_framed"], 40: x86_64["in_start"]}

    frames, end = unwound(x86_64, registers, stack)
    assert (frames[1:], end) == complete("framed", "start")
    command = ("script", "-i", x86_64.directory / "perf.data", "--symfs", x86_64.directory)
    assert "start" in run_offperf(*command).stdout
    assert run_offperf(*command, "--repair-stacks").stdout == run_offperf(*command).stdout


def chain_of(program, labels, link, **options):
    data = program.with_chain([program["in_start" if label == "start" else label] for label in labels], link)
    return stacks_of(load(data, symfs=program.directory, **options))[0][0]


def test_the_link_register_restores_the_caller_of_a_frameless_leaf(arm64):
    assert chain_of(arm64, ["leaf", "start"], SIGNED | arm64["in_signing"]) == ["leaf", "signing", "start"]
    assert chain_of(arm64, ["leaf"], arm64["in_signing"]) == ["leaf", "signing"]


def test_a_link_register_that_has_been_saved_is_not_a_caller(arm64):
    assert chain_of(arm64, ["in_signing", "start"], arm64["in_signing"]) == ["signing", "start"]


def test_a_stale_link_register_is_not_a_caller(arm64):
    for leaf, link in (("in_growing", "after_call"), ("in_bare", "in_start")):
        assert len(chain_of(arm64, [leaf, "start"], arm64[link])) == 2


def dump_builder(arch):
    fields = BASIC | F.CALLCHAIN | F.REGS_USER | F.STACK_USER
    return RecordingBuilder(arch=arch, events=[EventSpec(fields=fields, user_regs=1)])


def test_a_sample_without_registers_or_stack_counts_and_keeps_its_address(tmp_path):
    rec = dump_builder("x86_64")
    rec.sample(0x1234)
    data = rec.write(tmp_path)

    assert stacks_of(load(data)) == [([None], StackEnd.NO_USER_STATE)]
    assert run_offperf("script", "-i", data, "-F", "ip").lines == ["1234"]


def test_stack_dumps_do_not_stay_in_memory(tmp_path):
    if not Path("/proc/self/smaps").exists():
        unavailable("this system does not say which pages are resident")
    rec = dump_builder("x86_64")
    rec.sample(0x1234, regs=[0], stack=bytes(8192))
    rec.records *= 32_000  # Several times what the scan keeps for the chunks that are under way.
    data = rec.write(tmp_path)
    profile = load(data)

    assert len(stacks_of(profile)) == 32_000
    mapping = Path("/proc/self/smaps").read_text().partition(str(data))[2]
    assert int(re.search(r"Rss: +(\d+) kB", mapping)[1]) * 1024 < data.stat().st_size / 2


def test_another_architecture_keeps_its_innermost_frame_and_says_so(tmp_path):
    rec = dump_builder("mips")
    rec.sample(0x1234, regs=[0x1234], abi=1, stack=bytes(64))
    profile = load(rec.write(tmp_path))

    assert stacks_of(profile) == [([None], StackEnd.UNSUPPORTED_ARCH)]
    assert "--call-graph fp" in warnings_in(profile)["unwind-unsupported"]


def test_damaged_cfi_costs_only_callers(tmp_path):
    program = x86(tmp_path, "x86_64")
    section, original = program.elf.section(".eh_frame"), program.path.read_bytes()
    data = program.with_dump(
        {"IP": program["in_leaf"], "BP": STACK + 32}, {0: program["in_framed"], 40: program["in_start"]}
    )
    chance, warnings = random.Random(1), set()
    for _ in range(150):
        damaged = bytearray(original)
        for _ in range(3):
            damaged[section.offset + chance.randrange(section.size)] = chance.randrange(256)
        program.path.unlink()
        program.path.write_bytes(damaged)
        profile = load(data, symfs=tmp_path)

        assert stacks_of(profile)[0][0][0] == "leaf"
        warnings |= warnings_in(profile).keys()
    assert "cfi-damaged" in warnings


def test_function_ranges_are_those_with_cfi(x86_64):
    starts, ends = (column + x86_64.base for column in function_ranges(x86_64.elf))

    assert starts.tolist() == [x86_64[name] for name in ("leaf", "framed", "start", "endless", "circular")]
    assert ends[:2].tolist() == [x86_64["framed"], x86_64["bare"]]
