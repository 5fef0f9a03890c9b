import errno
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tarfile

import pytest

import offperf
from offperf.model.diagnostics import Cause, Diagnostics
from offperf.model.progress import no_progress
from offperf.objfile.elf import ElfFile
from offperf.pack.needed_files import needed_files
from offperf.pack.running_processes import RunningProcesses
from offperf.perfdata.features import Feature
from offperf.perfdata.inputs import open_recording_files
from offperf.resolve.files.options import SymbolOptions
from offperf.sources.load import resolve_files
from support.builder import RecordingBuilder
from support.command import PROGRAM, run_offperf
from support.debug_programs import LOAD_ADDRESS, addresses_in, build, mapped, run_in
from support.elf_writer import one_function
from support.naming import BASE, ID_A, ID_B, load, names, names_in, sampled
from support.paths import FIXTURES, KALLSYMS_BOOT2, SYMBOL_FLAGS, SYMFS, recording
from support.programs import require, unavailable

STORED = FIXTURES / "version1.pack.tar.gz"
MANIFEST = "offperf-pack.json"
SCRIPT = ("script", "-F", "+symoff,+dsoff,+srcline", "--inline")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc")


def packed(path, directory, *flags, name="out.tar"):
    run_offperf("pack", "-i", path, "-o", directory / name, *flags)
    return directory / name


def members(path):
    with tarfile.open(path) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def rewritten(directory, change):
    """The stored pack, after `change(members, manifest)`."""
    contents = members(STORED)
    manifest = json.loads(contents.pop(MANIFEST))
    change(contents, manifest)
    with tarfile.open(directory / "changed.tar", "w") as archive:
        for name, data in ({MANIFEST: json.dumps(manifest).encode()} | contents).items():
            header = tarfile.TarInfo(name)
            if isinstance(data, str):
                header.type, header.linkname = tarfile.SYMTYPE, data
            header.size = len(data) if isinstance(data, bytes) else 0
            archive.addfile(header, io.BytesIO(data) if header.size else None)
    return directory / "changed.tar"


def on_this_machine(rec):
    here = os.uname()
    told = {Feature.HOSTNAME: here.nodename, Feature.OS_RELEASE: here.release, Feature.ARCH: here.machine}
    rec.features |= {feature: rec.string(text) for feature, text in told.items()}
    return rec


LIBRARY = """
static inline __attribute__((always_inline)) unsigned stir(unsigned x) { return x * 2654435761u + (x >> 7); }
unsigned NAME(unsigned x) { for (int i = 0; i < 20000; i++) x = stir(x); return x; }
"""
MAIN = """
#include <time.h>
unsigned first(unsigned), second(unsigned);
int main(void) { unsigned x = 1; while (clock() < CLOCKS_PER_SEC / 8) x = second(first(x)); return x == 1; }
"""


@pytest.mark.parametrize("call_graph", ["fp", "dwarf,2048"])
def test_a_real_recording_gives_identical_output_after_the_originals_are_deleted(tmp_path, monkeypatch, call_graph):
    box = tmp_path / "box"
    box.mkdir()
    monkeypatch.setenv("HOME", str(box))
    for name in ("first", "second"):
        (box / f"{name}.c").write_text(LIBRARY.replace("NAME", name))
        run_in(box, f"gcc -O2 -g -fno-omit-frame-pointer -shared -fPIC {name}.c -o lib{name}.so")
    run_in(box, "objcopy --only-keep-debug libsecond.so second.debug")
    run_in(box, "objcopy --strip-all --add-gnu-debuglink=second.debug libsecond.so")
    (box / "main.c").write_text(MAIN)
    run_in(box, "gcc -O2 -g -fno-omit-frame-pointer main.c -o main -L. -lfirst -lsecond -Wl,-rpath,$ORIGIN")
    record = [require("perf"), "record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "--call-graph", call_graph]
    if (
        done := subprocess.run([*record, "-o", "perf.data", "./main"], cwd=box, capture_output=True, text=True)
    ).returncode:
        unavailable(f"perf cannot record here: {done.stderr}")

    def outputs(path):
        commands = (("report", "--inline"), SCRIPT, ("annotate", "--percent-limit", "10"))
        return [run_offperf(*command, "-i", path).stdout for command in commands]

    before, pack = outputs(box / "perf.data"), packed(box / "perf.data", tmp_path, "--sources")
    shutil.rmtree(box)

    assert outputs(pack) == before
    assert "stir (inlined)" in before[0] and "second.c:2" in before[1] and "x * 2654435761u" in before[2]


@pytest.mark.parametrize("name", ["fp", "dwarf", "jit", "threads", "pipe", "faults", "synthetic-bts", "tracepoints"])
def test_every_kind_of_recording_reads_the_same_from_its_pack(tmp_path, name):
    pack = packed(recording(name), tmp_path, *SYMBOL_FLAGS)

    assert (
        run_offperf("script", "-i", pack).stdout == run_offperf("script", "-i", recording(name), *SYMBOL_FLAGS).stdout
    )


def test_a_kcore_dir_is_packed_once_and_used(tmp_path):
    directory = tmp_path / "perf.data"
    (directory / "kcore_dir").mkdir(parents=True)
    shutil.copy(recording("textpoke"), directory / "data")
    shutil.copy(KALLSYMS_BOOT2, directory / "kcore_dir/kallsyms")
    command = ("script", "--show-text-poke-events", "--symfs", SYMFS, "-i")
    before, pack = (
        run_offperf(*command, directory).stdout,
        packed(directory, tmp_path, "--symfs", SYMFS, name="out.tar.gz"),
    )
    shutil.rmtree(directory)

    assert run_offperf(*command, pack).stdout == before
    assert [name for name in members(pack) if "kallsyms" in name] == ["perf.data/kcore_dir/kallsyms"]


@pytest.mark.parametrize("layout", ["dwo", "dwp", "dwz"])
def test_dwarf_that_is_spread_over_files_is_packed(tmp_path, layout):
    box = tmp_path / "box"
    box.mkdir()
    program = build(box, "gcc -O2 -gdwarf-4" + " -gsplit-dwarf" * (layout != "dwz"))
    if layout == "dwp":
        run_in(box, "dwp -e program")
        next(box.glob("*.dwo")).unlink()
    if layout == "dwz":
        shutil.copy(program, box / "twin")
        run_in(box, "dwz -m shared.debug program twin")
    rec = mapped(program)
    for address in addresses_in(program, "outer"):
        rec.sample(LOAD_ADDRESS + address)
    command = ("report", "-s", "inline", "-i")
    before, pack = run_offperf(*command, rec.write(box)).stdout, packed(box / "perf.data", tmp_path)
    shutil.rmtree(box)

    assert "(inlined)" in before
    assert run_offperf(*command, pack)[1:] == (before, "")


def test_two_builds_at_one_path_and_a_bound_jit_map_keep_their_names(tmp_path):
    rec = RecordingBuilder()
    for pid, build_id in enumerate((ID_A, ID_B), 1):
        one_function(f"version{pid}", build_id).write(tmp_path / f"builds/{pid}")
        rec.mmap(BASE, 0x2000, "/app/x", pid=pid, build_id=build_id)
        rec.sample(BASE + 0x1000, pid=pid)
    rec.mmap(BASE, 0x2000, "//anon", pid=4000)
    rec.sample(BASE, pid=4000)
    (tmp_path / "perf-1.map").write_text(f"{BASE:x} 10 compiled\n")
    flags = ("--symbols-dir", tmp_path / "builds", "--jit-map", f"4000={tmp_path}/perf-1.map")

    assert names(packed(rec.write(tmp_path), tmp_path, *flags)) == ["version1+0x0", "version2+0x0", "compiled+0x0"]


def test_doubts_about_a_kallsyms_travel_with_the_pack(tmp_path):
    rec, text = RecordingBuilder(), 0xFFFFFFFF81000000
    rec.kernel(text, 0x10000)
    rec.sample(text + 8)
    (tmp_path / "list").write_text(f"{text:x} T _text\n{text + 0x13000:x} T _etext\n")

    pack = packed(rec.write(tmp_path), tmp_path, "--kallsyms", tmp_path / "list")

    assert "another kernel" in run_offperf("report", "-i", pack).stderr


def test_a_pack_ignores_this_machines_files_but_takes_more_through_options(tmp_path):
    library = tmp_path / "late/x.so"
    pack = packed(sampled(tmp_path, path=str(library)), tmp_path)
    one_function("work").write(library)

    assert names(pack) != ["work+0x4"]
    assert names(pack, symbols_dirs=[library.parent]) == ["work+0x4"]
    assert names(packed(pack, tmp_path, "--symbols-dir", library.parent, name="fuller.tar")) == ["work+0x4"]


@pytest.mark.parametrize("suffix", ["", ".gz", ".xz", ".zst", ".bz2"])
def test_the_name_chooses_the_compression_and_the_pack_is_private(tmp_path, suffix):
    pack = packed(STORED, tmp_path, name=f"out.tar{suffix}")

    assert names(pack) == names(STORED)
    assert (pack.read_bytes()[257:262] == b"ustar") == (not suffix)
    assert pack.stat().st_mode & 0o077 == 0


def test_a_pack_goes_through_a_pipe():
    sent = subprocess.run([*PROGRAM, "pack", "-i", STORED, "-o", "-"], capture_output=True, check=True)
    received = subprocess.run([*PROGRAM, "script", "-i", "-"], input=sent.stdout, capture_output=True, check=True)

    assert received.stdout.decode() == run_offperf("script", "-i", STORED).stdout
    assert b"Wrote the pack" in sent.stderr


def test_it_says_what_it_includes_and_sources_only_come_on_request(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    plain = run_offperf("pack", "-i", recording("dwarf"), *SYMBOL_FLAGS).stdout
    with_sources = run_offperf("pack", "-i", recording("flat"), *SYMBOL_FLAGS, "--sources", "--dry-run").stdout

    assert all(part in plain for part in ("bin/render", "kallsyms", "stack memory", "kernel addresses"))
    assert "source" not in plain and "ledger.c" in with_sources and "stack memory" not in with_sources
    assert os.listdir() == ["dwarf.data.pack.tar"]


@pytest.mark.parametrize(("failure", "status"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "No space"), 1)])
def test_an_interruption_or_a_full_disk_leaves_the_old_file_and_no_other(tmp_path, monkeypatch, failure, status):
    def fail(*arguments):
        raise failure

    (tmp_path / "out.tar").write_text("old")
    monkeypatch.setattr("offperf.io.archive.BufferReader.read", fail)

    run_offperf("pack", "-i", recording("flat"), "-o", tmp_path / "out.tar", status=status)

    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.tar", "old")]


def test_the_recording_is_not_overwritten(tmp_path):
    path = sampled(tmp_path)

    assert "its own input" in run_offperf("pack", "-i", path, "-o", path, status=2).stderr


def test_the_stored_pack_of_version_1_opens_in_every_command():
    """Never make this file again: it stands for the packs that users keep."""
    assert names(STORED) == ["codec_crc+0x10", "do_work+0x8", "compiled+0x4"]
    assert offperf.open(STORED).doctor().named_percent == 100
    assert "crc_byte" in run_offperf("annotate", "codec_crc", "-i", STORED).stdout
    assert "codec_crc" in run_offperf("report", "-i", STORED).stdout
    assert run_offperf("evlist", "-i", STORED).lines == ["cpu-clock"]


def test_a_newer_version_is_refused_and_unknown_keys_and_roles_are_passed_over(tmp_path):
    def extend(contents, manifest):
        manifest["files"].append({"member": "perf.data", "size": len(contents["perf.data"]), "role": "new", "new": 1})

    assert names(rewritten(tmp_path, extend)) == names(STORED)
    newer = rewritten(tmp_path, lambda contents, manifest: manifest.update(version=2, files="changed"))
    assert "version 2" in (error := run_offperf("report", "-i", newer, status=1).stderr) and "upgrade" in error


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda contents, manifest: manifest.update(version="1"), "not a valid manifest"),
        (lambda contents, manifest: manifest.update(files=[7]), "not a valid manifest"),
        (lambda contents, manifest: manifest["files"][1].update(pid=[]), "not a valid manifest"),
        (lambda contents, manifest: manifest["files"][1].update(found_at="\ud800"), "not a valid manifest"),
        (lambda contents, manifest: contents.update({MANIFEST: b"[" * 100_000}), "not a valid manifest"),
        (lambda contents, manifest: contents.pop("kallsyms"), "kallsyms is missing"),
        (lambda contents, manifest: contents.update(kallsyms=b"x"), "not of the size listed"),
        (lambda contents, manifest: contents.update(kallsyms=str(KALLSYMS_BOOT2)), "kallsyms is missing"),
        (lambda contents, manifest: manifest["files"][1].update(member=f"../..{KALLSYMS_BOOT2}"), "is missing"),
        (lambda contents, manifest: (contents.pop("perf.data"), manifest.update(files=[])), "it has no perf.data"),
    ],
)
def test_a_damaged_or_misleading_pack_is_refused_with_the_cause(tmp_path, change, cause):
    assert cause in run_offperf("report", "-i", rewritten(tmp_path, change), status=1).stderr


def test_cut_and_corrupted_packs_give_a_result_or_a_message(tmp_path):
    whole, chance = rewritten(tmp_path, lambda contents, manifest: None).read_bytes(), random.Random(6)
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    assert "this pack is damaged" in run_offperf("script", "-i", tmp_path / "cut", status=1).stderr
    for _ in range(100):
        data = bytearray(whole)
        data[chance.randrange(4096)] = chance.randrange(256)
        (tmp_path / "bad").write_bytes(data)
        result = run_offperf("script", "-i", tmp_path / "bad", status=None)
        assert result.status == 0 or "error: " in result.stderr


def test_paths_in_a_recording_cannot_lead_a_member_out_of_the_pack(tmp_path):
    one_function("work", ID_A).write(tmp_path / "builds/x")
    path = sampled(tmp_path, path="/../../../x.so", build_id=ID_A)

    assert list(members(packed(path, tmp_path, "--symbols-dir", tmp_path / "builds")))[2:] == ["symfs/x.so"]


@on_linux
def test_on_the_recording_machine_the_vdso_and_a_deleted_program_come_from_the_running_system(tmp_path):
    (tmp_path / "wait.c").write_text('#include <stdio.h>\nint main(void) { puts(""); fflush(0); return getchar(); }')
    run_in(tmp_path, "gcc wait.c -o wait")
    program, rec = tmp_path / "wait", on_this_machine(RecordingBuilder())
    offset = addresses_in(program, "main")[0] - ElfFile.open(program).loads[0].vaddr
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with open(f"/proc/{process.pid}/maps") as maps:
            spans = [(line.split()[-1], int(line.partition("-")[0], 16)) for line in maps]
        for path, into in ((str(program), offset), ("[vdso]", 0)):
            start = next(start for name, start in spans if name == path)
            rec.mmap(start, 0x2000, path, pid=process.pid)
            rec.sample(start + into, pid=process.pid)
        program.unlink()
        one_function("rebuilt").write(program)
        pack = packed(rec.write(tmp_path), tmp_path)

    assert names(pack)[0] == "main+0x0"
    assert sum(name.endswith("/vdso") for name in members(pack)) == 1


@on_linux
@pytest.mark.parametrize(
    ("mapped_at", "expected"),
    [(BASE, ["contained+0x4", "compiled+0x0"]), (BASE * 2, ["on_the_host+0x4", Cause.JIT_MAP_MISSING])],
)
def test_a_containers_files_come_from_its_root_unless_the_pid_was_reused(tmp_path, mapped_at, expected):
    path, proc = str(one_function("on_the_host").write(tmp_path / "app")), tmp_path / "proc"
    for pid in ("self", "4000"):
        (proc / pid / "root/tmp").mkdir(parents=True)
        (proc / pid / "ns/mnt").mkdir(parents=True)
    one_function("contained").write(proc / f"4000/root{path}")
    (proc / "4000/root/tmp/perf-1.map").write_text("10000 10 compiled\n")
    (proc / "4000/status").write_text("Name:\tapp\nNSpid:\t4000\t1\n")
    (proc / "4000/maps").write_text(f"{mapped_at:x}-{mapped_at + 0x2000:x} r-xp 00000000 08:01 5      {path}\n")
    rec = RecordingBuilder(pid=4000)
    rec.mmap(BASE, 0x2000, path)
    rec.mmap(0x10000, 0x1000, "//anon")
    rec.sample(BASE + 0x1004)
    rec.sample(0x10000)
    running = RunningProcesses(load(rec.write(tmp_path)), str(proc))
    files = open_recording_files(str(tmp_path / "perf.data"), Diagnostics(), no_progress)

    profile = resolve_files(files, Diagnostics(), SymbolOptions(), no_progress, supplier=running)

    assert names_in(profile) == expected
    assert (f"{proc}/4000/root{path}" in [used.place.shown for used in needed_files(profile, None)]) == bool(running)
