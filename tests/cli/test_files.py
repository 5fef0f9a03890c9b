"""Nothing that a command reads is lost, nothing half-made stays, and a failure is given its true cause."""

import errno
import io
import mmap
import os
import shutil
import signal
import subprocess
import sys
import tarfile

import pytest

from offperf.perfdata.attr import SampleField
from support.builder import BASIC, EventSpec, RecordingBuilder
from support.command import PROGRAM, run_offperf
from support.paths import KALLSYMS, SYMBOL_FLAGS, SYMFS, recording
from support.programs import run_tool

LIBRARY = "symfs/opt/demo/lib/libcodec.so"
WRITERS = [("pack",), ("export", "--format", "folded"), ("view",)]


@pytest.fixture
def copies(tmp_path, monkeypatch):
    shutil.copytree(SYMFS, tmp_path / "symfs")
    shutil.copytree(recording("threads"), tmp_path / "threads")
    shutil.copy(recording("before"), tmp_path / "perf.data")
    shutil.copy(KALLSYMS, tmp_path / "kallsyms")
    (tmp_path / "names").write_text("ledger\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def assert_refused(directory, *arguments):
    before = contents(directory)
    assert "the output would replace" in run_offperf(*arguments, status=2).stderr
    assert contents(directory) == before


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("output", ["threads/data", "threads/data.1", "threads/data.2"])
def test_output_is_no_part_of_a_directory_recording(copies, command, output):
    assert_refused(copies, *command, "-i", "threads", "-o", output)


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("target", ["perf.data", "kallsyms", LIBRARY])
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_output_is_no_input_under_another_name(copies, command, target, link):
    link(target, "out")
    assert_refused(copies, *command, "--symfs", "symfs", "--kallsyms", "kallsyms", "-o", "out")


def test_output_is_no_source_list_or_pack_that_is_read(copies):
    assert_refused(copies, "pack", "--sources", "--symfs", "symfs", "-o", "symfs/src/demo/codec.c")
    assert_refused(copies, "export", "--format", "svg", "--comms", "file://names", "-o", "names")
    run_offperf("pack", "--symfs", "symfs")
    assert_refused(copies, "pack", "--symfs", "perf.data.pack.tar/symfs")


@pytest.mark.parametrize("output", [LIBRARY, "threads/data.0"])
def test_merge_spares_what_its_workers_read(copies, output):
    assert_refused(
        copies, "merge", "perf.data", "threads", "-j", "2", "--symfs", "symfs", "--format", "svg", "-o", output
    )


def test_page_of_a_diff_is_no_input_of_it(copies):
    os.symlink(LIBRARY, "out.html")
    assert_refused(copies, "diff", "perf.data", "perf.data", "--symfs", "symfs", "--html", "out.html")


def test_earlier_output_is_replaced_even_among_the_inputs(copies):
    for output in ("symfs/out.svg", "threads/out.svg") * 2:
        run_offperf("export", "-i", "threads", "--symbols-dir", ".", "-o", output)
        assert (copies / output).read_text().rstrip().endswith("</svg>")


def test_redirections_do_not_hide_an_input(copies):
    before = contents(copies)
    with open("perf.data", "ab") as appended, open("perf.data", "rb") as given:
        assert subprocess.run([*PROGRAM, "script", "-i", "perf.data"], stdout=appended).returncode == 2
        os.rename("perf.data", "moved")
        assert subprocess.run([*PROGRAM, "pack", "-i", "-", "-o", "moved"], stdin=given).returncode == 2
    assert (copies / "moved").read_bytes() == before[copies / "perf.data"]


def run_with(patch, *arguments):
    """Runs the program after some lines that make a mishap come at a known moment."""
    code = f"import os, signal, sys\n{patch}\nfrom offperf.__main__ import start\nstart()"
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
@pytest.mark.parametrize("command", [("pack", "-o", "names"), ("view",)])
def test_signal_leaves_no_partial_file(copies, monkeypatch, name, command):
    monkeypatch.setenv("TMPDIR", str(copies))
    before = contents(copies), set(copies.iterdir())
    patch = f"signal.signal(signal.{name}, signal.SIG_DFL); os.replace = lambda *_: signal.raise_signal(signal.{name})"
    result = run_with(patch, *command, "-q")

    assert (result.returncode, result.stderr) == (130 if name == "SIGINT" else -getattr(signal, name), "")
    assert (contents(copies), set(copies.iterdir())) == before


def test_ctrl_c_ends_a_native_loop_that_would_take_hours(copies):
    patch = """
import hashlib, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
def never_returns(*_):
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1, 1024)
os.replace = never_returns
"""
    before = set(copies.iterdir())
    result = run_with(patch, "pack", "-o", "names", "-q")

    assert (result.returncode, result.stderr) == (130, "")
    assert set(copies.iterdir()) == before


@pytest.mark.parametrize("module", ["offperf.model.errors", "offperf.cli.console", "numpy", "datetime"])
def test_ctrl_c_during_an_import_is_silent(module):
    patch = f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda what, args: what == "import" and args[0] == "{module}" and os.kill(os.getpid(), signal.SIGINT))
sys.stdin = os.fdopen(os.pipe()[0])
"""
    result = run_with(patch, "report", "-i", "-")

    assert result.returncode in (130, -signal.SIGINT)
    assert result.stderr == ""


@pytest.mark.parametrize("command", [("report", "--stdio"), ("script",), ("pack", "-o", "out")])
def test_input_that_is_cut_while_it_is_read_is_named(copies, command):
    patch = """
import mmap
class MappedAndCut(mmap.mmap):
    def __init__(self, descriptor, *_arguments, **_options):
        if descriptor >= 0:
            os.truncate("perf.data", 4096)
mmap.mmap = MappedAndCut
"""
    result = run_with(patch, *command, "-i", "perf.data")

    assert result.returncode == 1
    assert result.stderr.startswith("offperf: error: perf.data: it was cut short while it was being read\n")
    assert not (copies / "out").exists()


def test_no_memory_for_a_mapping_is_not_blamed_on_the_path(monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))

    monkeypatch.setattr(mmap, "mmap", refuse)
    assert "out of memory" in run_offperf("report", "-i", recording("before"), status=1).stderr


def test_no_memory_for_a_library_is_not_taken_for_its_absence(copies):
    (copies / "pyarrow.py").write_text("raise ImportError('libarrow.so: failed to map segment from shared object')")
    result = run_with("", "export", "-o", "out.parquet")

    assert result.stderr.startswith("offperf: error: out of memory\n")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
@pytest.mark.parametrize("spare_megabytes", [60, 75, 260, 290])
def test_no_memory_to_load_a_library_is_named(copies, spare_megabytes):
    """OpenBLAS would print an error of its own, and PyArrow would crash."""
    pytest.importorskip("pyarrow")
    patch = f"""
import resource
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + ({spare_megabytes} << 20)
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
"""
    result = run_with(patch, "export", "-q", "-o", "out.parquet")

    assert result.returncode == 0 or result.stderr.startswith("offperf: error: out of memory\n")


def test_limit_on_events_is_named(tmp_path):
    path = RecordingBuilder(events=[EventSpec()] * 65536).write(tmp_path)
    assert "limit of 65,535" in run_offperf("evlist", "-i", path, status=1).stderr


def test_limit_on_the_files_of_a_directory_is_named(monkeypatch):
    monkeypatch.setattr("offperf.resolve.files.trees.MAX_TREE_FILES", 3)
    assert "limit of 3" in run_offperf("script", "-i", recording("before"), "--symbols-dir", SYMFS, status=2).stderr


def test_counters_are_limited_only_by_the_size_of_a_record(tmp_path):
    group = 8 | 4  # PERF_FORMAT_GROUP and PERF_FORMAT_ID
    rec = RecordingBuilder(events=[EventSpec(fields=BASIC | SampleField.READ, read_format=group)])
    count = 4092  # One more would not fit in 65,535 bytes.
    rec.sample(1, read=[count, *(word for value in range(count) for word in (value + 1, 100))])
    assert len(run_offperf("script", "-F", "period", "-i", rec.write(tmp_path)).lines) == count


def report(*arguments):
    return run_offperf("report", "--stdio", "-s", "dso,sym", *arguments).stdout


@pytest.mark.parametrize("flags", [["--format=gnu"], *(["-Hpax", f"--sparse-version={v}"] for v in (0.0, 0.1, 1.0))])
def test_sparse_members_are_read(copies, flags):
    with open(LIBRARY, "r+b") as file:
        file.seek(4 << 20)
        file.write(b"end")
    run_tool("tar", "-S", *flags, "-cf", "symfs.tar", "symfs")
    with tarfile.open("symfs.tar") as archive:
        assert archive.getmember(LIBRARY).issparse()

    assert report("--symfs", "symfs.tar/symfs") == report("--symfs", "symfs")


@pytest.mark.parametrize(
    ("size", "pieces", "cause"), [(1 << 50, "0,4", "limit of 16 GiB"), (8, "6,4", "outside"), (8, "-2,4", "outside")]
)
def test_impossible_sparse_member_is_refused(copies, size, pieces, cause):
    member = tarfile.TarInfo("x")
    member.size, member.pax_headers = 4, {"GNU.sparse.size": str(size), "GNU.sparse.map": pieces}
    with tarfile.open("bad.tar", "w") as archive:
        archive.addfile(member, io.BytesIO(b"data"))

    assert cause in run_offperf("report", "--stdio", "--symfs", "bad.tar", status=None).stderr


def test_files_from_pzstd_are_read(copies):
    run_tool("pzstd", "-q", "perf.data", "kallsyms")
    compressed = report("-i", "perf.data.zst", "--symfs", SYMFS, "--kallsyms", "kallsyms.zst")

    assert compressed == report(*SYMBOL_FLAGS)
