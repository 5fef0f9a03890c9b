import pytest
from playwright.sync_api import expect

import offperf
from support.browser import chromium, firefox
from support.command import run_offperf
from support.paths import KALLSYMS, SYMBOL_FLAGS, SYMFS, recording


@pytest.fixture(scope="module", params=[chromium, firefox])
def watched_tab(request):
    """A tab, and a list of what its pages raise, log as errors, or ask for other than local files."""
    with request.param() as browser:
        tab, faults = browser.new_page(viewport={"width": 1280, "height": 1400}), []
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("request", lambda request: request.url.startswith(("file:", "blob:")) or faults.append(request.url))
        yield tab, faults


@pytest.fixture
def show(watched_tab):
    """Opens a page afresh, and waits until it can be used."""
    tab, faults = watched_tab

    def opened(path, address="", width=1280):
        tab.goto("about:blank")
        tab.set_viewport_size({"width": width, "height": 1400})
        tab.goto(path.as_uri() + address)
        expect(tab.locator("#totals dd").first).to_be_visible()
        return tab

    faults.clear()
    yield opened
    assert faults == []


@pytest.fixture
def show_program(show, tmp_path):
    def shown(program, *options, **how):
        run_offperf("export", *program.write(tmp_path), *options, "-o", tmp_path / "a.html")
        return show(tmp_path / "a.html", **how)

    return shown


@pytest.fixture(scope="session")
def real_page(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "fp.html"
    run_offperf("export", "-i", recording("fp"), *SYMBOL_FLAGS, "--inline", "--debuginfod", "", "-o", path)
    return path


@pytest.fixture(scope="session")
def profile():
    return offperf.open(recording("fp"), symfs=SYMFS, kallsyms=KALLSYMS)
