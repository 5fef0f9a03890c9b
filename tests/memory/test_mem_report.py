import pytest

from support.command import run_offperf
from support.sharing import HEAP, L1_HIT, REMOTE_DRAM, Sharing


@pytest.fixture
def path(tmp_path):
    rec = Sharing()
    rec.access(2, L1_HIT, HEAP + 8, 0x100, cycles=5)
    rec.access(1, REMOTE_DRAM, HEAP + 64, 0x200, cycles=390, node=1)
    return rec.write(tmp_path)


def test_it_is_a_report_by_latency_with_sample_counts(path):
    result = run_offperf("mem", "report", "-i", path, "--stdio", "-q", "-s", "mem")

    assert result.lines == ["97.50% 1 Remote RAM hit", "2.50% 2 L1 hit"]
    assert run_offperf("mem", "report", "-i", path) == run_offperf("report", "--mem-mode", "-n", "-i", path)


@pytest.mark.parametrize(
    ("arguments", "order"),
    [
        (["-t", "store"], "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked"),
        (["-p"], "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,phys_daddr"),
        (["-s", "mem", "--data-page-size"], "mem,data_page_size"),
    ],
)
def test_options_before_the_second_word_choose_the_columns(path, arguments, order):
    lines = run_offperf("mem", *arguments, "report", "-i", path, "--stdio").lines

    assert f"# Sort order : {order}" in [line.removesuffix(",ipc_null") for line in lines]


def test_raw_samples_are_a_line_each(path):
    assert run_offperf("mem", "report", "-i", path, "-D", "-p", "-x", ",").lines == [
        "# PID, TID, IP, ADDR, PHYS ADDR, LOCAL WEIGHT, DSRC, SYMBOL",
        *["7,7,0x400100,0x7f0000000008,0x0000000000100008,5,0x268100142,/app:???"] * 2,
        "7,7,0x400200,0x7f0000000040,0x0000000040100040,390,0x3a68400042,/app:???",
    ]
    assert len(run_offperf("mem", "report", "-i", path, "-D", "-U").lines) == 1


def test_an_unknown_operation_is_named(path):
    assert "memory operation" in run_offperf("mem", "report", "-i", path, "-t", "fetch", status=2).stderr
