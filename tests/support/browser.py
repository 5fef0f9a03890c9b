"""Real browsers that can reach only local files."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from support.programs import require

_OFFLINE = ["--disable-gpu", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


@contextmanager
def _launched(kind, **options):
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = getattr(playwright, kind).launch(**options)
        yield browser
        browser.close()


def chromium():
    path = shutil.which("chromium-browser") or shutil.which("google-chrome") or require("chromium")
    return _launched("chromium", executable_path=path, args=_OFFLINE)


def firefox():
    """A distribution's own build, driven through WebDriver BiDi."""
    offline = {"network.dns.disabled": True}
    return _launched(
        "firefox", channel="moz-firefox", executable_path=require("firefox-esr"), firefox_user_prefs=offline
    )
