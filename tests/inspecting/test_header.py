import random

import pytest

from offperf.perfdata.features import Feature
from support.builder import RecordingBuilder
from support.command import run_offperf
from support.paths import recording


def header(builder, folder, *options):
    builder.sample(0x1000)
    return run_offperf("report", "--header-only", *options, "-i", builder.write(folder)).lines


def strings(builder, *texts):
    return builder.pack("I", len(texts)) + b"".join(map(builder.string, texts))


def with_topology(places=b""):
    builder = RecordingBuilder()
    builder.features[Feature.NRCPUS] = builder.pack("II", 2, 2)
    builder.features[Feature.CPU_TOPOLOGY] = strings(builder, "0-1") + strings(builder, "0", "1") + places
    builder.features[Feature.SAMPLE_TIME] = builder.words([1_500_000_000, 1_750_000_000])
    return builder


@pytest.mark.parametrize("command", ["report", "script"])
def test_the_header_describes_the_recorded_machine(command):
    lines = run_offperf(command, "--header-only", "-I", "-i", recording("threads")).lines

    assert lines[-2:] == ["# ========", "#"]
    assert {
        "# hostname : prod-a",
        "# total memory : 1505608 kB",
        "# CPU 1: Core ID 1, Die ID 0, Socket ID 0",
        "# node0 cpu list : 0-1",
        "# L3 Unified 16384K [0-1]",
        "# sample duration : 361.662 ms",
        "# 0 [1536M]: 0-11",
        "# directory data version : 1",
    } <= set(lines)


def test_the_topology_needs_show_info():
    lines = run_offperf("report", "--header-only", "-i", recording("flat")).lines
    assert "# CACHE info available, use -I to display" in lines


def test_script_prints_its_samples_after_the_header():
    plain, headed = (run_offperf("script", *flag, "-i", recording("pipe")).stdout for flag in ([], ["--header"]))
    assert headed.endswith("# cpu pmu capabilities: not available\n" + plain)


@pytest.mark.parametrize(
    ("places", "line"),
    [
        (b"", "# Core ID and Socket ID information is not available"),
        (bytes(9), "# Core ID and Socket ID information is not available"),
        (bytes(16), "# CPU 1: Core ID 0, Socket ID 0"),
        (bytes(16) + b"\xff" * 99, "# CPU 1: Core ID 0, Socket ID 0"),
    ],
    ids=["old", "cut", "without dies", "too long"],
)
def test_a_topology_of_another_length_costs_no_other_section(places, line, tmp_path):
    lines = header(with_topology(places), tmp_path, "-I")
    assert {line, "# sibling threads : 1", "# sample duration : 250.000 ms"} <= set(lines)


def test_a_damaged_section_is_named(tmp_path):
    builder = with_topology()
    builder.features[Feature.CMDLINE] = builder.pack("I", 2**32 - 1)
    assert {"# CMDLINE info is cut short or damaged", "# nrcpus avail : 2"} <= set(header(builder, tmp_path))


def test_sections_of_random_bytes_never_stop_the_header(tmp_path):
    rng = random.Random(1)
    for _ in range(40):
        builder = RecordingBuilder()
        for feature in Feature:
            builder.features[feature] = bytes(rng.choice([0, 0, 0, 0, 1, 2, 255]) for _ in range(rng.randrange(300)))
        assert header(builder, tmp_path, "-I")[-3] == "# missing features:"


@pytest.mark.parametrize("big_endian", [False, True])
def test_capabilities_clocks_and_hybrid_cpus(big_endian, tmp_path):
    builder = RecordingBuilder(big_endian=big_endian)
    one, text = builder.pack("I", 1), builder.string
    builder.features |= {
        Feature.PMU_CAPS: one + one + text("branches") + text("32") + text("cpu_core"),
        Feature.HYBRID_TOPOLOGY: one + text("cpu_atom") + text("8-15"),
        Feature.COMPRESSED: builder.pack("5I", 0, 1, 3, 7, 0),
        Feature.CLOCK_DATA: builder.pack("IIQQ", 1, 1, 1_700_000_000_250_000_000, 12_000_000_034),
    }
    lines = header(builder, tmp_path, "-I")

    assert {
        "# cpu_core pmu capabilities: branches=32",
        "# cpu_atom cpu list : 8-15",
        "# compressed : Zstd, level = 3, ratio = 7",
        "# clockid: monotonic (1)",
    } <= set(lines)
    assert any(line.endswith(".250000 = 1700000000.250000 (TOD) = 12.000000034 (monotonic)") for line in lines)


def test_a_bpf_program_is_named_from_its_type_information(tmp_path):
    builder = RecordingBuilder()
    pack = builder.pack
    types = pack("IIII", 0, 1 << 24, 4, 32) + pack("III", 1, 12 << 24, 0)
    btf = pack("HBBIIIII", 0xEB9F, 1, 0, 24, 0, len(types), len(types), 20) + types + b"\0a_name_that_is_long\0"
    info = pack("4xI56x16s24xIIQQIIQI32xIQ", 9, b"a_name_that_is_", 1, 1, 0, 8, 5, 8, 12, 1, 1, 20)
    data = pack("QIII", 0xFFFF1000, 64, 0, 2) + bytes(range(8))
    builder.features[Feature.BPF_BTF] = pack("III", 1, 5, len(btf)) + btf
    builder.features[Feature.BPF_PROG_INFO] = pack("IIIQ", 1, len(info), len(data), 0) + info + data

    assert {
        "# bpf_prog_info 9: bpf_prog_0001020304050607_a_name_that_is_long addr 0xffff1000 size 64",
        "# btf info of id 5",
    } <= set(header(builder, tmp_path))


@pytest.mark.parametrize("version", [15, 17])
def test_scheduler_domains_machine_and_cache_line(version, tmp_path):
    builder = RecordingBuilder(big_endian=True)
    texts = ["MC", "3", "0-1"] if version == 17 else ["3", "0-1"]
    builder.features |= {
        Feature.CPU_DOMAIN_INFO: builder.pack("5I", version, 1, 0, 1, 0) + b"".join(map(builder.string, texts)),
        Feature.E_MACHINE: builder.pack("II", 21, 2),
        Feature.CLN_SIZE: builder.pack("I", 128),
    }
    lines = header(builder, tmp_path, "-I")

    assert {"# Domain cpu list : 0-1", "# e_machine : 21", "# e_flags : 2", "# cacheline size: 128"} <= set(lines)
    assert ("# Domain name : MC" in lines) == (version == 17)
