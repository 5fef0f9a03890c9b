"""Each format, as the program that it is meant for reads it."""

import base64
import json
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import duckdb
import jsonschema
import pytest
from playwright.sync_api import expect

import offperf
from support.browser import chromium
from support.command import run_offperf
from support.named_stacks import CLOCK, FAULTS, MARKUP, NamedStacks, unequal_periods
from support.naming import ID_A
from support.paths import KALLSYMS, SYMBOL_FLAGS, SYMFS, recording
from support.programs import require, run_tool, unavailable

FLAMEGRAPH_PL = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
AWKWARD_THREADS = {8: "[net 0]", 9: "a", 10: "x;y 12"}
DWARF = ("-i", recording("ledger-dwarf"), *SYMBOL_FLAGS)


@pytest.fixture
def export(tmp_path):
    def to(name, *options):
        run_offperf("export", *options, "-o", tmp_path / name)
        return tmp_path / name

    return to


@pytest.fixture
def unequal(tmp_path):
    return unequal_periods().write(tmp_path)


@pytest.fixture
def awkward(tmp_path):
    program = NamedStacks()
    for tid, name in AWKWARD_THREADS.items():
        program.builder.comm(name, tid=tid)
        program.add("get<[u8; 4]>", "two\nlines 3", tid=tid, period=tid)
    return program.write(tmp_path)


def reported_self(name):
    """The period of each named symbol."""
    periods = Counter()
    for row in offperf.open(recording(name), symfs=SYMFS, kallsyms=KALLSYMS).report("symbol", children=False):
        periods[row.symbol] += row.period
    return dict(periods)


def flamegraph_pl(path):
    if not FLAMEGRAPH_PL.exists():
        unavailable("flamegraph.pl is not installed")
    titles = re.findall(r"<title>(.*) \(([\d,]+) samples", run_tool("perl", FLAMEGRAPH_PL, path))
    return Counter((name, int(period.replace(",", ""))) for name, period in titles)


def pprof_top(path, *options):
    """Each function's flat and cumulative value."""
    text = run_tool("go", "tool", "pprof", "-top", "-nodefraction=0", "-unit=ns", *options, path)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+%  (.*)$", text, re.MULTILINE)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


def test_flamegraph_pl_weighs_folded_stacks_by_period(export, unequal):
    boxes = flamegraph_pl(export("a.folded", *unequal))

    assert set(boxes) == {("all", 100), ("app", 100), ("main", 100), ("often", 9), ("once", 91)}


def test_folded_names_cannot_pass_for_separators_or_counts(export, awkward):
    path = export("a.folded", *awkward)

    assert path.read_text().splitlines()[2] == "x:y_12;get<[u8: 4]>;two lines_3 10"
    assert {("all", 27), ("[net 0]", 8), ("a", 9), ("x:y_12", 10), ("two lines_3", 10)} <= set(flamegraph_pl(path))


def test_svg_boxes_are_as_wide_as_their_periods_and_label_samples_apart(export, unequal):
    boxes = {
        title.text: (float(rect.get("x")), float(rect.get("width")))
        for title, rect, *_ in ElementTree.parse(export("a.svg", *unequal)).findall("{*}g")
    }

    left, width = boxes["main (app)\n100.00%: 100 ns of cpu-clock in 10 samples"]
    assert boxes["often (app)\n9.00%: 9 ns of cpu-clock in 9 samples"] == pytest.approx((left, 0.09 * width), abs=1)
    once = boxes["once (app)\n91.00%: 91 ns of cpu-clock in 1 sample"]
    assert once == pytest.approx((left + 0.09 * width, 0.91 * width), abs=1)


def test_svg_keeps_markup_and_control_characters_as_text(export, tmp_path):
    options = NamedStacks().add(MARKUP, "bell\a&amp;").write(tmp_path)

    svg = ElementTree.parse(export("a.svg", *options))

    assert {element.tag.partition("}")[2] for element in svg.iter()} == {"svg", "g", "title", "rect", "text"}
    assert {MARKUP, "bell\\x07&amp;"} <= {text.text for text in svg.findall(".//{*}text")}


def test_pprof_has_periods_and_samples_apart(export, unequal):
    path = export("a.pb.gz", *unequal)

    assert pprof_top(path) == {"once": (91, 91), "often": (9, 9), "main": (0, 100)}
    assert pprof_top(path, "-sample_index=samples") == {"once": (1, 1), "often": (9, 9), "main": (0, 10)}


def test_pprof_has_a_value_for_each_event(export, tmp_path):
    options = unequal_periods((CLOCK, FAULTS)).add("main", "often", event=1, period=1 << 40).write(tmp_path)
    path = export("a.pb.gz", *options)

    assert pprof_top(path)["main"] == (0, 100)
    assert pprof_top(path, "-sample_index=page-faults")["often"] == (1 << 40, 1 << 40)


def test_pprof_has_thread_labels_and_mappings(export, awkward):
    raw = run_tool("go", "tool", "pprof", "-raw", export("a.pb.gz", *awkward))

    assert all(f"comm:[{name}] pid:[7] tid:[{tid}]" in raw for tid, name in AWKWARD_THREADS.items())
    assert f"/bin/app {ID_A.hex()} [FN][FL][LN][IN]" in raw


def test_pprof_has_inlined_frames_and_lines_and_the_figures_of_report(export):
    path = export("a.pb.gz", *DWARF)
    reported = reported_self("ledger-dwarf")

    flat = {name: flat for name, (flat, _) in pprof_top(path, "-noinlines").items() if flat}
    assert sum(flat.values()) == sum(reported.values())
    assert reported.items() - flat.items() == {(None, reported[None])}
    assert any(re.fullmatch(r"rotate /src/demo/\S+:\d+ \(inline\)", name) for name in pprof_top(path, "-lines"))


def test_speedscope_reads_its_format_and_shows_periods(export, unequal, tmp_path):
    release = Path(require("speedscope")).resolve().parents[1] / "dist" / "release"
    content = export("a.speedscope.json", *unequal).read_bytes()
    jsonschema.validate(json.loads(content), json.loads((release / "file-format-schema.json").read_text()))
    loader = tmp_path / "load.js"
    loader.write_text(f'speedscope.loadFileFromBase64("a.speedscope.json", "{base64.b64encode(content).decode()}")')

    with chromium() as browser:
        tab = browser.new_page()
        tab.goto(f"{(release / 'index.html').as_uri()}#localProfilePath={loader}&view=sandwich")

        expect(tab.locator("tr", has_text="once")).to_contain_text("91.00ns (91%)")
        expect(tab.locator("tr", has_text="often")).to_contain_text("9.00ns (9.0%)")


def test_speedscope_keeps_thread_names(export, awkward):
    profiles = json.loads(export("a.speedscope.json", *awkward).read_text())["profiles"]

    assert {profile["name"]: profile["weights"] for profile in profiles} == {
        f"{name} (tid {tid})": [tid] for tid, name in AWKWARD_THREADS.items()
    }


def test_duckdb_reads_a_row_for_each_sample(export, unequal):
    path = str(export("a.parquet", *unequal))
    rows = duckdb.read_parquet(path)

    assert dict(zip(rows.columns, map(str, rows.types), strict=True)) == {
        "time": "BIGINT",
        "event": "VARCHAR",
        "comm": "VARCHAR",
        "pid": "INTEGER",
        "tid": "INTEGER",
        "cpu": "INTEGER",
        "period": "BIGINT",
        "dso": "VARCHAR",
        "symbol": "VARCHAR",
        "stack": "VARCHAR[]",
    }
    assert rows.fetchall()[-1] == (10_000_000, "cpu-clock", "app", 7, 7, None, 91, "app", "once", ["once", "main"])
    assert rows.aggregate("symbol, count(*), sum(period)").order("symbol").fetchall() == [
        ("often", 9, 9),
        ("once", 1, 91),
    ]
    metadata = duckdb.execute("select key, value from parquet_kv_metadata(?)", [path]).fetchall()
    assert (b"offperf.schema_version", b"1") in metadata


def test_parquet_keeps_thread_names(export, awkward):
    rows = duckdb.read_parquet(str(export("a.parquet", *awkward)))

    assert dict(rows.select("tid, comm").fetchall()) == AWKWARD_THREADS


@pytest.mark.parametrize("name", ["flat", "fp", "dwarf", "faults", "jit"])
def test_parquet_symbols_have_the_periods_of_report(export, name):
    rows = duckdb.read_parquet(str(export("a.parquet", "-i", recording(name), *SYMBOL_FLAGS, "--inline")))

    assert dict(rows.aggregate("symbol, sum(period)").fetchall()) == reported_self(name)
