"""What hosts do differently. These pass anywhere, and tools/hosts/windows runs them under Wine."""

import http.server
import os
import signal
import subprocess
import sys
import threading

import pytest

from offperf.resolve.files.search import Place
from offperf.resolve.files.trees import HostTree
from support.command import PROGRAM, run_offperf
from support.elf_writer import one_function
from support.naming import ID_A, load, names, names_in, sampled
from support.paths import KALLSYMS, SYMBOL_FLAGS, recording


def offperf(*arguments, **options):
    return subprocess.run([*PROGRAM, *map(str, arguments)], stderr=subprocess.PIPE, timeout=60, **options)


@pytest.fixture
def perf_data(tmp_path):
    (tmp_path / "perf.data").write_bytes(recording("before").read_bytes())
    return tmp_path / "perf.data"


def test_file_beside_another_is_in_the_same_directory(tmp_path):
    (tmp_path / "kcore").write_bytes(b"core")
    place = Place(HostTree(), str(tmp_path / "kallsyms")).beside("kcore")

    assert place.tree.read(place.path) == b"core"


def test_recorded_path_is_never_taken_for_a_network_share(tmp_path):
    profile = load(sampled(tmp_path, path="//toolchain/lib/x.so"))
    place = profile.symbols.locator.places.recorded("//toolchain/lib/x.so")

    assert os.path.splitdrive(place.path)[0] == ""
    assert os.path.splitdrive(place.beside("//toolchain/lib/x.dwo").path)[0] == ""


def test_file_url_serves_as_a_server(tmp_path):
    one_function("served", ID_A).write(tmp_path / "a store" / "buildid" / ID_A.hex() / "executable")
    urls = ((tmp_path / "a store").as_uri(),)

    assert names(sampled(tmp_path, build_id=ID_A), symfs=tmp_path, debuginfod_urls=urls) == ["served+0x4"]


def test_downloads_are_renamed_into_the_cache(tmp_path, monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"int x;" if "/source/" in self.path else one_function("got", ID_A).to_bytes() + padding)

    padding = bytes(1 << 16)  # So that the file is mapped when it is checked.
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        options = {"symfs": tmp_path, "debuginfod_urls": (f"http://127.0.0.1:{server.server_port}",)}
        profile = load(sampled(tmp_path, build_id=ID_A), **options)
        source = profile.symbols.locator.source(profile.binaries[0], "/src/x.c")
        found = names_in(profile)
        server.shutdown()

    assert found == ["got+0x4"]
    assert source.data == b"int x;"


def test_empty_symbol_list_is_read_as_a_stream(tmp_path):
    (tmp_path / "kallsyms").touch()
    result = run_offperf("report", "-i", recording("before"), "--kallsyms", tmp_path / "kallsyms", status=None)

    assert "kallsyms" in result.stderr


def test_reader_that_leaves_early_is_no_error():
    command = [*PROGRAM, "script", "-i", recording("before"), *SYMBOL_FLAGS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_idle_pipe_on_stdin_is_not_the_recording(perf_data):
    result = offperf("evlist", cwd=perf_data.parent, input=b"", stdout=subprocess.PIPE)

    assert result.stdout.decode() == run_offperf("evlist", "-i", perf_data).stdout


def test_pipe_with_data_comes_before_perf_data(perf_data):
    piped = recording("tracepoints")
    result = offperf("evlist", cwd=perf_data.parent, input=piped.read_bytes(), stdout=subprocess.PIPE)

    assert result.stdout.decode() == run_offperf("evlist", "-i", piped).stdout


def test_null_device_is_no_terminal():
    result = offperf("report", "--tui", "-i", recording("before"), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    assert b"--tui needs a terminal" in result.stderr


def test_stdout_may_not_be_the_recording(perf_data):
    with perf_data.open("ab") as appended:
        result = offperf("script", "-i", perf_data, stdout=appended)

    assert b"its own input" in result.stderr
    assert perf_data.read_bytes() == recording("before").read_bytes()


def test_interrupt_during_an_import_is_delivered_after_it(tmp_path):
    (tmp_path / "slow.py").write_text(f"import signal\nsignal.raise_signal({signal.SIGINT:d})\n")
    code = (
        "import signal, time\nfrom offperf.cli.signals import handle_signals\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler); handle_signals()\n"
        "try:\n import slow; time.sleep(30)\nexcept KeyboardInterrupt:\n print('interrupted')"
    )
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)

    assert result.stdout == "interrupted\n"


def test_folder_copied_on_a_mac_has_no_more_recordings(perf_data):
    perf_data.with_name("._perf.data").write_bytes(b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X")

    assert "1 merged, 0 left out" in run_offperf("merge", perf_data.parent, "--kallsyms", KALLSYMS).stdout
