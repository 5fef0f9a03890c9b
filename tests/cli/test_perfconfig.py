import codecs
import os
import shutil
import subprocess

import pytest

import offperf
from support.builder import EventSpec, RecordingBuilder
from support.command import PROGRAM, run_offperf
from support.elf_writer import one_function
from support.naming import BASE, ID_A, sampled
from support.paths import SYMBOL_FLAGS, recording
from support.programs import require

STACKS = recording("before")
REPORT = ("report", "-i", STACKS, *SYMBOL_FLAGS)
ANNOTATE = ("annotate", "-i", STACKS, *SYMBOL_FLAGS, "--percent-limit", "10")
DIFF = ("diff", STACKS, recording("after"), *SYMBOL_FLAGS)


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.delenv("PERF_CONFIG")
    monkeypatch.setenv("PERF_CONFIG_NOSYSTEM", "1")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path / ".perfconfig"


@pytest.mark.parametrize(
    ("command", "text", "same", "override"),
    [
        (REPORT, "[report]\nchildren = false", "--no-children", "--children"),
        (REPORT, "[report]\nsort_order = dso,sym", "-s dso,sym", "-s comm"),
        (REPORT, "[report]\npercent-limit = 10", "--percent-limit 10", "--percent-limit 0"),
        (REPORT, "[call-graph]\nprint-type = folded\norder = callee", "-g folded,callee", "-g graph,caller"),
        (REPORT, "[call-graph]\nthreshold = 20\nsort-key = address", "-g 20,address", "-g 1,function"),
        (REPORT, "[call-graph]\nprint-type = flat\nprint-limit = 1", "-g flat,0.5,1", "-g graph,0.5,0"),
        (
            (*REPORT, "-d", "[kernel.kallsyms]"),
            "[hist]\npercentage = relative",
            "--percentage relative",
            "--percentage absolute",
        ),
        (ANNOTATE, "[annotate]\nshow_total_period", "--show-total-period", "-n"),
        (ANNOTATE, "[annotate]\nhide_src_code = yes", "--no-source", "--source"),
        (ANNOTATE, "[annotate]\ndisassembler_style = intel", "-M intel", "-M att"),
        (DIFF, "[diff]\ncompute = ratio\norder = 0", "-c ratio -o 0", "-c delta -o 1"),
        (DIFF, "[diff]\ncompute = ratio", "-c ratio", "--markdown"),
    ],
)
def test_setting_is_its_options_default_and_the_command_line_wins(config, command, text, same, override):
    assert_acts_as_default(config, command, text, same, override)


def assert_acts_as_default(config, command, text, same, override):
    plain, expected, overridden = (run_offperf(*command, *flags.split()).stdout for flags in ("", same, override))
    config.write_text(text)

    assert run_offperf(*command).stdout == expected != plain
    assert run_offperf(*command, *override.split()).stdout == overridden


@pytest.mark.parametrize(
    ("text", "same", "override"),
    [
        ("[report]\ngroup = true", "--group", "--no-group"),
        ("[report]\nskip-empty = false", "--no-skip-empty", "--skip-empty"),
        ("[annotate]\ndemangle = false", "--no-demangle", "--demangle"),
        ("[annotate]\ndemangle_kernel = true", "--demangle-kernel", "--no-demangle-kernel"),
    ],
)
def test_settings_for_events_and_names(config, tmp_path, text, same, override):
    kernel = 0xFFFFFFFF81000000
    one_function("_Z4userv", ID_A).write(tmp_path / "app")
    (tmp_path / "kallsyms").write_text(f"{kernel:x} T _text\n{kernel + 16:x} T _Z6kernelv\n")
    rec = RecordingBuilder(events=[EventSpec(name) for name in ("cpu-clock", "task-clock", "page-faults")])
    rec.kernel(kernel, 4096)
    rec.mmap(BASE, 0x10000, "/app", build_id=ID_A)
    rec.sample(BASE + 0x1004)
    rec.sample(kernel + 20, event=1)
    command = ("report", "-i", rec.write(tmp_path), "--symfs", tmp_path, "--kallsyms", tmp_path / "kallsyms")

    assert_acts_as_default(config, command, text, same, override)


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="it needs a terminal")
@pytest.mark.parametrize(("section", "paged"), [("script = false", False), ("report = false", True)])
def test_pager_is_turned_off_for_one_command(config, tmp_path, monkeypatch, section, paged):
    config.write_text(f"[pager]\n{section}")
    monkeypatch.setenv("PERF_PAGER", f"{require('sed')} s/^/paged:/")
    ours, theirs = os.openpty()

    subprocess.run([*PROGRAM, "script", "-i", sampled(tmp_path), "-F", "period"], stdout=theirs, check=True)

    assert os.read(ours, 200).startswith(b"paged:") == paged
    os.close(ours)
    os.close(theirs)


def test_build_id_cache_can_be_moved(config, tmp_path):
    entry = tmp_path / f"my ids/.build-id/aa/{ID_A.hex()[2:]}"
    entry.mkdir(parents=True)
    one_function("cached", ID_A).write(entry / "elf")
    config.write_text('[buildid]\n\tdir = "~/my ids"\n')
    command = ("script", "-i", sampled(tmp_path, build_id=ID_A), "-F", "ip,sym")

    assert "cached" in run_offperf(*command).stdout
    shutil.rmtree(tmp_path / "my ids")
    assert "[unknown]" in run_offperf(*command).stdout


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + b"[report]\r\nchildren=0\r\n",
        "[report]\nchildren = off\n".encode("utf-16"),
        b'# caf\xe9\n[top]\nchildren = true\n[Report] Children = "no" ; why',
        b"[report]\nchildren = true\nqueue-size = 1\nchildren = fal\\\nse # at last",
    ],
)
def test_file_is_read_however_it_is_written(config, data):
    expected = run_offperf(*REPORT, "--no-children")
    config.write_bytes(data)

    assert run_offperf(*REPORT) == expected


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("[report]\nchildren = maybe", ":2: report.children is not used: 'maybe' is neither true nor false"),
        ("[report]\n\nsort_order = sym,nope", ":3: report.sort_order is not used: 'nope' is no sort key"),
        ("[report]\npercent-limit", ":2: report.percent-limit is not used: it has no value"),
        ("[report]\n[top\nchildren = false", ":2: this line is no setting"),
    ],
)
def test_wrong_line_is_named_and_passed_over(config, text, warning):
    plain = run_offperf(*REPORT).stdout
    config.write_text(text)

    result = run_offperf(*REPORT)

    assert result.stdout == plain
    assert f"{config}{warning}" in result.stderr


def test_perf_config_names_the_only_file(config, tmp_path, monkeypatch):
    expected = run_offperf(*REPORT, "--percent-limit", "10").stdout
    config.write_text("[report]\nchildren = false")
    (tmp_path / "other").write_text("[report]\npercent-limit = 10")
    monkeypatch.setenv("PERF_CONFIG", str(tmp_path / "other"))

    assert run_offperf(*REPORT).stdout == expected


def test_python_ignores_the_file(config):
    rows = len(offperf.open(STACKS).report())
    config.write_text("[report]\nsort_order = comm")

    assert len(offperf.open(STACKS).report()) == rows
