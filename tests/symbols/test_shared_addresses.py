"""Several names for one address: folded functions, aliases and markers."""

import json

import pytest

from offperf.objfile.kallsyms import Kallsyms
from support.command import run_offperf
from support.elf_writer import LOCAL, ElfWriter
from support.naming import sampled


@pytest.fixture
def folded(tmp_path):
    """The options for a recording with two samples in folded code, and one in a function with an ordinary alias."""
    writer = ElfWriter().text().symbol("idle_twin_long", 0x1000).symbol("_Z3hotv", 0x1000, binding=LOCAL)
    writer.symbol("malloc", 0x1100).symbol("__libc_malloc", 0x1100).write(tmp_path / "lib/x.so")
    return "-i", sampled(tmp_path, [0x1001, 0x1002, 0x1101]), "--symfs", tmp_path


@pytest.mark.parametrize("option", [("-S", "hot()"), ("--symbol-filter", "hot")])
def test_report_finds_a_function_by_any_of_its_names(folded, option):
    rows = run_offperf("report", *folded, "--stdio", "-q", "-s", "sym", *option).stdout.split()

    assert rows[-3:] == ["66.67%", "[.]", "idle_twin_long"]
    assert "malloc" not in rows


def test_script_finds_a_function_by_any_of_its_names(folded):
    assert run_offperf("script", *folded, "-F", "ip,sym", "-S", "__libc_malloc").stdout.split()[1:] == ["malloc"]


def test_doctor_names_folded_functions_but_not_other_spellings(folded):
    findings = json.loads(run_offperf("doctor", *folded, "--json").stdout)["findings"]

    [message] = [finding["message"] for finding in findings if finding["kind"] == "shared-code"]
    assert message.startswith("The code of idle_twin_long is also that of hot().")


@pytest.mark.parametrize("marker", ["__sched_text_start", "__softirqentry_text_end", "_stext", "__start_hooks"])
def test_marker_in_a_kallsyms_does_not_hide_the_function(marker):
    text = f"1000 T __do_sys_x\n1000 T __x64_sys_x\n1000 T {marker}\n2000 T _etext\n"
    table = Kallsyms(memoryview(text.encode()), "kallsyms").kernel_table

    assert [table.name(row, demangled=False) for row in range(2)] == ["__x64_sys_x", "_etext"]
    assert sorted(table.all_names(0, demangled=False)) == sorted(["__do_sys_x", "__x64_sys_x", marker])
