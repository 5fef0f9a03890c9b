"""What a mapping holds is not always what its name suggests."""

import shutil
import struct
import zipfile

import pytest

from offperf.model.diagnostics import Cause
from support.builder import RecordingBuilder
from support.command import run_offperf
from support.elf_writer import one_function
from support.jit import CODE, PID, Dump, MonotonicRecording
from support.naming import BASE, ID_A, load, names, names_from_pack, names_in, sampled, warnings_in

MEMFD = "/memfd:doublemapper (deleted)"
HUGE_PAGE = 2 << 20


def with_map(directory, path, prot=5):
    (directory / f"perf-{PID}.map").write_text(f"{CODE + 0x1000:x} 20 compiled\n")
    rec = RecordingBuilder(PID)
    rec.mmap(CODE, 0x10000, path, offset=0, prot=prot)
    rec.sample(CODE + 0x1004)
    return rec.write(directory)


@pytest.mark.parametrize(
    ("path", "prot"),
    [(MEMFD, 5), ("[anon:v8]", 7), ("[anon_shmem:code]", 5), ("/dev/shm/x", 5), ("/cache.bin", 7), ("/Core.dll", 5)],
)
def test_map_names_code_in_a_mapping_that_keeps_its_own_name(tmp_path, path, prot):
    recording = with_map(tmp_path, path, prot)
    flags = ("-i", recording, "--symbols-dir", tmp_path)

    assert run_offperf("script", *flags, "-F", "ip,sym,dso").lines == [f"{CODE + 0x1004:x} compiled ({path})"]
    assert run_offperf("report", *flags, "-q", "-s", "dso").lines == [f"100.00% {path.rpartition('/')[2]}"]
    assert names_from_pack(recording, "--symbols-dir", tmp_path) == ["compiled+0x4"]


def test_memfd_without_a_map_lacks_that_and_no_binary(tmp_path):
    assert names(sampled(tmp_path, path=MEMFD), symfs=tmp_path) == [Cause.JIT_MAP_MISSING]


@pytest.mark.parametrize(("path", "prot"), [(MEMFD, 5), ("/writable.so", 7)])
def test_elf_file_outranks_the_map(tmp_path, path, prot):
    one_function("loaded").write(tmp_path / path[1:].removesuffix(" (deleted)"))

    assert names_from_pack(with_map(tmp_path, path, prot), "--symbols-dir", tmp_path) == ["loaded+0x4"]


def test_missing_library_is_not_taken_for_generated_code(tmp_path):
    assert names(with_map(tmp_path, "/lib/x.so"), symbols_dirs=[tmp_path]) == [Cause.BINARY_MISSING]


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_files_of_containers_go_to_the_process_whose_code_they_list(tmp_path, kind):
    rec = MonotonicRecording()
    for pid, name, code in [(10, "zeta", CODE), (20, "alpha", CODE + HUGE_PAGE), (30, "", CODE + 2 * HUGE_PAGE)]:
        rec.mmap(code, 0x1000, "//anon", time_ns=pid, pid=pid)
        if kind == "dump":
            rec.mmap(0x5000, 0x1000, "/app/jit-1.dump", time_ns=pid, pid=pid)
        rec.sample(code + 4, 300 + pid, pid=pid)
        if name:
            (tmp_path / name).mkdir()
            Dump().load(200, name, code).write(tmp_path / name, "jit-1.dump")
            (tmp_path / name / "perf-1.map").write_text(f"{code:x} 20 {name}\n")

    found = names_from_pack(rec.write(tmp_path), "--symbols-dir", tmp_path)

    assert found == ["zeta+0x4", "alpha+0x4", Cause.JIT_MAP_MISSING]


@pytest.mark.parametrize("how", ["found", "bound", "bound and never mapped"])
def test_every_dump_of_a_process_is_read(tmp_path, how):
    rec, flags = MonotonicRecording(), []
    for number, name in enumerate(["first", "second"]):
        (tmp_path / name).mkdir()
        path = Dump().load(200, name, CODE + 0x100 * number).write(tmp_path / name)
        flags += ["--symfs", tmp_path] if how == "found" else ["--jit-map", f"{PID}={path}"]
        if "never" not in how:
            rec.mmap(0x5000, 0x1000, f"/{name}/{path.name}", time_ns=100 + number)
        rec.sample(CODE + 0x100 * number, 300)

    assert names_from_pack(rec.write(tmp_path), *flags) == ["first+0x0", "second+0x0"]


def test_every_map_that_is_bound_to_a_process_is_read(tmp_path):
    (tmp_path / "a").write_text(f"{BASE:x} 20 first\n")
    (tmp_path / "b").write_text(f"{BASE + 0x20:x} 20 second\n")
    flags = [f"--jit-map=7={tmp_path / name}" for name in "ab"]

    assert names_from_pack(sampled(tmp_path, [0, 0x20], "//anon"), *flags) == ["first+0x0", "second+0x0"]


def text_replaced(directory, file, start, size, *, memory="//anon", prot=5):
    """The process maps a program and a library, then executable memory, and runs where `file` had a function."""
    one_function("own").write(directory / file)
    rec = RecordingBuilder()
    rec.comm("app", is_exec=True)
    if file != "app":
        rec.mmap(0x400000, 0x1000, "/app")
    rec.mmap(BASE, 2 * HUGE_PAGE, f"/{file}")
    rec.mmap(BASE + start, size, memory, time_ns=5, prot=prot)
    rec.sample(BASE + 0x1004, 9)
    return rec.write(directory)


@pytest.mark.parametrize("memory", ["//anon", "/anon_hugepage (deleted)", MEMFD])
@pytest.mark.parametrize(
    ("file", "start", "size"), [("app", 0x1000, 0x1000), ("x.so", 0, HUGE_PAGE), ("x.so", 0, 2 * HUGE_PAGE)]
)
def test_text_that_was_moved_keeps_its_files_names(tmp_path, file, start, size, memory):
    recording = text_replaced(tmp_path, file, start, size, memory=memory)

    assert names_from_pack(recording, "--symfs", tmp_path) == ["own+0x4"]


def test_generated_code_where_a_library_was_is_not_that_librarys(tmp_path):
    assert names(text_replaced(tmp_path, "x.so", 0x1000, 0x1000), symfs=tmp_path) == [Cause.JIT_MAP_MISSING]


def test_text_that_was_moved_before_the_recording_began(tmp_path):
    one_function("own").write(tmp_path / "app")
    rec = RecordingBuilder()
    rec.mmap(BASE - 0x1000, 0x1000, "/app")
    rec.mmap(BASE, HUGE_PAGE, "//anon")
    rec.sample(BASE + 4)

    assert names(rec.write(tmp_path), symfs=tmp_path) == ["own+0x4"]


def test_hole_in_the_text_of_a_running_process(tmp_path):
    one_function("own").write(tmp_path / "x.so")
    rec = RecordingBuilder()
    rec.mmap(BASE, 0x1000, "/x.so")
    rec.mmap(BASE + 0x1000, 0x1000, "//anon")
    rec.mmap(BASE + 0x2000, 0x1000, "/x.so", offset=0x2000)
    rec.mmap(BASE + 0x3000, 0x1000, "//anon")
    rec.sample(BASE + 0x1004)
    rec.sample(BASE + 0x3004)

    assert names(rec.write(tmp_path), symfs=tmp_path) == ["own+0x4", Cause.JIT_MAP_MISSING]


def write_apk(path, libraries):
    """Returns where each library starts."""
    starts = []
    with zipfile.ZipFile(path, "w") as apk:
        apk.writestr("classes.dex", bytes(5000), zipfile.ZIP_DEFLATED)
        for name, library in libraries.items():
            member = zipfile.ZipInfo(f"lib/x86_64/{name}")
            unpadded = apk.fp.tell() + 34 + len(member.filename)
            member.extra = struct.pack("<HH", 0xD935, -unpadded % 4096) + bytes(-unpadded % 4096)
            library.write(path.with_name("scratch"))
            apk.writestr(member, path.with_name("scratch").read_bytes())
            path.with_name("scratch").unlink()
            starts.append(unpadded + -unpadded % 4096)
    return starts


@pytest.fixture
def apk_recording(tmp_path):
    rec = RecordingBuilder()
    starts = write_apk(tmp_path / "base.apk", {"liba.so": one_function("draw"), "libb.so": one_function("mix")})
    for number, start in enumerate(starts):
        rec.mmap(BASE + HUGE_PAGE * number, 0x1000, "/data/app/base.apk", offset=start + 0x1000)
        rec.sample(BASE + HUGE_PAGE * number + 4)
    return rec.write(tmp_path)


def test_libraries_in_an_apk_are_binaries_of_their_own(apk_recording, tmp_path):
    result = run_offperf("report", "-i", apk_recording, "--symbols-dir", tmp_path, "-q", "-s", "dso,sym")

    assert result.lines == ["50.00% liba.so [.] draw", "50.00% libb.so [.] mix"]


def test_pack_holds_the_libraries_without_their_apk(apk_recording, tmp_path):
    assert names_from_pack(apk_recording, "--symbols-dir", tmp_path) == ["draw+0x4", "mix+0x4"]
    assert b"classes.dex" not in (tmp_path / "pack.tar").read_bytes()
    assert names_from_pack(shutil.move(tmp_path / "pack.tar", tmp_path / "again.tar")) == ["draw+0x4", "mix+0x4"]


def test_apk_that_is_cut_short_is_reported(apk_recording, tmp_path):
    (tmp_path / "base.apk").write_bytes((tmp_path / "base.apk").read_bytes()[:-100])
    profile = load(apk_recording, symbols_dirs=[tmp_path])

    assert names_in(profile) == [Cause.BINARY_UNREADABLE] * 2
    assert "no whole zip archive" in str(warnings_in(profile))


def test_library_is_found_by_build_id_in_an_apk_of_another_name(tmp_path):
    write_apk(tmp_path / "app-release.apk", {"liba.so": one_function("draw", ID_A)})
    recording = sampled(tmp_path, path="/data/app/base.apk!/lib/x86_64/liba.so", build_id=ID_A)

    assert names(recording, symbols_dirs=[tmp_path]) == ["draw+0x4"]
