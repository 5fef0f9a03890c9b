"""More binaries than a process may have open files."""

import resource
import subprocess
import sys

import pytest

from support.builder import RecordingBuilder
from support.elf_writer import ElfWriter
from support.naming import BASE

BINARIES, OPEN_FILES = 100, 48


@pytest.mark.parametrize(("kind", "output"), [("html", "out.html"), ("parquet", "out")])
def test_export_needs_no_descriptor_for_each_binary(tmp_path, kind, output):
    rec = RecordingBuilder()
    for number in range(BINARIES):
        ElfWriter().text(size=300_000).symbol(f"f{number}", 0x1000).write(tmp_path / f"lib/{number}.so")
        rec.mmap(BASE + (number << 20), 1 << 20, f"/lib/{number}.so")
        rec.sample(BASE + (number << 20) + 0x1004)
    options = ["-i", rec.write(tmp_path), "--symfs", tmp_path, "--format", kind, "-o", tmp_path / output]

    result = subprocess.run(
        [sys.executable, "-m", "offperf", "export", *options],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES)),
        capture_output=True,
        text=True,
    )

    assert result.returncode == 0, result.stderr
    assert "open files" not in result.stderr
    assert (tmp_path / output).exists()
