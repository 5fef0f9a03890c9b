import gzip
import json
import os
import pickle
import resource
import subprocess
import sys

import pytest

import offperf
from offperf.analysis.named_stacks import named_stacks
from offperf.export.formats import FORMATS
from offperf.query.query import Query
from support.builder import RecordingBuilder
from support.command import PROGRAM, run_offperf
from support.named_stacks import CLOCK, FAULTS, NamedStacks, unequal_periods
from support.naming import BASE, load
from support.paths import KALLSYMS, SYMBOL_FLAGS, SYMFS, recording


def folded(*options):
    lines = run_offperf("export", "--format", "folded", *options).stdout.splitlines()
    return {stack: int(period) for stack, _, period in (line.rpartition(" ") for line in lines)}


@pytest.mark.parametrize(
    ("option", "value", "keywords"),
    [
        ("--comms", "tile worker 0", {"comms": "tile worker 0"}),
        ("--dsos", "libcodec.so", {"dsos": "libcodec.so"}),
        ("--symbols", "find_account", {"symbols": "find_account"}),
        ("--time", "20%-60%", {"time": "20%-60%"}),
    ],
)
def test_filters_keep_what_they_keep_in_report(option, value, keywords):
    report = offperf.open(recording("fp"), symfs=SYMFS, kallsyms=KALLSYMS).report(children=False, **keywords)

    stacks = folded("-i", recording("fp"), *SYMBOL_FLAGS, option, value)

    assert sum(stacks.values()) == sum(row.period for row in report) > 0


def test_inline_expands_frame_pointer_stacks_only_when_given():
    options = ("-i", recording("before"), *SYMBOL_FLAGS, "-S", "hash_entries")

    assert {stack.rpartition(";")[2] for stack in folded(*options)} == {"hash_entries"}
    assert any(stack.endswith(";hash_entries;hash_entry;mix;rotate") for stack in folded(*options, "--inline"))


@pytest.mark.parametrize(("limit", "stack"), [(2, "app;b;c"), (0, "app;c")])
def test_max_stack_keeps_the_innermost_frames(tmp_path, limit, stack):
    assert folded(*NamedStacks().add("a", "b", "c").write(tmp_path), "--max-stack", limit) == {stack: 1}


def test_sampled_function_leads_a_chain_that_lacks_it(tmp_path):
    program = NamedStacks().add("caller").add("leaf", chain=[], period=2).add("leaf", chain=[BASE + 0x1004], period=3)

    assert folded(*program.write(tmp_path)) == {"app;caller": 1, "app;leaf": 2, "app;caller;leaf": 3}


def test_code_without_a_symbol_keeps_its_binary_and_offset(tmp_path):
    rec = RecordingBuilder()
    rec.comm("app")
    rec.mmap(BASE, 0x2000, "/lib/absent.so")
    rec.sample(BASE + 0x1234)
    rec.sample(0x99)

    assert folded("-i", rec.write(tmp_path)) == {"app;absent.so+0x1234": 1, "app;[unknown]": 1}


def test_format_of_one_event_says_which_it_took(tmp_path):
    options = unequal_periods((CLOCK, FAULTS)).add("main", event=1, period=5).write(tmp_path)

    result = run_offperf("export", "--format", "folded", *options)

    assert result.lines == ["app;main;often 9", "app;main;once 91"]
    assert "this is cpu-clock, without 9.1% of the samples; --event chooses page-faults" in result.stderr
    assert folded(*options, "--event", "page-faults") == {"app;main": 5}


def test_name_ending_in_gz_is_compressed_and_need_not_be_unicode_inside(tmp_path):
    options = NamedStacks().add("caf\udce9").write(tmp_path)

    run_offperf("export", *options, "-o", tmp_path / "a.speedscope.json.gz")

    document = json.loads(gzip.decompress((tmp_path / "a.speedscope.json.gz").read_bytes()))
    assert document["shared"]["frames"][0]["name"] == "caf\\xe9"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "no format is given"),
        (["-o", "a.json"], "the name 'a.json' does not tell the format"),
        (["--format", "speedscop"], "Did you mean 'speedscope'?"),
        (["-o", "absent/a.svg"], "its directory does not exist"),
        (["-o", "perf.data", "--format", "svg"], "would replace its own input"),
        (["-o", "a.svg", "--event", "cpu-clok"], "Did you mean 'cpu-clock'?"),
        (["-o", "a.svg", "--comms", "other"], "there are no samples to export"),
        (["-o", "a.svg", "--no-source"], "svg holds no source"),
    ],
)
def test_mistake_is_explained_and_writes_nothing(tmp_path, monkeypatch, options, message):
    reading = unequal_periods().write(tmp_path)
    monkeypatch.chdir(tmp_path)
    before = sorted(os.listdir())

    assert message in run_offperf("export", *reading, *options, status=2).stderr
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize("name", ["a.folded", "a.parquet"])
def test_full_disk_leaves_the_earlier_file(tmp_path, name):
    (tmp_path / name).write_text("earlier")

    result = subprocess.run(
        [*PROGRAM, "export", "-i", recording("fp"), "-o", tmp_path / name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )

    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert f"{name}: cannot write it" in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "earlier"}


def test_missing_extra_gives_its_install_command(tmp_path):
    without_arrow = "import sys; sys.modules['pyarrow'] = None; from offperf.cli.main import run; run()"

    result = subprocess.run(
        [sys.executable, "-c", without_arrow, "export", "-o", tmp_path / "a.parquet"], capture_output=True, text=True
    )

    assert result.returncode == 1
    assert 'pip install ".[arrow]"' in result.stderr


@pytest.mark.parametrize("format_name", [name for name in FORMATS if name != "perfetto"])
def test_summed_table_is_written_the_same_after_pickling(tmp_path, format_name):
    entry = FORMATS[format_name]
    profile = load(recording("ledger-dwarf"), symfs=SYMFS)
    table = named_stacks(profile, Query(), detailed=entry.detailed).summed()

    for name, one in (("a", table), ("b", pickle.loads(pickle.dumps(table)))):
        with open(tmp_path / name, "wb") as file:
            entry.writer()([one] if entry.name == "parquet" else one, file)

    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != b""
