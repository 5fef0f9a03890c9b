"""Threads, names and mappings are those of each sample's time."""

from hypothesis import given
from hypothesis import strategies as st

import offperf
from offperf.perfdata.attr import SampleField as F
from offperf.perfdata.records import RecordType
from support.builder import MARK_USER, RecordingBuilder
from support.command import run_offperf
from support.paths import SYMFS, recording


def samples(rec, tmp_path):
    return offperf.open(rec.write(tmp_path), symfs=tmp_path).samples


def test_sample_belongs_to_the_library_mapped_at_its_time(tmp_path):
    rec = RecordingBuilder()
    rec.mmap(0x1000, 0x1000, "/lib/old.so", 10)
    rec.mmap(0x1000, 0x1000, "/lib/new.so", 30)
    rec.sample(0x1234, 20)
    rec.sample(0x1234, 40)

    assert samples(rec, tmp_path).dso.tolist() == ["old.so", "new.so"]


def test_same_chain_is_resolved_anew_after_its_library_is_replaced(tmp_path):
    rec = RecordingBuilder(fields=F.CALLCHAIN)
    for time_ns, path in ((10, "/old.so"), (30, "/new.so")):
        rec.mmap(0x1000, 0x1000, path, time_ns)
        rec.sample(0x1234, time_ns + 1, chain=[MARK_USER, 0x1234])

    result = run_offperf("script", "-i", rec.write(tmp_path), "-F", "ip,dso")

    assert result.lines == ["1234 (/old.so)", "1234 (/new.so)"]


@given(maps=st.lists(st.tuples(st.integers(0, 15), st.integers(1, 8)), max_size=8))
def test_newest_mapping_wins_and_what_it_cuts_keeps_its_offsets(tmp_path_factory, maps):
    rec = RecordingBuilder()
    expected = [f"{page << 12:x} ([unknown])" for page in range(24)]
    for number, (first, pages) in enumerate(maps):
        rec.mmap(first << 12, pages << 12, f"/lib{number}", number + 1, offset=0x100000)
        for page in range(first, first + pages):
            expected[page] = f"{page << 12:x} (/lib{number}+{0x100000 + (page - first << 12):#x})"
    for page in range(24):
        rec.sample(page << 12, 100)

    assert run_offperf("script", "-i", rec.write(tmp_path_factory.mktemp("maps")), "-F", "ip,dsoff").lines == expected


def test_forked_child_has_its_parents_maps_of_that_moment(tmp_path):
    rec = RecordingBuilder()
    rec.comm("parent")
    rec.mmap(0x1000, 0x1000, "/before", 1)
    rec.fork(8, 2)
    rec.mmap(0x1000, 0x1000, "/after", 3)
    rec.sample(0x1000, 4, pid=8)
    rec.sample(0x1000, 5)

    found = samples(rec, tmp_path)

    assert (found.dso.tolist(), found.comm.tolist()) == (["before", "after"], ["parent", "parent"])


def test_process_that_was_already_running_keeps_its_own_maps(tmp_path):
    rec = RecordingBuilder()
    rec.mmap(0x1000, 0x1000, "/parent")
    rec.mmap(0x1000, 0x1000, "/own", pid=8)
    rec.fork(8, synthesized=True)
    rec.sample(0x1000, 4, pid=8)

    assert samples(rec, tmp_path).dso.tolist() == ["own"]


def test_reused_pid_forgets_the_old_process(tmp_path):
    rec = RecordingBuilder()
    rec.comm("old", 1, pid=8)
    rec.mmap(0x1000, 0x1000, "/old", 1, pid=8)
    rec.fork(8, 2)
    rec.sample(0x1000, 3, pid=8)

    found = samples(rec, tmp_path)

    assert (found.dso.tolist(), found.comm.tolist()) == ([None], [":8"])


def test_thread_names_follow_renames_and_outlive_the_exit(tmp_path):
    rec = RecordingBuilder()
    rec.sample(1, 1)
    rec.comm("sh", 2)
    rec.sample(1, 3)
    rec.comm("app", 4, is_exec=True)
    rec.fork(7, 5, kind=RecordType.EXIT)
    rec.sample(1, 6)
    rec.sample(1, 7, pid=0)

    assert samples(rec, tmp_path).comm.tolist() == [":7", "sh", "app", "swapper"]


def test_map_name_with_spaces_is_one_binary(tmp_path):
    rec = RecordingBuilder(fields=F.CALLCHAIN)
    rec.mmap(0x1000, 0x1000, "[JIT app cache]")
    rec.sample(0x1000, chain=[MARK_USER, 0x1000])

    assert run_offperf("script", "-i", rec.write(tmp_path), "-F", "ip,dso").lines == ["1000 ([JIT app cache])"]


def test_real_plugin_loaded_where_another_was():
    found = offperf.open(recording("plugins"), symfs=SYMFS).samples
    gzip, snappy = (found.dso == name for name in ("libgzip.so", "libsnappy.so"))

    assert set(found.ip[gzip] >> 12) == set(found.ip[snappy] >> 12)
    assert found.time_ns[gzip].max() < found.time_ns[snappy].min()
    assert set(found.symbol[snappy]) == {"snappy_block"}
