from offperf.perfdata.features import Feature
from support.builder import EventSpec, RecordingBuilder
from support.command import run_offperf
from support.paths import SYMFS, recording

KERNEL_ID = "a7f65c1b150db47209d121819888654160bc9a65"
LEDGER_ID = "e378b4dedc4fd61e96483da8e296b4b5c480e1be"


def test_evlist_shows_the_frequency():
    assert run_offperf("evlist", "-F", "-i", recording("flat")).stdout == "cpu-clock: sample_freq=4000\n"


def test_evlist_spells_out_the_settings(tmp_path):
    builder = RecordingBuilder(events=[EventSpec("misses", type=3, config=0x10002, flags=("exclude_kernel",))])
    assert run_offperf("evlist", "-v", "-i", builder.write(tmp_path)).stdout == (
        "misses: type: 3 (PERF_TYPE_HW_CACHE), size: 136, config: 0x10002 (PERF_COUNT_HW_CACHE_RESULT_MISS | "
        "PERF_COUNT_HW_CACHE_OP_READ | PERF_COUNT_HW_CACHE_LL), { sample_period, sample_freq }: 1000, "
        "sample_type: IP|TID|TIME|PERIOD|IDENTIFIER, exclude_kernel: 1\n"
    )


def test_evlist_shows_groups(tmp_path):
    builder = RecordingBuilder(events=[EventSpec(name) for name in "abc"])
    builder.features[Feature.GROUP_DESC] = (
        builder.pack("I", 1) + builder.string("{anon_group}") + builder.pack("II", 1, 2)
    )
    assert run_offperf("evlist", "-g", "-i", builder.write(tmp_path)).lines == ["a", "{b,c}"]


def test_evlist_shows_the_fields_of_tracepoints():
    lines = run_offperf("evlist", "--trace-fields", "-i", recording("tracepoints")).lines
    assert "raw_syscalls:sys_exit: trace_fields: id,ret" in lines


def test_evlist_refuses_details_with_groups():
    assert "--group cannot be combined" in run_offperf("evlist", "-g", "-v", status=2).stderr


def test_buildid_list_prints_the_table():
    lines = run_offperf("buildid-list", "-i", recording("flat")).lines
    assert {f"{LEDGER_ID} /opt/demo/bin/ledger", f"{KERNEL_ID} [kernel.kallsyms]"} <= set(lines)


def test_with_hits_leaves_out_binaries_without_samples(tmp_path):
    builder = RecordingBuilder()
    for start, name in ((0x1000, "hot"), (0x2000, "cold")):
        builder.mmap(start, 0x1000, f"/{name}")
        builder.build_id(f"/{name}", name.encode())
    builder.sample(0x1010)
    path = builder.write(tmp_path)

    assert run_offperf("buildid-list", "-i", path).lines == ["636f6c64 /cold", "686f74 /hot"]
    assert run_offperf("buildid-list", "-H", "-i", path).lines == ["686f74 /hot"]


def test_a_recording_without_a_table_lists_what_its_samples_hit():
    assert "/opt/demo/bin/ledger" in run_offperf("buildid-list", "-i", recording("zstd")).lines


def test_the_recorded_kernel_and_its_modules_are_listed():
    assert run_offperf("buildid-list", "-k", "-i", recording("boot1")).lines == [KERNEL_ID]
    kernel, *modules = run_offperf("buildid-list", "-m", "-i", recording("boot1")).lines
    assert kernel.startswith(f"{KERNEL_ID} ffffffffadc00000 ")
    assert any(module.endswith("/wp512.ko.xz") for module in modules)


def test_a_recording_without_the_kernels_id_says_so():
    assert "no build id for the kernel" in run_offperf("buildid-list", "-k", "-i", recording("zstd"), status=1).stderr


def test_an_elf_file_gives_its_own_id():
    assert run_offperf("buildid-list", "-i", SYMFS / "opt/demo/bin/ledger").lines == [LEDGER_ID]
