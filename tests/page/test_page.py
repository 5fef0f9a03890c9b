"""The page in a real browser, with its figures checked against those of the text commands."""

import pytest
from playwright.sync_api import expect

from offperf.query import samples
from support.browser import chromium
from support.command import run_offperf
from support.elf_writer import CODE, ElfWriter
from support.named_stacks import CLOCK, FAULTS, MARKUP, NamedStacks, unequal_periods
from support.naming import ID_A, sampled
from support.page import ROW_HEIGHT, at, command_of, rows_of, type_time
from support.paths import SYMBOL_FLAGS, recording


def assert_table_agrees(tab, report):
    shown = {(name, binary): (own, total, samples) for own, total, samples, name, binary in rows_of(tab)}
    named = sorted((row for row in report if row.symbol and row.period), key=lambda row: -row.period)[:15]
    assert named
    for row in named:
        own, total, samples = shown["kernel" * (row.dso == "[kernel.kallsyms]") + row.symbol, row.dso]
        assert (float(own[:-1]), float(total[:-1])) == pytest.approx((row.overhead, row.children), abs=0.0051)
        assert int(samples) == row.samples
    assert tab.locator("#totals dd").first.inner_text() == f"{sum(row.samples for row in report):,}"


def test_functions_have_the_figures_of_report(show, real_page, profile):
    assert_table_agrees(show(real_page), profile.report("dso,symbol", inline=True))


def test_dragged_time_range_filters_as_report_does(show, real_page, profile):
    tab = show(real_page)
    box = tab.locator("#brush").bounding_box()

    tab.mouse.move(box["x"] + box["width"] * 0.7, box["y"] + 30)
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"] * 0.4, box["y"] + 30)
    tab.mouse.up()

    expect(tab.locator("#totals")).to_contain_text("Selected")
    time = command_of(tab)[command_of(tab).index("--time") + 1]
    first, last = profile.samples.time_ns[[0, -1]] / 1e9
    ends = [(float(end) - first) / (last - first) for end in time.split(",")]
    assert ends == pytest.approx([0.4, 0.7], abs=0.005)
    assert_table_agrees(tab, profile.report("dso,symbol", inline=True, time=time))


def test_chosen_thread_filters_as_report_does(show, real_page, profile):
    tab = show(real_page)

    tab.get_by_role("button", name="tile worker 0").click()
    assert_table_agrees(tab, profile.report("dso,symbol", inline=True, tids=[158], relative=True))

    tab.get_by_role("button", name="Select all").click()
    assert tab.locator("#totals dd").first.inner_text() == f"{len(profile.samples):,}"


def test_search_counts_a_recursive_function_once(show, real_page, profile):
    tab = show(real_page)
    (row,) = (row for row in profile.report("symbol") if row.symbol == "merkle_root")

    tab.keyboard.press("/")
    tab.keyboard.type("MERKLE_r")

    expect(tab.locator("#matched")).to_have_text(f"{row.children:.2f}% matched")
    assert [row[3] for row in rows_of(tab)] == ["merkle_root"]


def test_long_listing_shows_the_rest_on_request(show, tmp_path):
    elf = ElfWriter(ID_A).section(".text", b"\xc3" * 400, flags=CODE, addr=0x1000, offset=0x1000)
    elf.symbol("long", 0x1000, 400).write(tmp_path / "lib/x.so")
    path = sampled(tmp_path, [0x1000, 0x1000, 0x1000, 0x1000 + 399], build_id=ID_A)
    run_offperf("export", "-i", path, "--symfs", tmp_path, "-o", tmp_path / "a.html")
    tab = show(tmp_path / "a.html")

    tab.get_by_role("button", name="Show 250 more rows (25.00%)").click()

    assert [row[:2] for row in rows_of(tab, "#code tbody tr") if row[0]] == [["75.00%", "1000"], ["25.00%", "118f"]]


def test_no_source_leaves_line_numbers_and_assembly(show, tmp_path):
    run_offperf("export", "-i", recording("before"), *SYMBOL_FLAGS, "--no-source", "-o", tmp_path / "a.html")

    tab = show(tmp_path / "a.html")

    expect(tab.locator("#code table")).to_contain_text("The text of this source is not in the page")
    assert "state" not in tab.locator("#code table").inner_text()
    tab.get_by_role("button", name="Assembly").click()
    expect(tab.locator("#code table")).to_contain_text("ret")


def test_findings_are_the_doctors(show, real_page, profile):
    tab = show(real_page)
    worst = profile.doctor().problems[0]

    tab.locator("#findings summary").click()

    expect(tab.locator("#findings li").first).to_contain_text(f"{worst.percent:.2f}%{worst.subject}{worst.message}")


def test_boxes_are_weighted_by_period_and_a_click_zooms(show_program):
    tab = show_program(unequal_periods())
    tooltip, canvas = tab.locator("#tooltip"), tab.locator("#flame canvas")
    assert tab.locator("#totals dd").all_inner_texts()[:2] == ["10", "100 ns"]

    canvas.hover(**at(tab, 3, 0.1))
    expect(tooltip).to_contain_text("onceappTotal91.00%, 91 ns, 1 sample")

    canvas.click(**at(tab, 3, 0.08))
    canvas.hover(**at(tab, 3, 0.9))
    expect(tooltip).to_contain_text("oftenappTotal9.00%, 9 ns, 9 samples")

    tab.get_by_role("button", name="Reset zoom").click()
    canvas.hover(**at(tab, 3, 0.9))
    expect(tooltip).to_contain_text("once")


def test_keyboard_moves_zooms_inverts_and_chooses_a_time(show_program):
    tab = show_program(unequal_periods().add("other", "once", period=100))
    status = tab.locator("#status")

    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowDown", "Enter"):
        tab.locator("#flame").press(key)
    expect(status).to_have_text("once (app) · Total 50.00%, 100 ns, 1 sample · Here 50.00%, 100 ns")
    expect(tab.locator("#unzoom")).to_be_enabled()
    tab.keyboard.press("Escape")
    expect(tab.locator("#unzoom")).to_be_disabled()

    tab.get_by_role("button", name="Inverted").press("Enter")
    tab.locator("#flame").press("ArrowDown")
    expect(status).to_have_text("once (app) · Total 95.50%, 191 ns, 2 samples")

    type_time(tab, "#to", "0.0035")
    assert tab.locator("#totals dd").all_inner_texts() == ["4", "4 ns", "3.5 ms"]


def test_deep_stack_can_be_scrolled_to_its_end(show, tmp_path):
    options = NamedStacks().add(*["recurse"] * 300, "leaf").write(tmp_path)
    run_offperf("export", *options, "--max-stack", 1000, "-o", tmp_path / "a.html")
    tab = show(tmp_path / "a.html")

    tab.locator("#flame").evaluate("flame => setInterval(() => flame.scrollBy(0, 10_000), 20)")

    expect(tab.locator("#flame > div")).to_have_css("height", f"{303 * ROW_HEIGHT}px")


def test_many_threads_share_a_track_by_name(show_program):
    program = unequal_periods()
    for tid in range(100, 160):
        program.builder.comm("worker", tid=tid)
        program.add("work", tid=tid, period=5)
    tab = show_program(program)

    tab.get_by_role("button", name="worker 60 threads 75.00%").click()

    assert tab.locator("#totals dd").all_inner_texts()[:2] == ["60", "300 ns"]


def test_table_sorts_by_any_column_and_follows_the_event(show_program):
    tab = show_program(unequal_periods((CLOCK, FAULTS)).add("main", "often", event=1, period=5000))

    def names_after_clicking(heading):
        tab.locator("#functions").get_by_role("button", name=heading).click()
        return [row[3] for row in rows_of(tab)]

    assert names_after_clicking("Total") == ["main", "once", "often"]
    assert names_after_clicking("Total") == ["often", "once", "main"]
    assert names_after_clicking("Function") == ["main", "often", "once"]
    tab.select_option("#event", "page-faults")
    assert tab.locator("#totals dd").all_inner_texts()[:2] == ["1", "5,000"]


def test_markup_in_names_stays_text(show_program):
    program = NamedStacks([CLOCK._replace(name=MARKUP)]).add("main", MARKUP)
    program.builder.comm("<img src=x>")
    tab = show_program(program)

    tab.locator("#flame canvas").hover(**at(tab, 3, 0.5))

    expect(tab.locator("#tooltip code")).to_have_text(MARKUP)
    expect(tab.locator("#functions .name").first).to_have_text(MARKUP)
    assert (tab.locator("img").count(), tab.title()) == (0, "perf.data · offperf")


@pytest.mark.parametrize("watched_tab", [chromium], indirect=True)  # Firefox cannot be told the system's theme.
def test_theme_follows_the_system_until_it_is_switched(show_program):
    tab = show_program(unequal_periods())

    tab.emulate_media(color_scheme="dark")
    expect(tab.locator("html")).to_have_css("color-scheme", "dark")
    tab.locator("#theme").click()
    expect(tab.locator("html")).to_have_css("color-scheme", "light")


def test_huge_recording_keeps_its_totals_in_coarser_time(show_program, monkeypatch):
    monkeypatch.setattr(samples, "MOST_TIMED_SAMPLES", 5)
    monkeypatch.setattr(samples, "TIME_SLICES", 2)

    tab = show_program(unequal_periods())

    assert [row[:4] for row in rows_of(tab)[:2]] == [
        ["91.00%", "91.00%", "1", "once"],
        ["9.00%", "9.00%", "9", "often"],
    ]
