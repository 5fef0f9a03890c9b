import pytest
from playwright.sync_api import expect

from support.browser import chromium


@pytest.fixture(scope="module")
def watched_tab():
    """A tab, and a list of what its pages raise, log as errors, or ask for other than local files."""
    with chromium() as browser:
        tab, faults = browser.new_page(viewport={"width": 1280, "height": 1000}), []
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("request", lambda request: request.url.startswith(("file:", "blob:")) or faults.append(request.url))
        yield tab, faults


@pytest.fixture
def show(watched_tab):
    """Opens a page, and waits until it can be used."""
    tab, faults = watched_tab

    def opened(path):
        tab.goto(path.as_uri())
        expect(tab.locator("#functions tbody tr").first).to_be_visible()
        return tab

    faults.clear()
    yield opened
    assert faults == []
