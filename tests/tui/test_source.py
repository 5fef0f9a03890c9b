"""The source view in the terminal browser."""

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.text.annotate import AnnotateLayout
from offperf.tui.app import source_browser
from offperf.tui.functions import Functions
from support.command import run_offperf
from support.naming import load
from support.paths import SYMBOL_FLAGS, SYMFS, recording
from support.terminal import browser, drive

LEDGER = recording("ledger-dwarf")


def test_a_opens_the_lines_of_source_only_at_the_hottest():
    text = run_offperf("annotate", "-i", LEDGER, *SYMBOL_FLAGS, "--source-only", "close_day").lines
    printed = [line for line in text[text.index("Self Calls Line") + 1 :] if not line.startswith("^")]

    _, view, second = drive(browser(LEDGER), "/ c l o s e _ d enter a", "tab", size=(160, 60))

    assert [line for line in view.lines if not line.startswith("↳")] == printed
    costs = sorted((line for line in printed if "%" in line.split()[0]), key=lambda line: -float(line.split("%")[0]))
    assert [view.selected, second.selected] == costs[:2]


def test_a_line_leads_to_what_it_calls_and_that_to_its_callers():
    _, start, callee, caller = drive(browser(LEDGER), "/ c l o s e _ d enter a", "enter", "c enter")

    name = callee.title.split()[1]
    assert f"{name}(" in start.selected
    assert "close_day" in caller.title and caller.selected == start.selected


def test_an_inlined_function_has_its_own_lines_and_leads_to_its_host():
    _, inlined, host = drive(browser(LEDGER), "/ h a s h _ e n t r y enter a", "home enter")

    assert inlined.lines[0].startswith("inlined into hash_entries ")
    assert any("hash_entry(uint64_t" in line for line in inlined.lines)
    assert "hash_entries" in host.title and "hash_entry(state" in host.selected


def test_a_line_opens_the_instructions_that_it_was_compiled_to():
    _, line, code = drive(browser(LEDGER), "/ h a s h _ e n t r i enter a / E N T R enter", "a")

    assert f"ledger.c:{line.selected.split('%')[-1].split()[0]} " in code.status


def test_annotate_steps_through_the_functions_by_their_own_cost():
    functions = Functions(load(LEDGER, symfs=SYMFS), AnnotateOptions())
    views = functions.costliest(AnnotateOptions(percent_limit=1))

    first, second, time = drive(source_browser(functions, next(views), views, AnnotateLayout()), "]", "t")

    shares = [float(view.title.split(" · ")[2].split("%")[0]) for view in (first, second)]
    assert shares[0] > shares[1] > 1
    assert time.selected.split()[1] in ("ms", "us")
