"""Random runs of random programs are encoded and decoded again, and instructions are held against Capstone."""

import random

import capstone
import numpy as np
import pytest

import offperf
from offperf import _native
from offperf.objfile.elf import ElfFile
from offperf.sources.traces.intel_pt import decoding, segments
from support import intel_pt as pt
from support.intel_pt import Cpu, TraceRecording, assert_path, random_run, script
from support.paths import ROOT
from support.x86_code import random_program

CONFIGS = (pt.TSC | pt.MTC | pt.CYC, pt.TSC | pt.MTC, pt.TSC, 0)


@pytest.mark.parametrize("seed", range(32))
def test_every_instruction_and_branch_comes_back(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    config = CONFIGS[seed % 4] | pt.NO_COMPRESSION * (rng.random() < 0.3)
    forms = {"long_tnt": rng.random() < 0.3, "defers": not config & pt.CYC and rng.random() < 0.5}
    code = random_program(rng, rng.choice([0x400000, 0x55550000F000, 0x7FFFFFFF0000 - 0x2000]), 30)
    cpu = random_run(rng, code, Cpu(code, config=config, psb_every=rng.choice([20, 300, 1 << 20]), **forms), 15_000)
    monkeypatch.setattr(segments, "SEGMENT_BYTES", rng.choice([16, 200, 1 << 15]))
    monkeypatch.setattr(decoding, "_STEPS_IN_ALL_LANES", 0)
    monkeypatch.setattr(decoding, "_FEWEST_STEPS", rng.choice([5, 1 << 20]))
    monkeypatch.setenv("OFFPERF_THREADS", str(rng.choice([1, 3])))
    rec = TraceRecording(tmp_path, config).load(code).trace(cpu.finish(), piece_size=rng.randrange(50, 5000))

    assert_path(rec.arguments(), cpu)


@pytest.mark.parametrize(("config", "most_early_ns"), [(CONFIGS[0], 100), (CONFIGS[1], pt.MTC_PERIOD + 100)])
def test_times_are_never_late_and_as_near_as_the_packets_allow(tmp_path, config, most_early_ns):
    rng = random.Random(5)
    code = random_program(rng, 0x400000, 30)
    cpu = random_run(rng, code, Cpu(code, config=config, psb_every=1 << 14), 150_000)
    path = TraceRecording(tmp_path, config).load(code).trace(cpu.finish()).write(tmp_path)

    times = offperf.open(path, symfs=tmp_path).to_arrow(itrace="i1i")["time"].to_numpy()

    early_ns = np.array(cpu.times) - times
    assert early_ns.min() == 0 if config & pt.CYC else early_ns.min() >= 0
    assert np.percentile(early_ns, 99) <= most_early_ns


@pytest.mark.parametrize("seed", range(8))
def test_with_code_missing_what_is_printed_is_part_of_what_ran(tmp_path, seed):
    rng = random.Random(seed)
    code = random_program(rng, 0x400000, 60)
    cpu = random_run(rng, code, Cpu(code, psb_every=500), 15_000)
    rec = TraceRecording(tmp_path).load(code).trace(cpu.finish())
    rec.mmap(0x400000 + 0x2000, 0x1000, "/absent")

    lines, ran = script(rec.arguments(), "i1i", "ip"), iter(cpu.instructions)

    assert 500 < len(lines) < len(cpu.instructions)
    assert all(int(line, 16) in ran for line in lines)


@pytest.mark.parametrize("name", ["bin/render", "bin/sysload", "lib/libcodec.so"])
def test_the_lengths_and_targets_of_real_instructions_are_capstones(name):
    elf = ElfFile.open(ROOT / "examples/symfs/opt/demo" / name)
    text = elf.section(".text")
    code = bytes(elf.section_data(text))
    known = list(capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64).disasm_lite(code, text.addr))

    assert len(known) > 50
    for address, size, mnemonic, operands in known:
        is_direct = mnemonic.startswith(("j", "call")) and operands.startswith("0x")
        found = _native.x86_instruction(code[address - text.addr :][:15], address, 1)
        assert (found[0], found[2]) == (size, int(operands, 16) if is_direct else 0), (mnemonic, operands)


@pytest.mark.parametrize(
    ("width", "mode"), [(0, capstone.CS_MODE_16), (1, capstone.CS_MODE_64), (2, capstone.CS_MODE_32)]
)
def test_the_length_of_every_opcode_is_capstones(width, mode):
    rng, decoder, compared = random.Random(width), capstone.Cs(capstone.CS_ARCH_X86, mode), 0
    leads = [
        "",
        "66",
        "67",
        "f3",
        "48",
        "0f",
        "660f",
        "f20f",
        "660f38",
        "660f3a",
        "c5f9",
        "c4e279",
        "c4e379",
        "62f17d48",
    ]
    for lead in leads:
        for opcode in [*range(256)] * 4:
            code = bytes.fromhex(lead) + bytes([opcode]) + rng.randbytes(12)
            for _, size, mnemonic, _ in decoder.disasm_lite(code, 0, 1):
                # Capstone follows other makers in these.
                is_foreign = (
                    mnemonic.endswith(("extrq", "insertq", "ud0", "ud1")) or b"\x0f\xa6" in code or b"\x0f\xa7" in code
                )
                is_foreign |= b"\x8f" in code[:size] and mnemonic[0] == "v"
                is_foreign |= width == 1 and b"\x66" in code[:size] and mnemonic.split()[-1].startswith(("j", "call"))
                if not is_foreign:
                    assert _native.x86_instruction(code, 0, width)[0] == size, (code[:size].hex(), mnemonic)
                    compared += 1

    assert compared > 7000
