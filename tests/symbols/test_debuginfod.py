import http.server
import socket
import subprocess
import threading
import time
import urllib.request
from contextlib import suppress

import pytest

from offperf.model.diagnostics import Cause
from offperf.objfile.elf import ElfFile
from support.elf_writer import one_function
from support.naming import ID_A, ID_B, load, names, names_in, sampled, warnings_in
from support.programs import require, run_tool

SOURCE = "static int hidden(void) { return 1; }\nint shown(void) { return hidden(); }\n"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """elfutils' debuginfod, serving a stripped library, its debug file and its source."""
    built = tmp_path_factory.mktemp("built")
    (built / "x.c").write_text(SOURCE)
    run_tool(
        "gcc", "-g", "-shared", "-nostdlib", "-fPIC", f"-Wl,--build-id=0x{ID_A.hex()}", "x.c", "-o", "x.so", cwd=built
    )
    run_tool("objcopy", "--only-keep-debug", "x.so", "x.debug", cwd=built)
    run_tool("objcopy", "--strip-all", "x.so", cwd=built)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [require("debuginfod"), "-F", "-d", ":memory:", "-p", str(port), built]
    process = subprocess.Popen(command, env={"HOME": str(built)}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    url, direct = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        for kind in ("executable", "debuginfo"):
            for _ in range(600):
                with suppress(OSError), direct.open(f"{url}/buildid/{ID_A.hex()}/{kind}"):
                    break
                time.sleep(0.05)
        yield url, built
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def fake_server():
    """Starts a server that gives one answer to everything, and lists the requests it got."""
    servers = []

    def start(body, *, status=200, length=None):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.path)
                self.send_response(status)
                self.send_header("Content-Length", str(length or len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        requests = []
        servers.append(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=[0.01]).start()
        return f"http://127.0.0.1:{servers[-1].server_port}", requests

    yield start
    for running in servers:
        running.shutdown()
        running.server_close()


def test_binary_debug_file_and_source_are_downloaded(tmp_path, server, cache, monkeypatch):
    url, built = server
    monkeypatch.setenv("DEBUGINFOD_URLS", url)
    profile = load(
        sampled(tmp_path, [ElfFile.open(built / "x.so").section(".text").offset], build_id=ID_A), symfs=tmp_path
    )

    assert names_in(profile) == ["hidden+0x0"]
    assert bytes(profile.symbols.locator.source(profile.binaries[0], f"{built}/x.c").data) == SOURCE.encode()
    assert (cache / ID_A.hex() / "executable").read_bytes() == (built / "x.so").read_bytes()


def test_cache_is_shared_with_elfutils(tmp_path, server, fake_server, monkeypatch):
    url, built = server
    monkeypatch.setenv("DEBUGINFOD_URLS", url)
    for request in (["executable", ID_A.hex()], ["debuginfo", ID_A.hex()], ["source", ID_A.hex(), built / "x.c"]):
        run_tool("debuginfod-find", *request)
    other_url, requests = fake_server(b"", status=404)
    recording = sampled(tmp_path, [ElfFile.open(built / "x.so").section(".text").offset], build_id=ID_A)
    profile = load(recording, symfs=tmp_path, debuginfod_urls=(other_url,))

    assert names_in(profile) == ["hidden+0x0"]
    assert profile.symbols.locator.source(profile.binaries[0], f"{built}/x.c")
    assert not requests


def test_nothing_is_asked_for_a_binary_that_is_at_hand_or_when_turned_off(tmp_path, fake_server, monkeypatch):
    url, requests = fake_server(b"", status=404)
    monkeypatch.setenv("DEBUGINFOD_URLS", url)
    recording = sampled(tmp_path, build_id=ID_A)

    assert names(recording, symfs=tmp_path, debuginfod_urls=()) == [Cause.BINARY_MISSING]
    one_function("f", ID_A).write(tmp_path / "lib/x.so")
    assert names(recording, symfs=tmp_path) == ["f+0x4"]
    assert not requests


def test_miss_is_remembered(tmp_path, fake_server):
    url, requests = fake_server(b"", status=404)
    for _ in range(2):
        assert names(sampled(tmp_path, build_id=ID_A), debuginfod_urls=(url,)) == [Cause.BINARY_MISSING]

    assert requests == [f"/buildid/{ID_A.hex()}/executable", f"/buildid/{ID_A.hex()}/debuginfo"]


@pytest.mark.parametrize(
    ("build_id", "length", "warning"),
    [(ID_B, None, "debuginfod-refused"), (ID_A, 10**6, "debuginfod-failed")],
    ids=["wrong build", "cut"],
)
def test_bad_download_is_not_kept_and_the_next_server_is_asked(tmp_path, fake_server, cache, build_id, length, warning):
    bad, _ = fake_server(one_function("bad", build_id).to_bytes(), length=length)
    good, _ = fake_server(one_function("good", ID_A).to_bytes())
    profile = load(sampled(tmp_path, build_id=ID_A), debuginfod_urls=(bad, good))

    assert names_in(profile) == ["good+0x4"]
    assert bad in warnings_in(profile)[warning]
    assert [path.name for path in (cache / ID_A.hex()).iterdir()] == ["executable"]


def test_silent_server_is_given_up_on_and_its_password_not_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "0.05")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}"
        profile = load(sampled(tmp_path, build_id=ID_A), debuginfod_urls=(url,))

        assert names_in(profile) == [Cause.BINARY_MISSING]
    assert "timed out" in warnings_in(profile)["debuginfod-failed"]
    assert "secret" not in str([*profile.diagnostics, *profile.symbols.image(0).search.attempts])
