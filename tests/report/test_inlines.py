"""Inlined functions and source lines in reports. In the ledger program, hash_entries > hash_entry > mix > rotate."""

import pytest

import offperf
from support.assembled import Program, function
from support.command import run_offperf
from support.paths import KALLSYMS, SYMBOL_FLAGS, SYMFS, recording
from support.reports import report_on

FOLDED = ("-q", "--no-children", "-S", "hash_entries", "-g")


def rows_of(name, sort, **options):
    return offperf.open(recording(name), symfs=SYMFS, kallsyms=KALLSYMS).report(sort, **options)


@pytest.mark.parametrize(
    ("name", "flags", "expanded"),
    [
        ("before", ["--inline"], True),
        ("before", [], False),
        ("ledger-dwarf", [], True),
        ("ledger-dwarf", ["--no-inline"], False),
    ],
)
def test_only_unwound_stacks_are_expanded_unless_the_flag_is_given(name, flags, expanded):
    text = report_on(name, *FOLDED, "folded,0", *flags).stdout

    assert (" rotate (inlined);mix (inlined);hash_entry (inlined);hash_entries;" in text) == expanded
    assert ("(inlined)" in text) == expanded


def test_inlined_frames_have_their_own_lines():
    text = report_on("before", "--inline", *FOLDED, "folded,0,srcline").stdout

    assert "rotate demo.h:20 (inlined);mix demo.h:25 (inlined);hash_entry ledger.c:21 (inlined);hash_entries l" in text


def test_an_inlined_function_is_one_row_with_no_self():
    (mix,) = (row for row in rows_of("before", "sym", inline=True) if row.symbol == "mix")

    assert mix.inlined
    assert mix.period == 0 < mix.children_period
    assert [call.name for call in mix.callees()] == ["rotate (inlined)"]


def test_an_inlined_function_can_be_chosen_by_name():
    assert [row.symbol for row in rows_of("before", "sym", inline=True, symbols="mix")] == ["mix"]


@pytest.mark.parametrize("name", ["flat", "before"])
def test_the_inline_key_divides_a_symbol_among_its_inlined_functions(name):
    (whole,) = rows_of(name, "sym", symbols="hash_entries")
    parts = {row.inline: row.period for row in rows_of(name, "sym,inline", symbols="hash_entries")}

    assert {"hash_entries", "mix", "rotate"} <= parts.keys()
    assert parts["mix"] > 0
    assert sum(parts.values()) == whole.period


def test_lines_are_those_of_the_innermost_function():
    assert rows_of("flat", "srcline", symbols="hash_entries")[0].srcline == "demo.h:25"
    assert rows_of("flat", "srcfile", symbols="hash_entries", full_source_path=True)[0].srcfile == "/src/demo/demo.h"


def test_code_without_lines_is_named_by_what_is_known():
    assert rows_of("flat", "srcline", symbols="codec_put_varint@plt")[0].srcline == "codec_put_varint@plt+0"
    assert rows_of("flat", "srcline", dsos="libc.so.6")[0].srcline.startswith("libc.so.6[")


def test_callers_are_credited_to_the_lines_of_their_calls():
    top = rows_of("before", "srcline", symbols="main")[0]

    assert top.srcline.startswith("ledger.c:")
    assert top.period == 0 < top.children_period


@pytest.mark.parametrize("command", ["report", "script"])
def test_inline_without_stacks_names_the_key_that_works(command):
    assert "--sort inline" in run_offperf(command, "-i", recording("flat"), *SYMBOL_FLAGS, "--inline").stderr


def test_inline_names_the_binary_that_lacks_dwarf(tmp_path):
    program = Program(tmp_path, "aarch64", function("spin", "nop; ret"))
    data = program.with_chain([program["spin"]], 0)

    assert "no DWARF was found for prog" in run_offperf("report", "-i", data, "--symfs", tmp_path, "--inline").stderr
    assert "DWARF" not in report_on("before", "--inline").stderr


def test_an_inlined_function_can_be_chosen_as_it_is_printed():
    assert (
        report_on("before", "--inline", "-q", "-S", "mix (inlined)", "-g", "none").lines[1:]
        == (report_on("before", "--inline", "-q", "-S", "mix", "-g", "none").lines[1:])
    )
