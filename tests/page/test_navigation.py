"""Choosing, searching, zooming and sharing a view."""

import pytest
from playwright.sync_api import expect

from support.command import run_offperf
from support.named_stacks import CLOCK, FAULTS, NamedStacks, unequal_periods
from support.page import assert_agrees_with_its_command, at, choose, command_of, press, rows_of, totals, type_time

LONG = (
    "std::vector<std::pair<int, long>> company::product::storage::Table<int, std::less<int>>::lookup(int, long) const"
)


def what_shows(tab):
    tab.mouse.move(0, 0)
    return {
        "totals": totals(tab),
        "rows": rows_of(tab),
        "pressed": tab.locator("[aria-pressed=true]").all_text_contents(),
        **{part: tab.locator(part).text_content() for part in ("#status", "#code-name", "#matched", "#command code")},
        **{part: tab.input_value(part) for part in ("#from", "#to", "#search", "#event")},
    }


def test_reload_a_link_and_back_restore_the_view(show, real_page):
    tab = show(real_page)
    steps = [
        lambda: tab.get_by_role("button", name="ledger 157").click(),
        lambda: type_time(tab, "#to", "0.3"),
        lambda: press(tab, "My code"),
        lambda: tab.locator("#flame canvas").click(**at(tab, 3, 0.5)),
        lambda: choose(tab, "find_account"),
        lambda: press(tab, "Assembly"),
        lambda: tab.fill("#search", "e_d&x=#%"),
        lambda: press(tab, "Callers"),
    ]
    views = []
    for step in steps:
        views.append((tab.evaluate("location.href"), what_shows(tab)))
        step()
    address, last = tab.evaluate("location.href"), what_shows(tab)

    tab.reload()
    expect(tab.locator("#totals dd").first).to_be_visible()
    assert what_shows(tab) == last
    for url, view in reversed(views[1:]):
        tab.evaluate("history.back()")
        tab.wait_for_function("url => location.href === url", arg=url)
        assert what_shows(tab)["totals"] == view["totals"]
        assert what_shows(tab)["pressed"] == view["pressed"]
    assert what_shows(show(real_page, "#" + address.partition("#")[2])) == last


def test_zoom_and_event_are_in_the_address(show, show_program, tmp_path):
    tab = show_program(unequal_periods((CLOCK, FAULTS)).add("main", "a", "b", event=1).add("main", "c", event=1))
    tab.select_option("#event", "page-faults")
    tab.locator("#flame canvas").click(**at(tab, 3, 0.2))

    tab = show(tmp_path / "a.html", "#" + tab.evaluate("location.href").partition("#")[2])

    assert tab.input_value("#event") == "page-faults"
    expect(tab.locator("#status")).to_contain_text("a (app) · Total 50.00%")


def test_address_that_makes_no_sense_gives_the_opening_view(show, real_page):
    opening = what_shows(show(real_page))

    address = "#event=x&tid=1,a&time=9,1&zoom=99999.x&focus=(&function=%ff&graph=constructor&show=x&wait=3&toString"
    assert what_shows(show(real_page, address)) == opening


def test_renamed_thread_is_one_track(show, real_page):
    tab = show(real_page)

    tab.get_by_role("button", name=" 158 ").click()

    assert tab.get_by_role("button", name=" 158 ").get_attribute("title").startswith("tile worker 0, then flush")
    assert command_of(tab)[command_of(tab).index("--tid") + 1] == "158"
    assert_agrees_with_its_command(tab)


def test_switching_events_keeps_the_threads_and_moves_the_code_panel(show_program):
    program = NamedStacks((CLOCK, FAULTS)).add("spin", count=5, tid=7).add("touch", event=1, tid=7)
    tab = show_program(program.add("other", tid=8).add("other", event=1, tid=8, count=4))
    tab.get_by_role("button", name="app 7").click()
    expect(tab.locator("#code-name")).to_have_text("spin")

    tab.select_option("#event", "page-faults")

    assert [row[3] for row in rows_of(tab)] == ["touch"]
    expect(tab.locator("#code-name")).to_have_text("touch")


def test_switching_events_leaves_a_function_that_the_new_one_lacks(show_program):
    tab = show_program(NamedStacks((CLOCK, FAULTS)).add("main", "spin").add("main", "touch", event=1))
    choose(tab, "spin")

    tab.select_option("#event", "page-faults")

    expect(tab.locator("#code-name")).to_have_text("touch")


def test_a_later_range_can_be_typed_from_first(show, real_page):
    tab = show(real_page, "#time=0.1,0.2")

    type_time(tab, "#from", "0.3")
    expect(tab.locator("#range-problem")).to_contain_text("From is later than To")
    type_time(tab, "#to", "0.4")

    assert (tab.input_value("#from"), tab.input_value("#to"), totals(tab)["Selected"]) == ("0.3", "0.4", "100 ms")
    expect(tab.locator("#range-problem")).to_be_hidden()


@pytest.mark.parametrize(("end", "outcome", "selected"), [("#from", "stays", "100 ms"), ("#to", "cut", "633.9 ms")])
def test_time_outside_the_recording_is_pointed_out(show, real_page, end, outcome, selected):
    tab = show(real_page, "#time=0.1,0.2")

    type_time(tab, end, "5")

    expect(tab.locator("#range-problem")).to_contain_text("The recording runs from 0 to 0.734 s")
    expect(tab.locator("#range-problem")).to_contain_text(outcome)
    assert totals(tab)["Selected"] == selected


def test_search_is_for_text_unless_patterns_are_switched_on(show_program):
    tab = show_program(NamedStacks().add("main", "[unknown]").add("main", "know", count=3))

    tab.fill("#search", "[unknown]")
    assert (tab.inner_text("#matched"), [row[3] for row in rows_of(tab)]) == ("25.00% matched", ["[unknown]"])

    press(tab, "Search by a regular expression")
    tab.fill("#search", "^k.OW$")
    assert (tab.inner_text("#matched"), [row[3] for row in rows_of(tab)]) == ("75.00% matched", ["know"])

    tab.fill("#search", "know(")
    expect(tab.locator("#matched")).to_have_text("Not a regular expression")


@pytest.mark.parametrize("ask", [lambda tab: tab.fill("#search", "needle"), lambda tab: choose(tab, "needle")])
@pytest.mark.parametrize("address", ["", "#graph=up"])
def test_a_deep_and_narrow_box_is_brought_into_view(show_program, ask, address):
    program = NamedStacks().add("main", "hay", period=100_000).add("main", *["down"] * 150, "needle", *["on"] * 150)
    tab = show_program(program, address=address)
    tab.locator("#flame canvas").click(**at(tab, 1 if address else 3, 0.5))

    ask(tab)

    tab.locator("#flame canvas").hover(**at(tab, 151 if address else 153, 0.5))
    expect(tab.locator("#tooltip code")).to_have_text("needle")


def test_escape_takes_back_one_zoom(show_program):
    tab = show_program(NamedStacks().add("a", "b", "c").add("a", "b", "d").add("a", "e").add("f"))
    for depth in (2, 4):
        tab.locator("#flame canvas").click(**at(tab, depth, 0.1))
    tab.mouse.move(0, 0)

    tab.keyboard.press("Escape")
    expect(tab.locator("#status")).to_contain_text("a (app) · Total 75.00%")
    tab.keyboard.press("Escape")
    expect(tab.locator("#unzoom")).to_be_disabled()


def test_empty_selection_says_so_and_offers_a_way_back(show_program):
    tab = show_program(unequal_periods(), address="#time=0.0012,0.0018")

    for part in ("#nothing", "#functions", "#code"):
        expect(tab.locator(part)).to_contain_text("No samples are in this selection.")
    press(tab, "Show everything")
    tab.locator("#flame canvas").hover(**at(tab, 3, 0.9))
    expect(tab.locator("#tooltip code")).to_have_text("once")


@pytest.mark.parametrize(
    ("name", "method"),
    [
        (LONG, "lookup"),
        ("<alloc::vec::Vec<T, A> as core::iter::traits::collect::Extend<T>>::extend::{{closure}}", "extend"),
        ("JS:*renderPage /home/someone/projects/shop/src/server/views/pages.js:120:31", "renderPage"),
        ("void com.example.shop.checkout.pricing.DiscountCalculator.apply(java.util.List, long)", "apply"),
        ("github.com/example/shop/internal/checkout/pricing.(*Calculator).Apply.func1", "Apply"),
        ("company::product::geometry::Vector<double, 3>::operator<<(std::ostream&) const", "operator<<"),
    ],
)
def test_long_name_keeps_its_method_in_a_narrow_window(show_program, name, method):
    tab = show_program(NamedStacks().add(name).add("other"), width=380)
    tab.evaluate("""() => {
        const fill = CanvasRenderingContext2D.prototype.fillText;
        window.drawn = new Set();
        CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
            drawn.add(text);
            fill.call(this, text, ...rest);
        };
    }""")

    tab.locator("#flame canvas").hover(**at(tab, 2, 0.25 if name < "other" else 0.75))

    assert any(method in text and len(text) < 27 for text in tab.evaluate("[...drawn]"))
    is_whole = """part => {
        const [own, outer] = [part, part.closest("td, output")].map((it) => it.getBoundingClientRect());
        return part.scrollWidth <= part.clientWidth + 1 && own.right <= Math.min(outer.right, innerWidth) + 1;
    }"""
    for place in ("#status", "#functions"):
        assert tab.locator(f"{place} .method").get_by_text(method, exact=True).evaluate(is_whole)
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_merged_recordings_have_a_page_too(show, tmp_path):
    options = unequal_periods().write(tmp_path)
    other = NamedStacks().add("main", "often", period=100).write(tmp_path, "other.data")
    run_offperf("merge", options[1], other[1], *options[2:], "-o", tmp_path / "a.html")

    tab = show(tmp_path / "a.html", "#hide-frames=once")

    assert {row[3]: row[0] for row in rows_of(tab)} == {"often": "54.50%", "main": "45.50%"}
