"""Programs run under QEMU: at every instruction, the unwound stack must be the calls that really led there."""

from pathlib import Path

import pytest

from offperf.model.diagnostics import StackEnd
from offperf.objfile.elf import ElfFile
from support.emulated import ARM, PPC64, S390X, X86_64, step_through
from support.naming import load
from support.programs import require, run_tool
from support.stacks import stacks_of

SOURCE = Path(__file__).parent / "programs/frames.c"
NO_CFI = "-fno-asynchronous-unwind-tables"


def build(directory, machine, options):
    """GCC, unless the options begin with clang. Both link against the real C library."""
    flags = options.split()
    compiler = [require(f"{machine.triple}-gcc")]
    if flags[0] == "clang":
        compiler = [flags.pop(0), f"--target={machine.triple}", "-fuse-ld=lld"]
    run_tool(*compiler, "-w", "-no-pie", *flags, SOURCE, "-o", directory / "frames")
    return directory / "frames"


def unwound(run, directory, **keywords):
    """For each sample its addresses, its names and its end."""
    profile = load(run.write(directory, **keywords))
    nodes = [node for batch in profile.batches(stacks=True) for node in batch.stack.tolist()]
    tree, found = profile.stacks, []
    for node, (names, end) in zip(nodes, stacks_of(profile), strict=True):
        addresses = []
        while node >= 0:
            addresses.append(profile.locations.runtime_addr.item(tree.frame[node]))
            node = tree.parent[node]
        found.append((addresses, names, end))
    return found


def outer_frames(run, directory, **keywords):
    """Checks every sample, and gives the names of the frames that called `begin`, on which all must agree."""
    assert len(run.samples) > 300
    assert max(len(sample.truth) for sample in run.samples) >= 4
    outer = set()
    for sample, (addresses, names, end) in zip(run.samples, unwound(run, directory, **keywords), strict=True):
        depth = len(sample.truth)
        assert (addresses[:depth], end) == (sample.truth, StackEnd.COMPLETE), names
        outer.add(tuple(names[depth:]))
    (names,) = outer
    return list(names)


@pytest.mark.parametrize(
    ("machine", "options"),
    [
        (ARM, "-O2 -mthumb -g"),
        (ARM, "-O2 -mthumb -funwind-tables -DLIBRARY"),
        (ARM, "-O0 -marm -funwind-tables"),
        (ARM, "-O2 -marm -static -DLIBRARY"),
        (ARM, "-O3 -mthumb -fstack-protector-all -mtune=cortex-a15"),
        (ARM, "clang -O2 -marm -g"),
        (ARM, "clang -O2 -mthumb -funwind-tables"),
        (PPC64, "-O2 -DLIBRARY"),
        (PPC64, "-Os -static"),
        (PPC64, f"-O2 {NO_CFI}"),
        (PPC64, "clang -O2"),
        (S390X, "-O2 -DLIBRARY"),
        (S390X, "-O0 -static"),
    ],
    ids=lambda value: getattr(value, "qemu", value),
)
def test_every_instruction_has_its_true_stack(tmp_path, machine, options):
    outer = outer_frames(step_through(machine, build(tmp_path, machine, options)), tmp_path)

    assert outer[0] == "main"
    assert outer[2].startswith("__libc_start_main")


@pytest.mark.parametrize("options", ["-O2 -mthumb -funwind-tables", "-O2 -marm -static"])
def test_arm_needs_no_symbols_to_tell_thumb_code(tmp_path, options):
    run = step_through(ARM, program := build(tmp_path, ARM, options))
    run_tool(f"{ARM.triple}-strip", program)

    assert len(outer_frames(run, tmp_path)) == 4


def test_arm_unwinds_on_a_64_bit_kernel(tmp_path):
    run = step_through(ARM, build(tmp_path, ARM, "-O2 -funwind-tables"))

    assert outer_frames(run, tmp_path, kernel="aarch64")[-1] == "_start"


@pytest.mark.parametrize("machine", [ARM, PPC64, S390X], ids=lambda machine: machine.qemu)
def test_a_fibres_stack_ends_at_its_root(tmp_path, machine):
    outer = outer_frames(step_through(machine, build(tmp_path, machine, "-O2 -static -DFIBRE")), tmp_path)

    assert (outer[0], len(outer)) == ("handler", 2)


@pytest.mark.parametrize("machine", [ARM, S390X], ids=lambda machine: machine.qemu)
@pytest.mark.parametrize("flags", ["0", "SA_SIGINFO"])
def test_stacks_go_through_a_signal_handler(tmp_path, machine, flags):
    outer = outer_frames(step_through(machine, build(tmp_path, machine, f"-O2 -static -DSIGNAL={flags}")), tmp_path)

    assert outer[0] == "handler"
    assert outer[outer.index("raise") + 1] == "main"


@pytest.mark.parametrize("machine", [ARM, PPC64, S390X], ids=lambda machine: machine.qemu)
def test_a_threads_stack_ends_where_the_thread_began(tmp_path, machine):
    outer = outer_frames(step_through(machine, build(tmp_path, machine, "-O1 -static -DTHREAD")), tmp_path)

    assert (outer[0], len(outer)) == ("start_thread", 2)


@pytest.mark.parametrize(("version", "options"), [(1, ""), (2, ""), (3, ""), (3, "-DREALIGNED")])
def test_sframe_stands_in_for_other_cfi(tmp_path, version, options):
    # Each release of binutils writes one version.
    for tool in ("as", "ld"):
        (tmp_path / tool).symlink_to(require(tool if version == 1 else f"{tool}-sframe{version}"))
    program = build(tmp_path, X86_64, f"-O2 -B{tmp_path} -Wa,--gsframe -DLIBRARY {options}")
    run = step_through(X86_64, program)
    run_tool("llvm-objcopy", "--remove-section=.eh_frame", "--remove-section=.eh_frame_hdr", program)
    elf = ElfFile.open(program)
    if (written := elf.section_data(elf.section(".sframe"))[2]) != version:
        pytest.skip(f"this assembler writes version {written}")

    assert outer_frames(run, tmp_path)[0] == "main"
