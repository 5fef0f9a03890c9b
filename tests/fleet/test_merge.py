import os
import shutil
from collections import Counter

import pytest

from offperf.fleet.local import local_workers
from offperf.fleet.merge import merge
from offperf.objfile.kallsyms import Kallsyms
from offperf.resolve.files.options import SymbolOptions
from support.command import run_offperf
from support.fleets import CountSamples
from support.paths import KALLSYMS, KALLSYMS_BOOT2, SYMBOL_FLAGS, recording
from support.services import install, record


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    """Two hosts with two builds; one recording has no stacks."""
    monkeypatch.chdir(tmp_path)
    install(install(tmp_path / "symfs"), build=2)
    record(tmp_path / "in/a/1.data", {"main;parse": 3, "main;walk;store": 1}, host="a", stacks=True)
    record(tmp_path / "in/b/2.data", {"main;parse": 1, "walk;parse": 3}, host="b", kernel="6.6", build=2, stacks=True)
    record(tmp_path / "in/b/3.data", {"parse": 1}, period=2000, host="b", kernel="6.6", build=2)
    return tmp_path


def merged(*arguments, status=0):
    return run_offperf("merge", "-j", 1, "--symfs", "symfs", *arguments, status=status)


def test_builds_merge_by_name_and_children_includes_recordings_without_stacks(fleet):
    assert merged("in", "-q", "-s", "sym", "-g", "none").lines == [
        "90.00% 90.00% [.] parse",
        "50.00% 0.00% [.] main",
        "40.00% 0.00% [.] walk",
        "10.00% 10.00% [.] store",
    ]


def test_call_graphs_are_summed(fleet):
    lines = merged("in", "-q", "-s", "sym", "--no-children", "-g", "folded,0,period").lines

    assert lines[:3] == ["90.00% [.] parse", "4000 parse;main", "3000 parse;walk"]


@pytest.mark.parametrize(
    ("key", "rows"),
    [
        ("host", ["60.00% b", "40.00% a"]),
        ("kernel", ["60.00% 6.6", "40.00% 6.1"]),
        ("recording", ["40.00% in/a/1.data", "40.00% in/b/2.data", "20.00% in/b/3.data"]),
    ],
)
def test_rows_can_be_told_apart_by_where_they_came_from(fleet, key, rows):
    assert merged("in", "-q", "-s", key, "--no-children", "-g", "none").lines == rows


@pytest.mark.parametrize(
    "options", ["", "--no-children", "--hierarchy", "-g folded,0 -n", "--inline -s comm,dso,srcline"]
)
def test_one_recording_merges_to_its_own_report(options):
    def unordered(*command):
        lines = run_offperf(*command, recording("fp"), "-q", *SYMBOL_FLAGS, *options.split()).lines
        return Counter(line.strip("| ") for line in lines)

    assert unordered("merge") == unordered("report", "--stdio", "-i")


def test_files_folders_and_patterns_name_each_recording_once(fleet):
    shutil.copytree(recording("threads"), "in/threads.data")
    (fleet / "in/notes.txt").write_text("not a recording")
    (fleet / "in/b/3.data").rename(fleet / "in/b/any-name")

    assert "# Recordings: 4 merged, 0 left out" in merged("in/**/*data*", "in", "in/a/../a/1.data").lines


def test_packs_bring_their_own_symbols(fleet):
    os.mkdir("packs")
    for name in ("a/1", "b/2"):
        run_offperf("pack", "--symfs", "symfs", "-i", f"in/{name}.data", "-o", f"packs/{name[0]}.pack.tar")

    result = run_offperf("merge", "-j", 1, "packs", "-q", "-s", "sym", "--no-children", "-g", "none")

    assert result.lines == ["87.50% [.] parse", "12.50% [.] store"]


def test_each_recording_can_have_the_kallsyms_beside_it(tmp_path):
    for name, kallsyms in (("boot1", KALLSYMS), ("boot2", KALLSYMS_BOOT2)):
        (tmp_path / name).mkdir()
        shutil.copy(recording(name), tmp_path / name)
        (tmp_path / name / "kallsyms").write_text(kallsyms.read_text().replace("chacha_permute", f"in_{name}"))

    text = run_offperf("merge", "-j", 1, tmp_path, "--kallsyms", "{dir}/kallsyms").stdout

    assert "[k] in_boot1" in text and "[k] in_boot2" in text


def test_a_worker_parses_a_shared_file_once(monkeypatch):
    parsed, parse = [], Kallsyms.__init__
    monkeypatch.setattr(Kallsyms, "__init__", lambda *arguments: parsed.append(parse(*arguments)))

    run_offperf("merge", "-j", 1, *SYMBOL_FLAGS, *map(recording, ("before", "after", "flat", "boot1")))

    assert len(parsed) == 1


def test_bad_recordings_are_named_and_counted_and_the_rest_finish(fleet):
    (fleet / "in/cut.data").write_bytes(b"PERFILE2\x68")

    result = merged("in", "absent.data", "none-*.data", "-s", "host", status=4)

    assert "# Recordings: 3 merged, 3 left out" in result.lines
    assert all(f"left out: {name}: " in result.stderr for name in ("in/cut.data", "absent.data", "none-*.data"))


def test_it_fails_when_no_recording_can_be_read(fleet):
    assert "absent.data" in merged("absent.data", status=1).stderr


def test_a_recording_that_kills_its_worker_costs_only_itself(fleet):
    paths = ["in/a/1.data", "in/b/2.data", "in/b/3.data"]

    with local_workers(2) as workers:
        outcome = merge(paths, CountSamples(fatal=paths[1]), SymbolOptions(), workers)

    assert (outcome.total, [failure.path for failure in outcome.failures]) == (5, [paths[1]])


def test_folded_stacks_are_summed_under_the_chosen_roots(fleet):
    assert sorted(merged("in", "--format", "folded").lines) == [
        "app;main;parse 4000",
        "app;main;walk;store 1000",
        "app;parse 2000",
        "app;walk;parse 3000",
    ]
    assert "b app;walk;parse 3000" in merged("in", "--format", "folded", "-s", "host,comm").lines


@pytest.mark.parametrize("name", ["a.svg", "a.html", "a.pb.gz", "a.firefox.json", "a.speedscope.json"])
def test_every_format_can_be_written(fleet, name):
    merged("in", "-o", name)
    merged("in/a", "-o", f"less-{name}")

    assert (fleet / name).stat().st_size > (fleet / f"less-{name}").stat().st_size


def test_parquet_is_a_data_set_partitioned_by_host_and_kernel(fleet):
    parquet = pytest.importorskip("pyarrow.parquet")
    record(fleet / "in/4.data", {"store": 1}, host="../up")

    merged("in", "-o", "set.parquet")

    periods = Counter()
    for row in parquet.read_table("set.parquet").to_pylist():
        periods[row["host"], row["kernel"], row["recording"]] += row["period"]
    assert periods == {
        ("../up", "6.1", "in/4.data"): 1000,
        ("a", "6.1", "in/a/1.data"): 4000,
        ("b", "6.6", "in/b/2.data"): 4000,
        ("b", "6.6", "in/b/3.data"): 2000,
    }


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("-s hots", "Did you mean 'host'"),
        ("-o a.svg --hierarchy", "--hierarchy shapes the report"),
        ("-o a.svg -s dso", "sort key for an export"),
        ("--format parquet -o in", "already exists"),
        ("-o a.svg -e cycles", "no recording has a sample"),
    ],
)
def test_bad_options_are_explained(fleet, options, complaint):
    assert complaint in merged("in", *options.split(), status=2).stderr
