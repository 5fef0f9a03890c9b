"""The keywords that calls share."""

import pytest

import offperf
from offperf.api.keywords import QueryKeywords, SymbolKeywords
from offperf.query.query import Query, Transforms
from offperf.resolve.files.options import SymbolOptions
from offperf.sources.choice import SourceOptions
from support.paths import KALLSYMS, SYMFS, recording


@pytest.fixture(scope="module")
def profile():
    return offperf.open(recording("before"), symfs=SYMFS, kallsyms=KALLSYMS)


def test_every_part_of_a_query_and_every_symbol_option_has_a_keyword():
    parts = {*Query._fields, *Transforms._fields, *SourceOptions._fields} - {"filters", "transforms", "source"}
    assert parts <= set(QueryKeywords.__annotations__)
    assert set(SymbolOptions._fields) - {"own_cache"} == set(SymbolKeywords.__annotations__)


def test_symbol_keywords_take_effect(tmp_path):
    def named(**keywords):
        rows = offperf.open(recording("before"), debuginfod_urls="", **keywords).report("symbol")
        return "hash_entries" in [row.symbol for row in rows]

    assert named(symbols_dirs=SYMFS)
    assert not named(buildid_dir=tmp_path, ignore_vmlinux=True, group_stripped=True, demangle_kernel=True)


def test_time_takes_the_nanoseconds_of_samples_and_includes_both_ends(profile):
    times = profile.samples.time_ns

    def kept(time):
        return profile.to_arrow(time=time)["time"].to_pylist()

    assert kept((times[10], times[20])) == times[10:21].tolist()
    assert kept((None, int(times[2]))) == times[:3].tolist()
    assert kept([(times[0], times[0]), (times[-2], None)]) == times[[0, -2, -1]].tolist()
    assert kept((None, 0)) == []


@pytest.mark.parametrize("time", [5, (1.5, 2.5), (1, 2, 3), (-1, 5), (9, 3), ("1", "2")])
def test_time_that_is_no_span_is_refused(profile, time):
    with pytest.raises(offperf.OffperfError, match="time"):
        profile.report(time=time)


def test_keyword_that_a_call_would_ignore_is_refused(profile):
    with pytest.raises(TypeError, match="root_at"):
        profile.annotate("hash_entries", root_at="main")
    with pytest.raises(TypeError, match="focuss"):
        profile.report(focuss="main")
    with pytest.raises(TypeError, match="symfss"):
        offperf.open(recording("before"), symfss=SYMFS)


def test_annotation_counts_only_the_samples_in_focus(profile):
    def samples(**query):
        return sum(profile.annotate("hash_entries", **query).to_arrow()["samples"].to_pylist())

    assert samples(focus="^mix$") + samples(without="^mix$") == samples() > samples(focus="^mix$") > 0


def test_diff_and_flame_graph_take_transforms(profile):
    rows = offperf.diff(profile, profile, sort="symbol", only_frames="^main$", event="cpu-clock")

    assert {row.symbol for row in rows} == {"main", "[hidden]"}
    assert "hash_entries" not in offperf.flame_graph(profile, hide_frames="hash_entries").svg
