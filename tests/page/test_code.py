"""The panel of one function."""

import pytest
from playwright.sync_api import expect

from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.source_view import FunctionKey, SourceViews
from offperf.query.query import Query, Transforms
from support.named_stacks import NamedStacks
from support.page import at, choose, press, rows_of


def costed_lines(tab):
    rows = (row for row in rows_of(tab, "#code tbody tr") if len(row) > 1)
    return {int(number or 0): (own, calls) for own, calls, number, _ in rows if own or calls}


@pytest.mark.parametrize("my_code", [False, True])
def test_lines_have_the_inlined_and_called_cost_of_the_source_view(show, real_page, profile, my_code):
    views = SourceViews(profile._resolved, AnnotateOptions(query=Query(transforms=Transforms(my_code=my_code))))
    for name in ("hash_entries", "close_day", "merkle_root", "write_journal", "hash_entry"):
        view = views.view(FunctionKey("ledger", name), (0,))

        tab = show(real_page, f"#function={name}" + ("&my-code" if my_code else ""))

        def share(cost, view=view):
            return f"{100 * cost.period[0] / view.total.period[0]:.2f}%" if cost.period[0] else ""

        lines = [line for line in view.lines if line.own.period[0] or line.calls.period[0]]
        assert costed_lines(tab) == {line.line: (share(line.own), share(line.calls)) for line in lines}
        expect(tab.locator("#code table")).to_contain_text(lines[0].text.strip())


def test_line_leads_to_its_instructions_which_have_the_figures_of_annotate(show, real_page, profile):
    tab = show(real_page)
    (annotation,) = profile.annotate("find_account")
    hottest = max(annotation.lines.values(), key=lambda line: line.cost.period)
    choose(tab, "find_account")

    tab.locator("#code tr", has_text=hottest.text).first.locator(".text").click()

    expect(tab.get_by_role("button", name="Assembly")).to_have_attribute("aria-pressed", "true")
    assert {address: share for share, address, _, _ in rows_of(tab, "#code tbody tr") if share} == {
        f"{entry.address:x}": f"{annotation.percent(entry.cost)[0]:.2f}%"
        for entry in annotation.instructions
        if entry.cost.samples[0]
    }
    assert {row[2] for row in rows_of(tab, "#code tr.chosen")} <= {"", f"ledger.c:{hottest.line}"}


def test_dragging_over_source_selects_only_its_text(show, real_page):
    tab = show(real_page, "#function=hash_entries")
    tab.locator("#code").scroll_into_view_if_needed()
    box = tab.locator("#code .text", has_text="state = hash_entry").bounding_box()

    tab.mouse.move(box["x"] + 12, box["y"] + 8)
    tab.mouse.down()
    tab.mouse.move(box["x"] + 250, box["y"] + 8, steps=3)
    tab.mouse.up()
    tab.wait_for_timeout(500)

    assert tab.evaluate("String(getSelection())").strip().startswith("state = hash_entry")
    expect(tab.get_by_role("button", name="Source")).to_have_attribute("aria-pressed", "true")


def test_inlined_function_leads_to_its_lines_and_its_hosts(show, real_page):
    tab = show(real_page)

    choose(tab, "hash_entry")

    expect(tab.locator("#code table")).to_contain_text("hash_entry(uint64_t")
    assert costed_lines(tab)
    tab.locator("#code-notes").get_by_role("button", name="hash_entries").click()
    expect(tab.locator("#code-name")).to_have_text("hash_entries")


def test_callers_and_callees_are_merged_across_copies(show_program):
    program = NamedStacks().add("main", "a", "f", "x", count=4).add("main", "b", "f.constprop.0", "x", count=2)
    tab = show_program(program.add("main", "b", "f", "f", "y").add("main", "a", "f").add("main", count=2))
    choose(tab, "f")
    press(tab, "Calls")

    assert [(row[0], row[2]) for row in rows_of(tab, "#code .callers tr")] == [
        ("62.50%", "a"),
        ("37.50%", "b"),
        ("12.50%", "f"),
    ]
    assert {row[2]: row[0] for row in rows_of(tab, "#code .callees tr")} == {
        "x": "75.00%",
        "y": "12.50%",
        "f": "12.50%",
    }
    for graph, box in (("Callees", "x (app) · Total 60.00%"), ("Callers", "b (app) · Total 30.00%")):
        press(tab, graph)
        tab.locator("#flame canvas").hover(**at(tab, 1, 0.8))
        expect(tab.locator("#status")).to_contain_text(box)


def test_callers_take_in_every_inlined_copy(show, real_page, profile):
    view = SourceViews(profile._resolved, AnnotateOptions()).view(FunctionKey("ledger", "mix"), (0,))

    tab = show(real_page, "#function=mix&in=ledger,inlined&show=calls")

    for part, shares in ((".hosts", view.hosts), (".callers", view.callers)):
        assert {row[2].removeprefix("inlined"): row[0] for row in rows_of(tab, f"#code {part} tr")} == {
            share.function.name: f"{100 * share.cost.period[0] / view.total.period[0]:.2f}%" for share in shares
        }
