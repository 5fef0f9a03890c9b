import pytest

from offperf.resolve import preload
from support.command import run_offperf
from support.paths import KALLSYMS_BOOT2, SYMBOL_FLAGS, recording


@pytest.mark.parametrize("name", ["fp", "zstd", "pipe", "threads", "jit"])
def test_parsing_symbols_ahead_changes_neither_results_nor_warnings(monkeypatch, name):
    command = ("report", "--stdio", "-v", "-i", recording(name), *SYMBOL_FLAGS, "--kallsyms", KALLSYMS_BOOT2)
    without = run_offperf(*command)
    monkeypatch.setattr(preload, "LARGE_RECORDING_BYTES", 0)
    monkeypatch.setattr(preload, "_PREVIEW_BYTES", 20_000)

    assert run_offperf(*command) == without
