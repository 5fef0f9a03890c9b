"""The page applies the stack transforms by itself, and must end up with the figures of `report`."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from support.command import run_offperf
from support.named_stacks import NamedStacks
from support.page import assert_agrees_with_its_command, at, choose, command_of, press, rows_of, totals
from support.paths import SYMBOL_FLAGS, SYMFS, recording

VIEWS = [
    [("my-code", "")],
    [("my-code", ""), ("inline", "no"), ("tid", "158,157")],
    [("focus", "^mix$"), ("focus", "render"), ("without", "vmlinux|kallsyms")],
    [("hide-frames", "^hash_entries$|bounce"), ("inline", "yes")],
    [("hide-frames", "^hash_entries$|^mix$"), ("inline", "no")],
    [("only-frames", r"demo\.h$"), ("only-frames", "^main$")],
    [("root-at", "^mix$|nearest"), ("inline", "no")],
    [("root-at", "close_day|nearest"), ("fold-recursion", ""), ("inline", "yes")],
    [("short-names", ""), ("fold-recursion", ""), ("time", "0.1,0.6")],
]


@pytest.fixture(scope="module", params=["fp", "dwarf"])
def plain_page(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "a.html"
    run_offperf("export", "-i", recording(request.param), *SYMBOL_FLAGS, "--debuginfod", "", "-o", path)
    return path


def test_every_view_has_the_figures_of_its_command(show, plain_page):
    for view in [[], *VIEWS]:
        tab = show(plain_page, f"#{urlencode(view)}")

        assert {f"--{name}" for name, _ in view} - {"--inline", "--tid", "--time"} <= set(command_of(tab))
        assert_agrees_with_its_command(tab)


@pytest.mark.parametrize(
    "options",
    [
        ("--my-code", "--without", "bounce", "--comms", "ledger,render-fp"),
        ("--hide-frames", "(?i)^HASH_[[:alpha:]]+", "--max-stack", "3", "--time", "10%-80%"),
    ],
)
def test_page_opens_with_the_options_that_it_was_made_with(show, tmp_path, options):
    run_offperf("export", "-i", recording("fp"), *SYMBOL_FLAGS, *options, "-o", tmp_path / "a.html")

    tab = show(tmp_path / "a.html")

    assert options[0] in command_of(tab)
    assert_agrees_with_its_command(tab)


def test_my_code_can_be_switched_off_again(show, tmp_path, profile):
    run_offperf("export", "-i", recording("fp"), *SYMBOL_FLAGS, "--my-code", "-o", tmp_path / "a.html")
    tab = show(tmp_path / "a.html")
    assert "[kernel.kallsyms]" not in {row[4] for row in rows_of(tab)}

    press(tab, "My code")
    tab.reload()

    expect(tab.locator("#functions")).to_contain_text("[kernel.kallsyms]")
    assert totals(tab)["Samples"] == f"{len(profile.samples):,}"


def test_a_box_offers_to_focus_hide_and_show_my_code(show_program):
    program = NamedStacks().add("main", "a(int)", "std::sort", count=3).add("main", "b", count=1)
    tab = show_program(program)

    def act(depth, title):
        tab.locator("#flame canvas").click(button="right", **at(tab, depth, 0.1))
        tab.get_by_role("menuitem", name=title).click()
        return {row[3]: row[0] for row in rows_of(tab)}

    assert act(3, "Focus on its samples") == {"std::sort": "100.00%", "a(int)": "0.00%", "main": "0.00%"}
    assert act(3, "Show only my code") == {"a(int)": "100.00%", "main": "0.00%"}
    assert act(3, "Hide it") == {"main": "100.00%"}
    assert command_of(tab)[-5:] == ["--focus", r"^a\(int\)$", "--my-code", "--hide-frames", r"^a\(int\)$"]

    tab.get_by_role("button", name="Remove --focus").click()
    assert {row[3]: row[0] for row in rows_of(tab)} == {"main": "75.00%", "b": "25.00%"}


def test_hiding_a_shortened_name_hides_all_that_it_stands_for(show_program):
    tab = show_program(NamedStacks().add("main", "f<int>(int)").add("main", "f<long>(long)").add("main", "fit"))
    press(tab, "Short names")
    choose(tab, "f")

    press(tab, "Hide")

    assert {row[3]: row[0] for row in rows_of(tab)} == {"main": "66.67%", "fit": "33.33%"}


def test_kernel_code_without_a_symbol_has_no_name_to_match(show, tmp_path):
    run_offperf("export", "-i", recording("fp"), "--symfs", SYMFS, "--debuginfod", "", "-o", tmp_path / "a.html")

    assert_agrees_with_its_command(show(tmp_path / "a.html", "#without=0xffff&fold-recursion"))


def test_typed_pattern_is_applied_unless_it_is_none(show_program):
    tab = show_program(NamedStacks().add("main", "a", count=3).add("main", "b"))
    tab.select_option("#option", "without")

    for pattern in ("a(", "^a$"):
        tab.fill("#pattern", pattern)
        tab.press("#pattern", "Enter")

    assert tab.locator("#chips code").all_inner_texts() == ["--without ^a$"]
    assert totals(tab)["Samples"] == "1"
