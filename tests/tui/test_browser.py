"""The terminal browser's report and instructions."""

import contextlib
import os
import select
import subprocess
import sys

import pytest

from offperf.analysis.annotate.annotator import annotate
from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.report.options import GraphOptions, GraphStyle
from offperf.text.annotate import AnnotateLayout
from offperf.tui.app import annotation_browser
from offperf.tui.outline_lines import OutlineLines
from support.builder import EventSpec, RecordingBuilder
from support.command import PROGRAM, run_offperf
from support.named_stacks import NamedStacks
from support.naming import load
from support.paths import SYMBOL_FLAGS, SYMFS, recording
from support.terminal import browser, drive, web_and_db


@pytest.fixture
def small(tmp_path):
    return web_and_db(tmp_path)


def test_rows_have_the_figures_of_the_text_report():
    path = recording("fp")
    text = run_offperf("report", "-i", path, *SYMBOL_FLAGS, "-g", "none", "-q").lines

    (view,) = drive(browser(path, graph=GraphOptions(GraphStyle.NONE)), size=(400, 16))

    assert view.lines[:8] == text[:8]


def test_a_row_opens_into_its_callees_and_callers_and_closes_again(small):
    start, opened, closed = drive(browser(small, sort="sym"), "down enter", "+")

    assert opened.lines[1:7] == [
        "80.00% 0.00% ▾ [.] serve",
        "▾ calls",
        "50.00% hash",
        "30.00% parse",
        "▾ called by",
        "80.00% main",
    ]
    assert closed.lines == start.lines


def test_everything_opens_and_closes_at_once(small):
    start, opened, closed = drive(browser(small, sort="sym"), "E", "end C")

    assert not any("▸" in line for line in opened.lines)
    assert "↳ main" in opened.lines
    assert closed.lines == start.lines
    assert "parse" in closed.selected


def test_columns_sort_by_key_and_by_click(small):
    _, by_self, by_name, clicked = drive(browser(small, sort="sym"), ">", ">", ("#header", (5, 0)))

    def names(view):
        return [line.split()[-1] for line in view.lines]

    assert names(by_self) == ["hash", "parse", "main", "serve"]
    assert "↓Self" in by_self.header
    assert names(by_name) == ["hash", "main", "parse", "serve"]
    assert names(clicked) == ["main", "serve", "hash", "parse"]


def test_search_narrows_the_rows_until_escape(small):
    start, found, nothing, undone = drive(
        browser(small, sort="sym"), "/ s e enter", "/ z z enter a t d enter", "escape"
    )

    assert [line.split()[-1] for line in found.lines] == ["serve", "parse"]
    assert "[search: se]" in found.title
    assert nothing.lines == []
    assert undone.lines == start.lines


def test_zoom_keeps_one_thread_and_percentages_can_count_from_it(small):
    start, zoomed, relative, out = drive(browser(small, children=False), "down down t", "F", "F escape")

    assert [line.split()[0] for line in zoomed.lines] == ["15.00%", "5.00%"]
    assert "[thread: db]" in zoomed.title
    assert [line.split()[0] for line in relative.lines] == ["75.00%", "25.00%"]
    assert (out.lines, out.selected) == (start.lines, zoomed.selected)


def test_zoom_keeps_one_binary_or_the_kernel():
    start, binary, kernel = drive(browser(recording("flat")), "d", "d k")

    assert {line.split()[2] for line in binary.lines} == {start.selected.split()[2]}
    assert all("[kernel.kallsyms] [k]" in line for line in kernel.lines)
    assert binary.lines and kernel.lines


def test_the_menu_zooms_too(small):
    assert "[thread: web]" in drive(browser(small), "m down enter")[1].title


def test_inlined_functions_come_and_go():
    start, without, again = drive(browser(recording("ledger-dwarf")), "I", "I")

    assert any("hash_entry (inlined)" in line for line in start.lines)
    assert not any("(inlined)" in line for line in without.lines)
    assert again.lines == start.lines


def test_tab_switches_events(tmp_path):
    path = (
        NamedStacks([EventSpec("cycles"), EventSpec("faults")], folder=tmp_path)
        .add("spin")
        .add("touch", event=1)
        .save()
    )

    first, second, back = drive(browser(path), "tab", "shift+tab")

    assert "cycles (1 of 2)" in first.title and first.selected.endswith("spin")
    assert "faults (2 of 2)" in second.title and second.selected.endswith("touch")
    assert back.lines == first.lines
    assert first.keys.endswith("tab event")


def test_a_hierarchy_opens_level_by_level(small):
    start, opened = drive(browser(small, sort="comm,sym", hierarchy=True), "enter")

    assert start.lines == ["80.00% ▸ web", "20.00% ▸ db"]
    assert opened.lines[1:3] == ["50.00% ▸ [.] hash", "30.00% ▸ [.] parse"]


def test_the_limit_and_the_keys_can_be_changed_and_a_bad_key_is_explained(small):
    _, limited, bad, by_thread = drive(browser(small, sort="sym"), "L 7 0 enter", "o z enter", "o c o m m enter")

    assert len(limited.lines) == 2
    assert "unknown sort key 'z'" in bad.status
    assert by_thread.lines == ["80.00% 80.00% ▸ web"]


def test_help_and_the_doctor_open_and_q_goes_back_and_then_quits(small):
    _, keys, doctor, back, gone = drive(browser(small), "?", "q D", "q", "q")

    assert "/ Show only the symbols that hold some text" in keys.lines
    assert "100.00% in named functions" in doctor.lines[0]
    assert back.is_open and not gone.is_open


def test_markup_and_control_characters_in_names_are_shown_as_text(tmp_path):
    name = "[bold red]x[/] [@click=app.quit]\x1b[2J\x07\u202e\udcff[/nonsense]"
    app = NamedStacks(folder=tmp_path, jit=True)
    app.builder.comm("[/b]\x1b]0;t")
    path = app.add(name + "2", name).save()

    *_, view = drive(browser(path), "E t", "m escape", "a", size=(200, 20))

    assert r"[bold red]x[/] [@click=app.quit]\x1b[2J\x07\u202e\xff[/nonsense]" in view.selected
    assert r"[thread: [/b]\x1b]0;t]" in view.title
    assert "cannot be annotated" in view.status
    assert all(text.isprintable() for text in [*view.raw, view.title, view.status])


def test_long_names_scroll_sideways_while_the_figures_stay(tmp_path):
    path = NamedStacks(folder=tmp_path).add("x" * 70 + "tail").save()

    start, shifted = drive(browser(path, sort="sym"), "right right", size=(80, 10))

    assert start.selected.endswith("x…")
    assert shifted.selected.startswith("100.00%") and shifted.selected.endswith("tail")


def test_only_visible_lines_of_100000_rows_are_drawn(tmp_path, monkeypatch):
    rec = RecordingBuilder()
    rec.sample(0xABCDEF)
    rec.records = [rec.records[0].replace(rec.words([0xABCDEF]), rec.words([0x10000 + at])) for at in range(100_000)]
    drawn, draw = set(), OutlineLines.line
    monkeypatch.setattr(OutlineLines, "line", lambda self, entry: drawn.add(entry.row) or draw(self, entry))

    _, end = drive(browser(rec.write(tmp_path)), "pagedown end")

    assert "line 100,000 of 100,000" in end.status
    assert len(drawn) < 200


def hash_entries():
    profile = load(recording("ledger-dwarf"), symfs=SYMFS)
    return next(annotate(profile, AnnotateOptions(symbol="hash_entries")))


def annotations(symbol=None):
    profile, options = load(recording("ledger-dwarf"), symfs=SYMFS), AnnotateOptions(symbol=symbol, skip_missing=True)
    found = annotate(profile, options)
    return annotation_browser(profile, next(found), found, options, AnnotateLayout())


def test_a_annotates_with_the_hottest_instruction_selected_and_tab_finds_the_next():
    ranked = sorted(hash_entries().instructions, key=lambda found: found.cost.period, reverse=True)

    _, first, second, back = drive(browser(recording("ledger-dwarf")), "/ i e s enter a a H", "tab", "q q")

    assert first.status.startswith(f"{ranked[0].address:#x} ")
    assert first.selected.startswith(f"{hash_entries().percent(ranked[0].cost)[0]:.2f}%")
    assert second.status.startswith(f"{ranked[1].address:#x} ")
    assert back.selected.endswith("hash_entries")


def test_an_inlined_function_is_annotated_within_its_host():
    _, view = drive(browser(recording("ledger-dwarf")), "/ r o t enter a a")

    assert "hash_entries" in view.title
    assert "rotate at demo.h:" in view.status


def test_a_jump_is_drawn_and_followed_and_backspace_returns():
    _, jump, target, back = drive(annotations("hash_entries"), "/ j n e enter", "enter", "backspace", size=(100, 70))

    assert "╰──↑ jne" in jump.selected
    assert any("╭─▶" in line and f" {jump.selected.split()[-1]} " in line for line in jump.lines)
    assert jump.selected.split()[-1] in target.selected.split()[:2]
    assert back.selected == jump.selected


def test_a_call_opens_the_function_called():
    _, callee, back = drive(annotations("close_day"), "/ < h a s h enter enter", "escape")

    assert "hash_entries" in callee.title
    assert "close_day" in back.title


def test_the_listing_has_switches_for_source_figures_and_shares():
    start, bare, whole, samples = drive(annotations("hash_entries"), "s", "p", "t t")

    assert any("state ^= rotate" in line for line in start.lines)
    assert not any("state" in line for line in bare.lines)
    assert float(whole.selected.split("%")[0]) < float(bare.selected.split("%")[0]) / 2
    assert int(samples.selected.split()[0]) == max(found.cost.samples[0] for found in hash_entries().instructions)


def test_annotate_without_a_name_steps_through_the_functions():
    first, second, again = drive(annotations(), "]", "[")

    assert first.title == again.title != second.title


def on_a_terminal(*arguments, until, keys=b"", **streams):
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "120", "LINES": "30", "PAGER": "cat"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs} | streams
    command = [*PROGRAM, *map(str, arguments)]
    # The first terminal that a session's leader opens becomes the one that it is in the foreground of.
    take_terminal = {"start_new_session": True, "preexec_fn": lambda: os.close(os.open(os.ttyname(1), os.O_RDWR))}
    with subprocess.Popen(command, env=environment, **take_terminal, **streams) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while select.select([ours], [], [], 60)[0] and (chunk := os.read(ours, 65536)):
                shown += chunk
                if keys and until in shown:
                    keys = keys[os.write(ours, keys) :]
        os.close(ours)
        assert process.wait(60) == 0
    assert until in shown
    return b"\x1b[?1049h" in shown


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's terminals")
@pytest.mark.parametrize(
    ("arguments", "opens"),
    [
        ("report", True),
        ("annotate hash_entries", True),
        ("annotate --my-code hash_entries", True),
        ("annotate --no-source hash_entries", True),
        ("report -t,", False),
    ],
)
def test_on_a_terminal_the_browser_opens_unless_an_option_needs_text(arguments, opens):
    flags = ("-i", recording("flat"), *SYMBOL_FLAGS)

    assert on_a_terminal(*arguments.split(), *flags, until=b"hash_entries", keys=b"q" * opens) == opens


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's terminals")
@pytest.mark.parametrize(
    ("arguments", "opens"), [("report", False), ("annotate hash_entries", False), ("report --tui", True)]
)
def test_perfconfig_turns_the_browser_off_unless_it_is_asked_for(tmp_path, monkeypatch, arguments, opens):
    (tmp_path / "config").write_text("[tui]\nreport = off\nannotate = off\n")
    monkeypatch.setenv("PERF_CONFIG", str(tmp_path / "config"))
    flags = ("-i", recording("flat"), *SYMBOL_FLAGS)

    assert on_a_terminal(*arguments.split(), *flags, until=b"hash_entries", keys=b"q" if opens else b"") == opens


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's terminals")
def test_the_browser_opens_when_the_recording_comes_on_stdin_and_stderr_is_redirected():
    with recording("flat").open("rb") as stream:
        streams = {"stdin": stream, "stderr": subprocess.DEVNULL}
        assert on_a_terminal("report", "-i", "-", *SYMBOL_FLAGS, until=b"hash_entries", keys=b"q", **streams)


@pytest.mark.parametrize(("flags", "cause"), [((), "needs a terminal"), (("--stdio",), "together with --stdio")])
def test_tui_is_refused_where_it_cannot_open(flags, cause):
    assert cause in run_offperf("report", "--tui", *flags, "-i", recording("flat"), status=2).stderr


def test_text_reports_do_not_load_textual():
    script = "import sys; from offperf.cli.main import main; main(sys.argv[1:]); sys.exit('textual' in sys.modules)"

    subprocess.run([sys.executable, "-c", script, "report", "-i", recording("flat")], check=True, capture_output=True)
