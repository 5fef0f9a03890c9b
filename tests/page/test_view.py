import os
import subprocess
import tempfile
from pathlib import Path

from support.command import PROGRAM, run_offperf
from support.named_stacks import unequal_periods


def test_view_opens_the_page_that_it_wrote(tmp_path):
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "opened $1"\n')
    browser.chmod(0o755)
    settings = os.environ | {"BROWSER": str(browser), "TMPDIR": str(tmp_path)}

    result = subprocess.run(
        [*PROGRAM, "view", *unequal_periods().write(tmp_path)], env=settings, capture_output=True, text=True
    )

    path, opened = result.stdout.splitlines()
    assert opened == f"opened {Path(path).resolve().as_uri()}"
    assert Path(path).read_text().startswith("<!DOCTYPE html>")


def test_failed_view_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    run_offperf("view", "-i", tmp_path / "absent.data", status=1)

    assert list(tmp_path.iterdir()) == []
