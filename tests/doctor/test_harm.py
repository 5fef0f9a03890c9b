"""The order of the findings, the length of the text, and advice that is not given."""

import json
import lzma

import pytest

from offperf.perfdata.attr import SampleField
from offperf.perfdata.features import Feature, MobileFeature
from offperf.perfdata.records import RecordType
from support.builder import MARK_USER, RecordingBuilder
from support.command import run_offperf
from support.elf_writer import ElfWriter, one_function
from support.jit import CODE, PID, jit_recording
from support.naming import BASE, ID_A, sampled


def checkup(path, *flags):
    return json.loads(run_offperf("doctor", "--json", "-i", path, "--symfs", path.parent, *flags).stdout)


def finding(path, kind, *flags):
    (found,) = (found for found in checkup(path, *flags)["findings"] if found["kind"] == kind)
    return found


def recorded_by(line, **keywords):
    rec, words = RecordingBuilder(**keywords), line.split()
    rec.features[Feature.CMDLINE] = rec.pack("I", len(words)) + b"".join(map(rec.string, words))
    return rec


def map_all(rec, paths):
    """An address in each; the first has a build id of ones, the second of twos, and so on."""
    for number, path in enumerate(paths, 1):
        rec.mmap(BASE + (number << 20), 1 << 16, path, build_id=bytes([number]) * 20)
    return [BASE + (number << 20) + 0x1004 for number in range(1, len(paths) + 1)]


def test_unnamed_callers_rank_below_unnamed_samples(tmp_path):
    rec = RecordingBuilder(fields=SampleField.CALLCHAIN)
    fine, stripped, program, absent = map_all(rec, ["/fine.so", "/stripped.so", "/program", "/absent.so"])
    one_function("work", b"\1" * 20).write(tmp_path / "fine.so")
    ElfWriter(b"\2" * 20).text().write(tmp_path / "stripped.so")
    for ip, period in ((fine, 80), (absent, 20)):
        rec.sample(ip, chain=[MARK_USER, ip, stripped, program], period=period)

    found = [it for it in checkup(rec.write(tmp_path))["findings"] if it["self_percent"] is not None]

    assert [(it["subject"], it["percent"], it["harm"], it["is_problem"]) for it in found] == [
        ("/absent.so", 20, 20, True),
        ("/program", 100, 10, True),
        ("/stripped.so", 100, 0, False),
    ]


def test_a_healthy_recording_takes_ten_lines_and_the_rest_is_behind_verbose(tmp_path):
    rec = RecordingBuilder()
    paths = [f"/lib{number}.so" for number in range(1, 31)]
    for number, (path, ip) in enumerate(zip(paths, map_all(rec, paths), strict=True), 1):
        one_function("work", bytes([number]) * 20).write(tmp_path / path[1:])
        rec.sample(ip)
    command = ("doctor", "-i", rec.write(tmp_path), "--symfs", tmp_path, "--strict")

    brief, whole = run_offperf(*command).stdout, run_offperf(*command, "-v").stdout

    assert len(brief.splitlines()) == 10
    assert brief.endswith("No problems, 30 notes. -v shows everything.\n")
    assert all(f"no-debug-info: {path}" in whole for path in paths)


def test_overlapping_lines_of_a_map_harm_only_the_samples_that_they_dispute(tmp_path):
    path = jit_recording(tmp_path, [(200, offset) for offset in (0x4, 0x8, 0x14, 0x24)], marker=False)
    (tmp_path / "tmp").mkdir()
    (tmp_path / f"tmp/perf-{PID}.map").write_text(f"{CODE:x} 20 old\n{CODE + 0x10:x} 20 new\n")

    assert finding(path, "jit-map-overlaps")["harm"] == 25


def test_a_binary_with_minidebuginfo_is_not_called_stripped(tmp_path):
    inner = ElfWriter().text().symbol("private", 0x1000, 16).to_bytes()
    ElfWriter(ID_A).text().section(".gnu_debugdata", lzma.compress(inner)).write(tmp_path / "lib/x.so")

    result = checkup(sampled(tmp_path, (0x1004, 0x1800), build_id=ID_A))

    assert [it["state"] for it in result["binaries"]] == ["ok"]
    assert [it["kind"] for it in result["findings"]] == ["no-symbol", "no-debug-info"]


def test_a_directory_that_was_searched_is_not_advised_again(tmp_path, monkeypatch):
    ElfWriter(ID_A).text().write(tmp_path / "lib/x.so")
    path = sampled(tmp_path, build_id=ID_A)
    monkeypatch.chdir(tmp_path)
    search, *others = finding(path, "stripped")["commands"]

    assert search.endswith("--symbols-dir .")
    assert len(finding(path, "stripped", "--symbols-dir", tmp_path)["commands"]) == len(others)


@pytest.mark.parametrize("lost", [False, True])
def test_a_larger_buffer_is_advised_only_if_records_were_lost(tmp_path, lost):
    rec = recorded_by("perf record app")
    rec.sample(5)
    if lost:
        rec.side(RecordType.LOST, rec.words([100, 3]), 2)

    assert finding(rec.write(tmp_path), "no-mapping")["commands"] == ["perf record -m 16M app"][:lost]


@pytest.mark.parametrize(
    ("line", "build_id", "remedy"),
    [
        ("perf record app", ID_A, "Record with --buildid-mmap."),
        ("perf record --buildid-mmap app", ID_A, ""),
        ("perf record app", b"", "Link it with -Wl,--build-id."),
    ],
)
def test_recording_build_ids_is_advised_only_where_it_would_help(tmp_path, line, build_id, remedy):
    one_function("work", build_id).write(tmp_path / "x.so")
    rec = recorded_by(line)
    rec.mmap(BASE, 1 << 16, "/x.so")
    rec.sample(BASE + 0x1004)

    assert finding(rec.write(tmp_path), "unverified-binary")["remedy"] == remedy


@pytest.mark.parametrize(("line", "is_advised"), [("node app.js", True), ("node --perf-basic-prof app.js", False)])
def test_a_missing_map_gets_its_own_runtimes_option_unless_that_was_given(tmp_path, line, is_advised):
    rec = recorded_by(f"perf record {line}", pid=4000)
    map_all(rec, ["/usr/bin/node"])
    rec.mmap(BASE, 0x1000, "//anon")
    rec.sample(BASE + 4)

    remedy = finding(rec.write(tmp_path), "jit-map-missing")["remedy"]

    assert ("--perf-basic-prof" in remedy) == is_advised
    assert "-XX" not in remedy


def test_a_walk_that_strayed_is_not_blamed_on_the_kernels_limit(tmp_path):
    rec = RecordingBuilder(fields=SampleField.CALLCHAIN)
    (ip,) = map_all(rec, ["/program"])
    rec.sample(ip, chain=[MARK_USER, ip, *[5] * 126])

    assert "stack-kernel-limit" not in [it["kind"] for it in checkup(rec.write(tmp_path))["findings"]]


@pytest.mark.parametrize("feature", [MobileFeature.META_INFO, MobileFeature.HIPERF_SYMBOLS])
def test_no_perf_command_is_advised_for_another_recorder(tmp_path, feature):
    rec = recorded_by("recorder record -f 100 --app com.example")
    rec.features[feature] = bytes(4)
    rec.sample(*map_all(rec, ["/lib.so"]))
    rec.side(RecordType.LOST, rec.words([100, 3]), 2)
    found = finding(rec.write(tmp_path), "samples-lost")

    assert found["remedy"]
    assert not found["commands"]
