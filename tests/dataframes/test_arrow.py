import re
import struct
from xml.etree import ElementTree

import polars as pl
import pytest

import offperf
from offperf.model.errors import UsageError
from support.named_stacks import MARKUP, NamedStacks, unequal_periods
from support.paths import KALLSYMS, ROOT, SYMFS, recording
from support.tracepoints import tracepoint_recording


def opened(program, directory):
    _, path, _, symfs = program.write(directory)
    return offperf.open(path, symfs=symfs)


def real(name):
    return offperf.open(recording(name), symfs=SYMFS, kallsyms=KALLSYMS)


def test_samples_agree_with_the_numpy_columns():
    profile = real("fp")

    table = profile.to_arrow(dsos="libcodec.so", inline=True).to_pydict()

    assert set(table["dso"]) == {"libcodec.so"}
    for column, attribute in {"time": "time_ns", "period": "period", "tid": "tid", "symbol": "symbol"}.items():
        assert table[column] == getattr(profile.samples, attribute)[table["sample"]].tolist()


def test_frames_give_the_children_of_report():
    profile = real("ledger-dwarf")
    frames = pl.from_arrow(profile.to_arrow("frames")).drop_nulls("symbol")

    children = frames.unique(["sample", "symbol"]).group_by("symbol").agg(pl.col("period").sum())

    assert dict(children.rows()) == {row.symbol: row.children_period for row in profile.report("symbol") if row.symbol}
    assert frames.filter(pl.col("symbol") == "rotate").select("depth", "inlined").unique().rows() == [(0, True)]


def test_tracepoint_fields_stand_beside_their_filtered_samples():
    profile = real("tracepoints")

    table = profile.to_arrow("tracepoints", event="sched:sched_switch", time="0%-50%").to_pydict()

    fields = profile.trace_fields("sched:sched_switch")
    assert 0 < len(table["tid"]) < len(fields["prev_pid"])
    assert table["trace_prev_pid"] == table["tid"]
    assert table["trace_next_comm"] == fields["next_comm"][: len(table["tid"])].tolist()
    with pytest.raises(UsageError, match="Give event= one of"):
        profile.to_arrow("tracepoints")


def test_tracepoint_arrays_become_lists_and_bytes(tmp_path):
    fields = {"u16 pair[2]": "2H", "__data_loc u8[] blob": "I"}
    payload = bytes(4) + struct.pack("<HHHH", 1, 2, 12, 3) + b"a\0\xff"

    table = offperf.open(tracepoint_recording(fields, '""', payload).write(tmp_path)).to_arrow("tracepoints")

    assert table.select(["trace_pair", "trace_blob"]).to_pylist() == [{"trace_pair": [1, 2], "trace_blob": b"a\0\xff"}]


@pytest.mark.parametrize("table", ["samples", "frames"])
def test_empty_selection_keeps_the_schema(tmp_path, table):
    profile = opened(unequal_periods(), tmp_path)

    empty = profile.to_arrow(table, comms="other")

    assert (empty.num_rows, empty.schema) == (0, profile.to_arrow(table).schema)


def test_misspelt_keyword_is_refused(tmp_path):
    with pytest.raises(TypeError, match="unexpected keyword 'comm'"):
        opened(unequal_periods(), tmp_path).to_arrow(comm="app")


def test_report_and_diff_tables_hold_their_rows():
    for result in (real("tracepoints").report("comm,symbol"), offperf.diff(real("before"), real("after"))):
        assert result.to_arrow().to_pylist() == [row.as_dict() for row in result] != []


def test_annotation_table_has_a_row_for_each_instruction():
    annotations = real("before").annotate("hash_entries")

    table = annotations.to_arrow().to_pydict()

    assert table["address"] == [instruction.address for instruction in annotations[0].instructions]
    assert (sum(table["period"]), sum(table["percent"])) == (annotations[0].cost.period[0], pytest.approx(100))
    assert (
        table["instruction"][table["period"].index(max(table["period"]))] in annotations._repr_html_().split("</tr>")[1]
    )


def test_notebook_shows_names_as_text(tmp_path):
    profile = opened(NamedStacks().add(MARKUP), tmp_path)

    table = ElementTree.fromstring(f"<div>{profile.report('symbol')._repr_html_()}</div>")
    picture = ElementTree.fromstring(offperf.flame_graph(profile)._repr_svg_())

    assert MARKUP in [cell.text for cell in table.iter("td")]
    assert MARKUP in [text.text for text in picture.findall(".//{*}text")]


def test_recipes_print_what_the_manual_says(monkeypatch, capsys):
    """A comment that starts with `# ->` is a line of output."""
    monkeypatch.chdir(ROOT)
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL))

    exec(code, {})

    assert capsys.readouterr().out.splitlines() == re.findall(r"# -> (.*)", code) != []
