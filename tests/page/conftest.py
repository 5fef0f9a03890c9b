import pytest
from playwright.sync_api import expect

from support.browser import chromium, strict_tab


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser):
    """Opens a page, and waits until it can be used."""
    with strict_tab(browser) as tab:

        def opened(path):
            tab.goto(path.as_uri())
            expect(tab.locator("#functions tbody tr").first).to_be_visible()
            return tab

        yield opened
