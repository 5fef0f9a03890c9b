import codecs
import shutil

import pytest

import offperf
from support.command import run_offperf
from support.elf_writer import one_function
from support.naming import ID_A, sampled
from support.paths import SYMBOL_FLAGS, recording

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
    plain, expected, overridden = (run_offperf(*command, *flags.split()).stdout for flags in ("", same, override))
    config.write_text(text)

    assert run_offperf(*command).stdout == expected != plain
    assert run_offperf(*command, *override.split()).stdout == overridden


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
