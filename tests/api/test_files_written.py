"""Exports, packs and merges from Python."""

import gzip
import shutil

import pyarrow.parquet as pq
import pytest

import offperf
from support.command import run_offperf
from support.paths import KALLSYMS, SYMBOL_FLAGS, SYMFS, recording

SYMBOLS = {"symfs": SYMFS, "kallsyms": KALLSYMS}
BOTH = [recording("before"), recording("after")]


@pytest.mark.parametrize("name", ["a.folded", "a.svg", "a.html", "a.pb.gz", "a.speedscope.json.gz", "a.parquet"])
def test_export_is_the_commands(tmp_path, name):
    path, read = tmp_path / name, gzip.decompress if name.endswith(".gz") else bytes
    run_offperf("export", "-i", recording("before"), *SYMBOL_FLAGS, "--root-at", "^main$", "-o", path)
    wanted = read(path.read_bytes())
    path.unlink()

    offperf.open(recording("before"), **SYMBOLS).export(path, root_at="^main$")

    assert read(path.read_bytes()) == wanted


def test_no_output_replaces_an_input(tmp_path):
    data, symfs = shutil.copy(recording("before"), tmp_path), shutil.copytree(SYMFS, tmp_path / "symfs")
    profile = offperf.open(data, symfs=symfs)
    profile.report()
    binary = next(symfs.rglob("libcodec.so"))

    for path in (data, binary):
        for write in (profile.pack, lambda path: profile.export(path, "folded")):
            with pytest.raises(offperf.OffperfError, match="own input"):
                write(path)
    with pytest.raises(offperf.OffperfError, match="own input"):
        offperf.merge(data).export(data, "folded")


def test_pack_names_the_same_code_and_holds_sources_only_on_request(tmp_path):
    profile = offperf.open(recording("before"), **SYMBOLS)
    profile.annotate("hash_entries")

    summary = profile.pack(tmp_path / "a.tar.gz")

    assert offperf.open(tmp_path / "a.tar.gz").report().to_arrow() == profile.report().to_arrow()
    assert "source files" not in summary
    assert "source files" in profile.pack(None, sources=True)


def test_merge_sums_the_single_reports_and_says_what_it_left_out(tmp_path):
    (tmp_path / "bad.data").write_text("no recording")
    merged = offperf.merge([*BOTH, tmp_path], **SYMBOLS)
    singles = [offperf.open(path, **SYMBOLS).report("symbol") for path in BOTH]

    (row,) = (row for row in merged.report("symbol") if row.symbol == "main")

    assert row.children_period == sum(it.children_period for rows in singles for it in rows if it.symbol == "main")
    assert "hash_entries" in {call.name for callee in row.callees() for call in (callee, *callee.calls)}
    assert [error.path for error in merged.left_out] == [str(tmp_path / "bad.data")]


def test_merged_exports_are_the_commands(tmp_path):
    merged = offperf.merge(BOTH, **SYMBOLS)
    merged.export(tmp_path / "a.folded", sort=["host", "comm"], without="hash")
    merged.export(tmp_path / "a.parquet")

    flags = ("--format", "folded", "--sort", "host,comm", "--without", "hash", "-j1")
    assert (tmp_path / "a.folded").read_text() == run_offperf("merge", *BOTH, *SYMBOL_FLAGS, *flags).stdout
    assert pq.read_table(tmp_path / "a.parquet").num_rows == merged.report().total_samples["cpu-clock"]
