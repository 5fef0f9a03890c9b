import os
import tarfile
import zlib

import pytest

import offperf
from offperf.model.diagnostics import Cause
from offperf.model.errors import OffperfError
from offperf.objfile import elf as e
from offperf.resolve.files.search import FileRole, Outcome
from offperf.resolve.files.symbol_cache import SymbolCache
from support.builder import RecordingBuilder
from support.command import run_offperf
from support.elf_writer import ElfWriter, one_function
from support.naming import BASE, ID_A, ID_B, load, names, names_in, sampled, warnings_in
from support.programs import run_tool

CACHE_ENTRY = ".build-id/aa/" + "aa" * 19


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/lib").mkdir(parents=True)
    return tmp_path / "root"


def tar_of(directory, path, mode="w", name="."):
    with tarfile.open(path, mode) as archive:
        archive.add(directory, name)
    return path


def test_renamed_binaries_are_found_by_build_id_and_the_rest_are_listed(tmp_path, root):
    one_function("found", ID_A, machine=e.EM_AARCH64).write(root / "any/name.bin")
    (root / "notes.txt").write_text("not a binary")
    rec = RecordingBuilder(arch="aarch64")
    for pid, path, build_id in ((1, "/srv/app", ID_A), (2, "/srv/lost", ID_B)):
        rec.mmap(BASE, 0x2000, path, pid=pid, build_id=build_id)
        rec.sample(BASE + 0x1004, pid=pid)

    result = run_offperf("script", "-i", rec.write(tmp_path), "--symbols-dir", root, "-F", "ip,sym")

    assert [line.split()[1] for line in result.lines] == ["found", "[unknown]"]
    assert "50.0% in lost (not found)" in result.stderr


def test_each_container_gets_its_own_build_and_the_hosts_is_refused(tmp_path):
    path = one_function("host", b"\xcc" * 20).write(tmp_path / "app/x")
    rec = RecordingBuilder()
    for pid, build_id in ((1, ID_A), (2, ID_B)):
        one_function(f"container{pid}", build_id).write(tmp_path / f"root{pid}/app/x")
        rec.mmap(BASE, 0x2000, str(path), pid=pid, build_id=build_id)
        rec.sample(BASE + 0x1000, pid=pid)
    recording = rec.write(tmp_path)

    assert names(recording) == [Cause.WRONG_BUILD] * 2
    assert names(recording, symbols_dirs=[tmp_path / "root1", tmp_path / "root2"]) == [
        "container1+0x0",
        "container2+0x0",
    ]


def test_search_keeps_each_path_tried_and_why_it_was_refused(tmp_path, root):
    wrong = one_function("new", ID_B).write(root / "lib/x.so")
    right = one_function("old", ID_A).write(root / ".debug" / CACHE_ENTRY / "elf")
    profile = load(sampled(tmp_path, build_id=ID_A), symfs=root)

    assert names_in(profile) == ["old+0x4"]
    search = profile.symbols.image(0).search
    assert search.verified
    assert search.attempts[0] == (str(wrong), Outcome.WRONG_BUILD, f"it has build id {ID_B.hex()}, not {ID_A.hex()}")
    assert {used.place.shown for used in profile.symbols.locator.used_files()} == {str(right)}


@pytest.mark.parametrize("mode", ["w", "w:bz2", "w:gz", "w:xz"])
@pytest.mark.parametrize("option", ["symfs", "buildid_dir", "symbols_dirs"])
def test_perf_archive_is_read_without_unpacking(tmp_path, root, home, mode, option):
    one_function("archived", ID_A).write(root / "lib/x.so" / ID_A.hex() / "elf")
    (root / CACHE_ENTRY).parent.mkdir(parents=True)
    (root / CACHE_ENTRY).symlink_to(f"../../lib/x.so/{ID_A.hex()}")
    archive = tar_of(root, tmp_path / "perf.data.tar", mode)

    found = names(sampled(tmp_path, build_id=ID_A), **{option: [archive] if option == "symbols_dirs" else archive})

    assert found == ["archived+0x4"]
    assert not list(home.iterdir())


def test_symfs_may_be_a_directory_inside_an_archive(tmp_path, root):
    one_function("inside").write(root / "lib/x.so")
    archive = tar_of(root, tmp_path / "all.tar", name="box/symfs")

    assert names(sampled(tmp_path), symfs=archive / "box/symfs") == ["inside+0x4"]


def test_home_cache_is_used_unless_there_is_a_symfs(tmp_path, root, home):
    one_function("cached", ID_A).write(home / ".debug" / CACHE_ENTRY / "elf")
    recording = sampled(tmp_path, build_id=ID_A)

    assert names(recording) == ["cached+0x4"]
    assert names(recording, symfs=root) == [Cause.BINARY_MISSING]


def test_python_api_takes_symbol_directories(tmp_path, root):
    one_function("f", ID_A).write(root / "renamed")

    profile = offperf.open(sampled(tmp_path, build_id=ID_A), symbols_dirs=[root])

    assert list(profile.samples.symbol) == ["f"]


def test_flat_symfs_holds_base_names(tmp_path, root):
    one_function("flat").write(root / "x.so")

    assert names(sampled(tmp_path), symfs=f"{root},flat") == ["flat+0x4"]


@pytest.mark.parametrize("size", [8, 16, 20, 32])
@pytest.mark.parametrize("with_size", [False, True])
@pytest.mark.parametrize("where", ["lib/x.so", "elsewhere"])
def test_build_ids_of_any_length_match(tmp_path, root, size, with_size, where):
    one_function("f", b"\xaa" * size).write(root / where)
    rec = RecordingBuilder()
    rec.mmap(BASE, 0x2000, "/lib/x.so")
    rec.build_id("/lib/x.so", ID_A[:size], with_size=with_size)
    rec.sample(BASE + 0x1000)

    assert names(rec.write(tmp_path), symbols_dirs=[root]) == ["f+0x0"]


def test_short_id_padded_with_zeros_finds_its_cache_entry(tmp_path, root):
    one_function("f", ID_A[:8]).write(root / ".debug/.build-id/aa" / ("aa" * 7) / "elf")

    assert names(sampled(tmp_path, build_id=ID_A[:8] + bytes(12)), symfs=root) == ["f+0x4"]


@pytest.mark.parametrize(("on_disk", "expected"), [(ID_A, "f+0x4"), (ID_B, Cause.WRONG_BUILD)])
def test_deleted_binary_is_used_only_if_its_id_matches(tmp_path, root, on_disk, expected):
    one_function("f", on_disk).write(root / "lib/x.so")

    assert names(sampled(tmp_path, path="/lib/x.so (deleted)", build_id=ID_A), symfs=root) == [expected]


def test_deleted_binary_without_an_id_is_called_unverified(tmp_path, root):
    one_function("f", ID_B).write(root / "lib/x.so")
    profile = load(sampled(tmp_path, path="/lib/x.so (deleted)"), symfs=root)

    assert names_in(profile) == ["f+0x4"]
    assert "unverified" in warnings_in(profile)["unverified-binary"]
    assert not profile.symbols.image(0).search.verified


def test_this_machines_file_for_another_machines_recording_is_called_unverified(tmp_path, root):
    profile = load(sampled(tmp_path, path=str(one_function("f").write(root / "x"))))

    assert names_in(profile) == ["f+0x4"]
    assert "--symfs" in warnings_in(profile)["unverified-host-files"]


def test_file_for_another_architecture_is_refused_without_an_id(tmp_path, root):
    one_function("f").write(root / "lib/x.so")

    assert names(sampled(tmp_path, arch="aarch64"), symfs=root) == [Cause.WRONG_BUILD]


@pytest.mark.parametrize(
    "place",
    [
        "lib/linked.dbg",
        "lib/.debug/linked.dbg",
        "lib/.debug/x.so",
        "usr/lib/debug/lib/linked.dbg",
        "usr/lib/debug/lib/x.so",
        "usr/lib/debug/lib/x.so.debug",
        "usr/lib/debug/usr/lib/x.so",
        f"usr/lib/debug/{CACHE_ENTRY}.debug",
        f".debug/{CACHE_ENTRY}/debug",
    ],
)
@pytest.mark.parametrize(("debug_id", "expected"), [(ID_A, "private+0x4"), (ID_B, Cause.STRIPPED)])
def test_separate_debug_file_of_the_same_build_is_found(tmp_path, root, place, debug_id, expected):
    ElfWriter(ID_A).text().section(".gnu_debuglink", b"linked.dbg\0\0" + bytes(4)).write(root / "lib/x.so")
    one_function("private", debug_id).write(root / place)

    assert names(sampled(tmp_path), symfs=root) == [expected]


@pytest.mark.parametrize(("error", "expected"), [(0, "private+0x4"), (1, Cause.STRIPPED)])
def test_debuglink_without_ids_is_verified_by_its_checksum(tmp_path, root, error, expected):
    debug = one_function("private").write(root / "lib/dbg")
    link = b"dbg\0" + (zlib.crc32(debug.read_bytes()) ^ error).to_bytes(4, "little")
    ElfWriter().text().section(".gnu_debuglink", link).write(root / "lib/x.so")

    assert names(sampled(tmp_path), symfs=root) == [expected]


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_debug_file_alone_gives_the_names(tmp_path, root, linker):
    (tmp_path / "x.c").write_text("const char pad[9000] = {1}; int only(void) { return pad[0]; }")
    flags = (f"-fuse-ld={linker}", f"-Wl,--build-id=0x{ID_A.hex()}", "-shared", "-fPIC", "-nostdlib")
    run_tool("clang", *flags, "x.c", "-o", "x.so", cwd=tmp_path)
    run_tool("objcopy", "--only-keep-debug", tmp_path / "x.so", root / "x.debug")
    offset = e.ElfFile.open(tmp_path / "x.so").section(".text").offset

    assert names(sampled(tmp_path, [offset + 1], build_id=ID_A), symbols_dirs=[root]) == ["only+0x1"]


def test_vdso_without_an_id_is_the_only_one_in_the_cache_that_was_brought(tmp_path, root):
    one_function("__vdso_time", ID_A).write(root / ".debug" / CACHE_ENTRY / "vdso")
    recording = sampled(tmp_path, path="[vdso]")
    assert names(recording, symfs=root) == ["__vdso_time+0x4"]

    one_function("other", ID_B).write(root / ".debug/.build-id/bb" / ("bb" * 19) / "vdso")
    assert names(recording, symfs=root) == [Cause.BINARY_MISSING]


@pytest.mark.parametrize(
    "path", ["/../outside/x.so", "../outside/x.so", "/absolute/x.so", "/relative/x.so", "/loop/x.so"]
)
@pytest.mark.parametrize("archived", [False, True])
def test_no_path_or_link_leads_out_of_the_symfs(tmp_path, root, path, archived):
    one_function("secret").write(tmp_path / "outside/x.so")
    (root / "absolute").symlink_to(tmp_path / "outside")
    (root / "relative").symlink_to("../outside")
    (root / "loop").symlink_to("loop")

    (found,) = names(sampled(tmp_path, path=path), symfs=tar_of(root, tmp_path / "root.tar") if archived else root)

    assert found in (Cause.BINARY_MISSING, Cause.BINARY_UNREADABLE)


def test_absolute_link_is_resolved_inside_the_symfs(tmp_path, root):
    one_function("linked").write(root / "opt/real.so")
    (root / "lib/x.so").symlink_to("/opt/real.so")

    assert names(sampled(tmp_path), symfs=root) == ["linked+0x4"]


def test_fifo_is_refused_without_blocking(tmp_path, root):
    os.mkfifo(root / "lib/x.so")
    profile = load(sampled(tmp_path, build_id=ID_A), symfs=root, symbols_dirs=[root])

    assert names_in(profile) == [Cause.BINARY_UNREADABLE]
    assert profile.symbols.image(0).search.first(Outcome.UNREADABLE).detail == "it is not a regular file"


@pytest.mark.parametrize("size", [0, 3, 40, 0x1800])
def test_binary_that_is_cut_short_is_passed_over_for_a_whole_copy(tmp_path, root, size):
    (root / "lib/x.so").write_bytes(one_function("f", ID_A).to_bytes()[:size])
    recording = sampled(tmp_path, build_id=ID_A)
    assert names(recording, symfs=root) == [Cause.BINARY_UNREADABLE]

    one_function("f", ID_A).write(root / ".debug" / CACHE_ENTRY / "elf")
    assert names(recording, symfs=root) == ["f+0x4"]


@pytest.mark.parametrize("option", ["--symfs", "--symbols-dir", "--buildid-dir", "--kallsyms", "--vmlinux"])
def test_option_that_names_nothing_is_an_error(tmp_path, option):
    result = run_offperf("script", "-i", sampled(tmp_path), option, tmp_path / "nowhere", status=2)

    assert option in result.stderr
    assert "nowhere" in result.stderr


def test_file_that_is_no_archive_is_an_error(tmp_path):
    recording = sampled(tmp_path)

    with pytest.raises(OffperfError, match="neither a directory nor a whole tar archive"):
        load(recording, symfs=recording)


def test_recordings_that_share_a_cache_share_a_binarys_table(tmp_path):
    cache, recording = SymbolCache(), sampled(tmp_path, build_id=ID_A)
    for box in "ab":
        one_function("f", ID_A).write(tmp_path / box / "lib/x.so")

    first, second = (load(recording, cache, symfs=tmp_path / box).symbols.image(0) for box in "ab")

    assert first.symbols is second.symbols
    assert second.search.used[0].role is FileRole.RUNTIME
    assert second.runtime_elf.path == str(tmp_path / "b/lib/x.so")


@pytest.mark.parametrize(("unresolved", "lines"), [(1, 0), (10, 1)])
def test_closing_line_appears_only_for_a_notable_unresolved_share(tmp_path, root, unresolved, lines):
    one_function("f").write(root / "lib/x.so")
    recording = sampled(tmp_path, [0x1000] * (100 - unresolved) + [0x1800] * unresolved)

    stderr = run_offperf("script", "-i", recording, "--symfs", root).stderr

    assert (
        stderr.count("\n")
        == stderr.count("10.0% of the samples have no symbol")
        == stderr.count("offperf doctor")
        == lines
    )
