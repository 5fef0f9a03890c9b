"""The same records give the same samples, however they are stored."""

import bz2
import gzip
import lzma
import struct
import subprocess

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

import offperf
from offperf.io import spool
from offperf.perfdata.attr import SampleField as F
from offperf.perfdata.features import Feature
from offperf.perfdata.reader import read_header
from offperf.perfdata.records import RecordType
from support.builder import BASIC, MARK_USER, EventSpec, RecordingBuilder
from support.command import PROGRAM, run_offperf
from support.paths import SYMBOL_FLAGS, recording

SAMPLES = 20


def workload(**options):
    events = [EventSpec("cpu-clock", BASIC | F.CPU | F.CALLCHAIN), EventSpec("page-faults", BASIC | F.CPU, config=2)]
    rec = RecordingBuilder(events=events, **options)
    rec.comm("worker")
    rec.mmap(0x1000, 0x1000, "/bin/app")
    for n in range(SAMPLES):
        rec.sample(
            0x1000 + n, 1000 * (n + 1), period=n + 1, cpu=n % 3, event=n % 2, chain=[MARK_USER, 0x1000 + n, 0x1800]
        )
    return rec


def script(tmp_path, content):
    (tmp_path / "x.data").write_bytes(content)
    return run_offperf("script", "-i", tmp_path / "x.data", "-F", "comm,pid,tid,cpu,time,period,event,ip,dso")


@pytest.fixture
def plain(tmp_path):
    result = script(tmp_path, workload().file_bytes())
    assert result.lines[:4] == [
        "worker 7/7 [000] 0.000001: 1 cpu-clock:",
        "1000 (/bin/app)",
        "1800 (/bin/app)",
        "worker 7/7 [001] 0.000002: 2 page-faults: 1001 (/bin/app)",
    ]
    return result.stdout


@pytest.mark.parametrize("word_size", [4, 8])
def test_big_endian_file(tmp_path, plain, word_size):
    assert script(tmp_path, workload(big_endian=True).file_bytes(word_size)).stdout == plain


@pytest.mark.parametrize("big_endian", [False, True])
def test_pipe_mode(tmp_path, plain, big_endian):
    assert script(tmp_path, workload(big_endian=big_endian).pipe_bytes()).stdout == plain


@pytest.mark.parametrize("attr_size", [64, 96, 144, 256])
def test_attrs_of_older_and_newer_recorders(tmp_path, plain, attr_size):
    assert script(tmp_path, workload(attr_size=attr_size).file_bytes()).stdout == plain


def test_first_magic(tmp_path, plain):
    assert script(tmp_path, b"PERFFILE" + workload().file_bytes()[8:]).stdout == plain


@pytest.mark.parametrize("kind", [RecordType.COMPRESSED, RecordType.COMPRESSED2])
@pytest.mark.parametrize("layout", [RecordingBuilder.file_bytes, RecordingBuilder.pipe_bytes])
def test_samples_that_straddle_compressed_records(tmp_path, plain, kind, layout):
    rec = workload()
    rec.compress(kind)
    rec.records.insert(3, rec.record(RecordType.FINISHED_ROUND))

    result = script(tmp_path, layout(rec))

    assert result.stdout == plain
    assert "warning" not in result.stderr


def test_compressed_record_that_states_the_length_of_a_whole_flush(tmp_path, plain):
    rec = workload()
    payload = zstandard.compress(b"".join(rec.records))
    rec.records.clear()
    rec.add(RecordType.COMPRESSED2, rec.words([len(payload)]) + payload[:64])
    rec.add(RecordType.COMPRESSED2, rec.words([len(payload) - 64]) + payload[64:] + bytes(-len(payload) % 8))

    assert script(tmp_path, rec.file_bytes()).stdout == plain


def test_damaged_compressed_record_is_named_by_offset(tmp_path):
    rec = workload()
    rec.compress(piece=600)
    rec.records[1] = rec.record(RecordType.COMPRESSED, b"\xff" * 40)

    result = script(tmp_path, rec.file_bytes())

    assert "cpu-clock" in result.stdout
    assert "the compressed record at offset 0x" in result.stderr


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, zstandard.compress, bz2.compress])
def test_file_compressed_as_a_whole(tmp_path, plain, compress):
    assert script(tmp_path, compress(workload().file_bytes())).stdout == plain


def test_streams_larger_than_the_memory_share_go_to_a_file(tmp_path, plain, monkeypatch):
    monkeypatch.setattr(spool, "_KEPT_IN_MEMORY", 100)
    rec = workload()
    rec.compress()

    assert script(tmp_path, rec.file_bytes()).stdout == plain


def test_decompression_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "EXPANSION_FLOOR", 1 << 20)
    (tmp_path / "bomb").write_bytes(zstandard.compress(b"PERFILE2" + bytes(64 << 20)))

    with pytest.raises(offperf.OffperfError, match="expands to more than"):
        offperf.open(tmp_path / "bomb")


def test_directory_merges_its_files_by_time(tmp_path, plain):
    rec = workload()
    samples, rec.records = rec.records[2:], rec.records[:2]
    (tmp_path / "dir").mkdir()
    rec.write(tmp_path / "dir", "data")
    for number in range(2):
        (tmp_path / "dir" / f"data.{number}").write_bytes(b"".join(samples[number::2]))

    fields = "comm,pid,tid,cpu,time,period,event,ip,dso"
    assert run_offperf("script", "-i", tmp_path / "dir", "-F", fields).stdout == plain


@pytest.mark.parametrize("flags", [["-i", "-"], []])
def test_stdin(tmp_path, flags):
    command = [*PROGRAM, "script", *flags, *SYMBOL_FLAGS]
    piped = subprocess.run(command, input=recording("pipe").read_bytes(), capture_output=True, cwd=tmp_path, check=True)

    assert piped.stdout.decode() == run_offperf("script", "-i", recording("pipe"), *SYMBOL_FLAGS).stdout


@pytest.mark.parametrize("name", ["zstd", "pipe", "threads"])
def test_real_recordings_of_each_form_resolve(name):
    profile = offperf.open(recording(name), symfs=SYMBOL_FLAGS[1])

    assert {"hash_entries", "scene::Sphere::hit(geo::Vec<long, 3> const&) const"} & set(profile.samples.symbol)
    assert (profile.samples.time_ns[1:] >= profile.samples.time_ns[:-1]).all()


def test_unknown_records_and_features_are_skipped_and_counted(tmp_path, plain):
    rec = workload()
    rec.records.insert(5, rec.record(200, bytes(24)))
    rec.features[77] = b"from the future"

    result = script(tmp_path, rec.file_bytes())

    assert result.stdout == plain
    assert "skipped 1 records of unknown type 200" in result.stderr
    assert "features-unknown" in {found.kind for found in offperf.open(tmp_path / "x.data").diagnostics}


def test_killed_recorder_gives_every_sample(tmp_path, plain):
    content = bytearray(workload().file_bytes())
    data_at, data_size = struct.unpack_from("<QQ", content, 40)
    struct.pack_into("<Q", content, 48, 0)

    result = script(tmp_path, content[: data_at + data_size])

    assert result.stdout.count("worker") == SAMPLES
    assert "did not finish" in result.stderr


@given(share=st.floats(0, 1))
def test_cut_file_gives_every_whole_sample(tmp_path_factory, share):
    rec = workload()
    content = rec.file_bytes()
    data_at, data_size = struct.unpack_from("<QQ", content, 40)
    kept = int(share * (data_size - 1))
    whole = sum(len(b"".join(rec.records[: index + 1])) <= kept for index in range(2, len(rec.records)))

    result = script(tmp_path_factory.mktemp("cut"), content[: data_at + kept])

    assert result.stdout.count("worker") == whole
    assert "cut short" in result.stderr


def test_samples_after_a_hole_are_recovered(tmp_path):
    rec = workload()
    rec.records[6] = bytes(len(rec.records[6]))

    result = script(tmp_path, rec.file_bytes())

    assert result.stdout.count("worker") == SAMPLES - 1
    assert f"{len(rec.records[6])} bytes are not records" in result.stderr


def test_build_id_table_follows_each_entrys_size(tmp_path):
    rec = workload()
    rec.build_id("/a", b"\1" * 20, align=8)
    rec.build_id("/b", b"\2" * 16, align=64)
    rec.features[Feature.BUILD_ID] += bytes(48)
    rec.build_id("/after-the-bad-entry", b"\3" * 20)

    found = read_header(str(rec.write(tmp_path)))

    assert [(entry.path, entry.build_id) for entry in found.features.build_ids] == [
        ("/a", b"\1" * 20),
        ("/b", b"\2" * 16),
    ]
    assert found.record_counts[RecordType.SAMPLE] == SAMPLES


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "is empty"),
        (b"\x7fELF" + bytes(60), "an ELF binary"),
        (b"ffffffff81000000 T _text\n", "kallsyms"),
        (b"  ledger  151  11.207269:  1 cycles: \n", "output of perf script"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"PERFILE2\x68\0\0\0\0\0\0\0", "ends within its header"),
    ],
)
def test_other_files_are_described(tmp_path, content, says):
    (tmp_path / "x").write_bytes(content)

    result = run_offperf("script", "-i", tmp_path / "x", status=1)

    assert says in result.stderr
    assert str(tmp_path / "x") in result.stderr


def test_hardware_trace_is_stepped_over_with_one_message(tmp_path, plain):
    rec = workload()
    rec.records[4:4] = [rec.record(RecordType.AUXTRACE, rec.words([16, 0, 0, 0, 0])) + b"\x09" * 16] * 2

    result = script(tmp_path, rec.file_bytes())

    assert result.stdout == plain
    assert result.stderr.count("perf inject --itrace") == 1
