"""A real browser that can reach only local files."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from support.programs import require

_OFFLINE = ["--disable-gpu", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


@contextmanager
def chromium():
    path = shutil.which("chromium-browser") or shutil.which("google-chrome") or require("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        yield browser
        browser.close()
