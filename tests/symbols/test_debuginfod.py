import gzip
import http.server
import socket
import threading
import time
from contextlib import suppress

import pytest

from offperf.model.diagnostics import Cause
from offperf.objfile.elf import ElfFile
from support.debuginfod import serving
from support.elf_writer import one_function
from support.naming import ID_A, ID_B, load, names, names_in, sampled, warnings_in
from support.programs import run_tool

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
    with serving(built, ID_A.hex(), "executable", "debuginfo") as url:
        yield url, built


@pytest.fixture
def fake_server():
    """Starts a server that gives one answer to everything, and lists the requests it got.

    `answer` sees each request first, and returns True if it has answered.
    """
    servers = []

    def start(body, *, status=200, length=None, headers=None, answer=None):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.path)
                if answer and answer(self):
                    return
                self.send_response(status)
                for name, value in ({"Content-Length": length or len(body)} if headers is None else headers).items():
                    self.send_header(name, str(value))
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


GOOD = one_function("good", ID_A).to_bytes()


def fetched(tmp_path, *urls):
    profile = load(sampled(tmp_path, build_id=ID_A), debuginfod_urls=urls)
    return names_in(profile), warnings_in(profile)


def source_from(tmp_path, url, path="/src/x.c"):
    profile = load(sampled(tmp_path, build_id=ID_A), debuginfod_urls=(url,))
    found = profile.symbols.locator.source(profile.binaries[0], path)
    return found and bytes(found.data)


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (GOOD[:-10], {}),
        (GOOD, {"X-DEBUGINFOD-SIZE": len(GOOD) + 1}),
        (gzip.compress(GOOD)[:-4], {"Content-Encoding": "gzip"}),
        (b"%x\r\n%s\r\n" % (len(GOOD), GOOD), {"Transfer-Encoding": "chunked"}),
    ],
    ids=["no length", "stated size", "gzip", "chunked"],
)
def test_download_that_breaks_off_is_not_cached(tmp_path, fake_server, cache, body, headers):
    found, warnings = fetched(tmp_path, fake_server(body, headers=headers)[0])

    assert found == [Cause.BINARY_MISSING]
    assert {"debuginfod-refused", "debuginfod-failed"} & set(warnings)
    assert not list((cache / ID_A.hex()).iterdir())


def test_source_of_unknown_length_serves_one_run_only(tmp_path, fake_server):
    assert source_from(tmp_path, fake_server(b"int ma", headers={})[0]) == b"int ma"
    assert source_from(tmp_path, fake_server(b"int main;")[0]) == b"int main;"
    assert source_from(tmp_path, fake_server(b"", status=404)[0]) == b"int main;"


@pytest.mark.parametrize("bad", [GOOD[:-10], b"<html>", one_function("bad", ID_B).to_bytes()], ids=len)
def test_bad_cached_file_is_fetched_again(tmp_path, fake_server, cache, bad):
    (cache / ID_A.hex()).mkdir(parents=True)
    (cache / ID_A.hex() / "executable").write_bytes(bad)

    assert fetched(tmp_path, fake_server(GOOD)[0]) == (["good+0x4"], {})
    assert (cache / ID_A.hex() / "executable").read_bytes() == GOOD


def reply(request, status, **headers):
    request.send_response(status)
    for name, value in headers.items():
        request.send_header(name, value)
    request.end_headers()
    return True


def test_headers_go_to_the_server_and_not_to_another(tmp_path, fake_server, monkeypatch):
    seen_elsewhere = []
    storage, _ = fake_server(GOOD, answer=lambda request: seen_elsewhere.append(request.headers["X-Token"]))

    def guard(request):
        if request.headers["X-Token"] != "a: secret":
            return reply(request, 401)
        return reply(request, 302, Location=storage if request.path == "/moved" else "/moved")

    url, _ = fake_server(b"", answer=guard)
    assert "DEBUGINFOD_HEADERS_FILE" in fetched(tmp_path, url)[1]["debuginfod-failed"]
    (tmp_path / "headers").write_text("\ufeffX-Token: a: secret\r\n \r\nsecret alone\r\n")
    monkeypatch.setenv("DEBUGINFOD_HEADERS_FILE", str(tmp_path / "headers"))
    found, warnings = fetched(tmp_path, url)

    assert found == ["good+0x4"]
    assert set(seen_elsewhere) == {None}
    assert "line 3" in warnings["debuginfod-headers"]
    assert "secret" not in str(warnings)


@pytest.mark.parametrize("limit", ["DEBUGINFOD_TIMEOUT", "DEBUGINFOD_MAXTIME"])
@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX-Slow: ", b"HTTP/1.0 200 OK\r\n\r\n"], ids=["headers", "body"])
def test_dripping_server_is_given_up_on(tmp_path, fake_server, monkeypatch, limit, start):
    def drip(request):
        with suppress(OSError):
            request.wfile.write(start)
            for _ in range(1000):
                request.wfile.write(b"x")
                time.sleep(0.01)
        return True

    monkeypatch.setenv(limit, "0.2")
    assert "timed out" in fetched(tmp_path, fake_server(b"", answer=drip)[0])[1]["debuginfod-failed"]


def test_passing_failure_is_tried_again(tmp_path, fake_server):
    url, requests = fake_server(GOOD, answer=lambda request: len(requests) < 3 and reply(request, 503))
    assert fetched(tmp_path, url) == (["good+0x4"], {})


def test_download_is_compressed_and_cached_for_its_owner_only(tmp_path, fake_server, cache):
    url, _ = fake_server(
        gzip.compress(GOOD),
        headers={"Content-Encoding": "gzip"},
        answer=lambda request: "gzip" not in request.headers["Accept-Encoding"] and reply(request, 406),
    )

    assert fetched(tmp_path, url) == (["good+0x4"], {})
    assert (cache / ID_A.hex() / "executable").read_bytes() == GOOD
    assert not any(path.stat().st_mode & 0o077 for path in (cache, *cache.rglob("*")))


@pytest.mark.parametrize(
    ("path", "name"), [("/a", "source-005970b5-#a"), ("/" + "0123456789" * 30 + "/e.c", "source-5183b6df-{}#e.c")]
)
def test_cached_source_has_the_name_that_elfutils_gives_it(tmp_path, fake_server, cache, path, name):
    source_from(tmp_path, fake_server(b"text")[0], path)
    assert (cache / ID_A.hex() / name.format(path[-117:-4])).read_bytes() == b"text"


def test_directory_serves_as_a_server(tmp_path):
    one_function("good", ID_A).write(tmp_path / "a mirror/buildid" / ID_A.hex() / "executable")
    (tmp_path / "a mirror/buildid" / ID_A.hex() / "source").mkdir()
    (tmp_path / "private").write_text("x")
    url = (tmp_path / "a mirror").as_uri()

    assert fetched(tmp_path, url) == (["good+0x4"], {})
    assert source_from(tmp_path, url, "/../../../../private") is None


def test_server_that_needs_signatures_is_left_out_aloud(tmp_path, fake_server, monkeypatch):
    (signed, requests), (plain, _) = fake_server(GOOD), fake_server(GOOD)
    monkeypatch.setenv("DEBUGINFOD_URLS", f"ima:enforcing {signed} ima:ignore {plain}")
    profile = load(sampled(tmp_path, build_id=ID_A))

    assert names_in(profile) == ["good+0x4"]
    assert "ima:enforcing" in warnings_in(profile)["debuginfod-failed"]
    assert not requests


def test_unwritable_cache_is_not_blamed_on_the_server(tmp_path, fake_server, cache):
    cache.write_text("a file")
    _, warnings = fetched(tmp_path, fake_server(GOOD)[0])

    assert "debuginfod-failed" not in warnings
    assert str(cache) in warnings["debuginfod-cache"]
