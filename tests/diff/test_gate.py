"""The total's verdict, and cost that only moved."""

import json
import os
import re
import subprocess

import pytest

import offperf
from offperf.text.amounts import readable
from support.builder import BASIC, EventSpec, RecordingBuilder
from support.command import PROGRAM, run_offperf
from support.debug_programs import LOAD_ADDRESS
from support.line_samples import Program
from support.named_stacks import NamedStacks
from support.paths import ROOT

LOOP = """{ long x = n; for (long i = 0; i < n; i++) x = x * 31 + (x >> 7); return x; }"""
OTHER_CODE = """{ double x = n; while (x > 2.5) x = x / 1.5 - 1; return x; }"""
KEPT = "__attribute__((noinline)) long"


@pytest.fixture
def jit(tmp_path):
    """Makes a run from the samples of each stack, written as in `main;parse`."""

    def record(costs, *, stacks=True):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        app = NamedStacks(folder=folder, jit=True) if stacks else NamedStacks(folder=folder, jit=True, fields=0)
        for stack, count in costs.items():
            app.add(*stack.split(";"), count=count, period=1_000_000)
        return app

    return record


def diff_of(before, after, **keywords):
    return offperf.diff(before.open(), after.open(), **keywords)


def command_on(*runs):
    return ("diff", *(word for one in runs for word in (one.save(), "--symfs", one.folder)))


def kinds(diff):
    return [match.kind for match in diff.matches]


@pytest.mark.parametrize(("gate", "status"), [((), 3), (("--gate", "total"), 3), (("--gate", "rows"), 0)])
def test_a_slowdown_spread_over_many_functions_fails_by_its_total(jit, gate, status):
    sides = (jit({f"f{number}": count for number in range(30)}) for count in (40, 60))

    result = run_offperf(*command_on(*sides), "--fail-above", 5, "--json", *gate, status=status)

    (comparison,) = json.loads(result.stdout)["comparisons"]
    total = comparison["total"]
    assert (total["change_percent"], total["significant"], total["regression"]) == (50, True, bool(status))
    assert ("the total grew by 50.00%" in result.stderr) == bool(status)


def test_a_row_fails_although_another_makes_up_for_it(jit):
    diff = diff_of(jit({"main;parse": 200, "main;store": 400}), jit({"main;parse": 400, "main;store": 200}))

    assert (diff.fails(5), diff.fails(5, "rows"), diff.fails(5, "total")) == (True, True, False)


def test_the_total_is_of_what_passes_the_filters(jit):
    sides = jit({"mine": 200, "theirs": 200}), jit({"mine": 200, "theirs": 600})

    assert diff_of(*sides).fails(5, "total")
    assert diff_of(*sides, symbols="mine").total["cpu-clock"].change == 0


def test_runs_that_agree_show_a_small_change_of_the_total(jit):
    base, new = ([jit({"f": count}).open() for count in counts] for counts in ((499, 500, 502), (519, 520, 522)))

    assert offperf.diff(base, new).fails(3)
    assert not offperf.diff(base[0], new[0]).fails(3)


def test_a_terminal_gets_units_and_a_pipe_plain_numbers(jit):
    command = [*map(str, command_on(jit({"f": 100}), jit({"f": 218}))), "-c", "change", "-q"]
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        subprocess.run([*PROGRAM, *command], stdout=terminal, env={**os.environ, "PERF_PAGER": ""}, check=True)
        assert b"+118 ms" in screen.read(1000)
    assert " +118000000 " in run_offperf(*command).stdout


def test_gate_without_a_limit_is_refused(jit):
    assert (
        "Add --fail-above" in run_offperf(*command_on(jit({"f": 1}), jit({"f": 1})), "--gate", "rows", status=2).stderr
    )


def test_prefix_is_refused_where_no_source_is_read(jit):
    assert "Add -c change" in run_offperf(*command_on(jit({"f": 1}), jit({"f": 1})), "--prefix", ".", status=2).stderr


def test_parent_sets_the_callers_apart(jit):
    sides = jit({"get;hash": 200, "put;hash": 200}), jit({"get;hash": 200, "put;hash": 500})

    assert [(row.symbol, row.parent) for row in diff_of(*sides, parent="get|put").regressions()] == [("hash", "put")]
    assert "grew [JIT] [.] hash put" in " ".join(
        run_offperf(*command_on(*sides), "-c", "change", "--parent", "put").lines
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["JS:*hot /a/app.js:1:13"], ["JS:~hot /a/app.js:2:13", "JS:^hot /a/app.js:2:13"]),
        (["JS:*hot /base/lib/index.js:1:13"], ["JS:*hot /branch/lib/index.js:1:13"]),
        (["JS:*hot /a/app.js:1:13"], ["JS:*warm /a/app.js:1:13"]),
        (["py::hot:/base/app.py"], ["py::hot:/branch/app.py"]),
        (["long Shop.parse(int)"], ["long Shop.decode(int)"]),
        (["long Shop.parse(int)"], ["long Shop.parse(long, int)"]),
        (["Shop$$Lambda$1/0x0000000800c01000.run()"], ["Shop$$Lambda$2/0x0000000800c02208.run()"]),
        (["hot"], ["hot.constprop.0", "hot.cold"]),
    ],
)
def test_a_function_is_one_row_under_all_its_names(jit, before, after):
    sides = [jit(dict.fromkeys(names, 400 // len(names))) for names in (before, after)]

    (row,) = diff = diff_of(*sides)

    assert row.change == 0
    assert [match[1:] for match in diff.matches] == [(tuple(before), tuple(sorted(after)))]
    assert len(diff_of(*sides, symbols=before)) == len(diff_of(*sides, symbols=after)) == 1
    assert diff_of(*sides, symbols=before)[0].change == 0
    assert diff_of(*sides, match=False).fails(5)


def test_nameless_functions_keep_their_order_when_they_shift_onto_each_others_lines(jit):
    def arrows(first):
        return jit({f"JS:* /a/app.js:{first + at}:9": count for at, count in enumerate((100, 500, 200))})

    assert [row.change for row in diff_of(arrows(1), arrows(2))] == [0, 0, 0]


def test_a_script_function_that_is_renamed_and_shifted_with_its_neighbours(jit):
    before = jit({"JS:*main /a/app.js:1:14": 10, "JS:*digest /a/app.js:7:16": 300})
    after = jit({"JS:*main /a/app.js:3:14": 10, "JS:*fingerprint /a/app.js:9:21": 600})

    assert [row.change / 1e6 for row in diff_of(before, after)] == [300, 0]


def test_children_count_the_parts_of_a_function_once(jit):
    diff = diff_of(jit({"main;f": 300}), jit({"main;f;f.part.0": 300}), children=True)

    assert {row.symbol: row.change for row in diff} == {"main": 0, "f": 0}


@pytest.mark.parametrize("stacks", [True, False])
def test_cost_that_a_callee_took_from_its_caller_only_moved(jit, stacks):
    sides = (
        jit({"main;work": 600, "main;work;mix": 5}, stacks=stacks),
        jit({"main;work": 200, "main;work;mix": 410}, stacks=stacks),
    )

    result = run_offperf(*command_on(*sides), "--fail-above", 5)

    assert "# Cost moved: work -> mix" in result.lines
    assert result.stdout.count(" moved  [JIT]") == 2


def test_what_a_move_adds_is_still_a_regression(jit):
    diff = diff_of(jit({"main;work": 600}), jit({"main;work": 200, "main;work;mix": 700}))

    assert [(row.symbol, row.change, row.moved) for row in diff.regressions(45)] == [("mix", 700e6, 400e6)]
    assert not diff.fails(55, "rows")


def test_one_loss_does_not_excuse_two_gains(jit):
    assert diff_of(jit({"work": 400}), jit({"work;a": 400, "work;b": 400})).fails(5, "rows")


def test_with_children_a_new_callee_of_an_unchanged_caller_only_moved(jit):
    before = jit({"main;work": 600})

    assert not diff_of(before, jit({"main;work": 200, "main;work;mix": 400}), children=True).fails(5)
    grown = diff_of(before, jit({"main;work": 600, "main;work;mix": 400}), children=True).regressions(5)
    assert {row.symbol for row in grown} == {"main", "work", "mix"}


def test_with_children_a_new_callee_does_not_hide_in_its_callers_noise(jit):
    diff = diff_of(jit({"main": 600}), jit({"main": 600, "main;extra": 50}), children=True)

    assert [row.symbol for row in diff.regressions(5)] == ["extra"]


@pytest.mark.parametrize(("count", "fails"), [(600, False), (1200, True)])
def test_with_my_code_a_function_that_only_calls_others_can_be_replaced(jit, count, fails):
    def script(function, count):
        return jit({f"py::main:/a/app.py;py::{function}:/a/app.py;py::loads:/usr/lib/python3.12/json.py": count})

    assert diff_of(script("read", 600), script("ingest", count), my_code=True).fails(5, "rows") == fails


def test_annotating_a_function_that_has_only_another_event_is_an_error(tmp_path):
    events = [EventSpec("cpu-clock", BASIC), EventSpec("page-faults", BASIC, config=2)]
    profile = NamedStacks(folder=tmp_path, jit=True, events=events, fields=0).add("parse").add("touch", event=1).open()

    with pytest.raises(offperf.OffperfError, match="'touch' has no samples of cpu-clock"):
        offperf.diff(profile, profile, event="cpu-clock").annotate("touch")


def test_closures_that_swapped_numbers_only_moved(jit):
    before, after = ({f"a;main.run.func{first}": 500, f"b;main.run.func{3 - first}": 100} for first in (1, 2))

    assert not diff_of(jit(before), jit(after)).fails(5)


def program(folder, function, body=LOOP, **keywords):
    text = f"{KEPT} {function}(long n) {body}\nint main(int n, char** words) {{ return {function}(n) + 1; }}\n"
    return Program(folder, text, **keywords)


def test_a_renamed_function_in_a_renamed_binary(tmp_path):
    before = program(tmp_path / "a", "parse", name="bench-1a2b3c4d").record({"parse": 400})
    after = program(tmp_path / "b", "decode", name="bench-9f8e7d6c").record({"decode": 800})

    (row,) = diff = offperf.diff(before, after, sort="comm,dso,symbol", comms="bench-1a2b3c4d")

    assert (row.comm, row.dso, row.symbol, row.change_percent) == ("bench-9f8e7d6c", "bench-9f8e7d6c", "decode", 100)
    assert diff.matches == [("binary", ("bench-1a2b3c4d",), ("bench-9f8e7d6c",)), ("renamed", ("parse",), ("decode",))]
    assert diff.annotate("parse").after_function.name == "decode"
    assert "# Renamed: parse -> decode" in run_offperf("diff", "-v", "-c", "change", before, after).lines


@pytest.mark.parametrize(("samples", "matched", "fails"), [(380, ["replaced"], False), (800, [], True)])
def test_other_code_under_another_name_is_excused_only_if_it_costs_no_more(tmp_path, samples, matched, fails):
    before = program(tmp_path / "a", "parse").record({"parse": 400})
    after = program(tmp_path / "b", "shrink", OTHER_CODE).record({"shrink": samples})

    diff = offperf.diff(before, after)

    assert (len(diff), kinds(diff), diff.fails(5, "rows")) == (2, matched, fails)


@pytest.mark.parametrize(("flags", "kind"), [("-g", "inlining"), ("-g0", "moved")])
def test_changed_inlining_is_seen_without_stacks(tmp_path, flags, kind):
    def built(name, attribute):
        text = f"{attribute} mix(long n)\n{LOOP}\n{KEPT} work(long n) {{ return mix(n) ^ n; }}\n"
        text += "int main(int n, char** words) { return work(n) + 1; }\n"
        return Program(tmp_path / name, text, command=f"gcc -O2 {flags} -fPIE -pie")

    inlined = built("a", "static inline long").record({"work:x * 31" if flags == "-g" else "work": 500})
    called = built("b", KEPT).record({"work": 20, "mix": 490})

    for diff in (offperf.diff(inlined, called), offperf.diff(called, inlined)):
        assert (kinds(diff), diff.fails(5)) == ([kind], False)


def work_and_mix(folder, own_code=LOOP):
    """`work` calls `mix`, and `busy` has a copy of it inlined."""
    text = f"""
        static inline __attribute__((always_inline)) long mix(long n)
        {{ long y = n; while (n--) y = y * 37 + (y >> 5); return y; }}
        long (*volatile called)(long) = mix;
        {KEPT} busy(long n) {{
            long sum = mix(n);
            for (long i = 0; i < n; i++) sum ^= sum * sum + i;
            return sum;
        }}
        {KEPT} work(long n) {{ n = called(n); {own_code} }}
        int main(int n, char** words) {{ return work(n) + busy(n); }}
    """
    return Program(folder, text)


def test_noise_in_a_function_that_has_an_inlined_copy_excuses_nothing(tmp_path):
    app = work_and_mix(tmp_path)
    before = app.record({"busy:sum ^=": 4000, "busy:y * 37": 20, "mix": 20}, "before.data")
    after = app.record({"busy:sum ^=": 3830, "busy:y * 37": 20, "mix": 300}, "after.data")

    assert [row.symbol for row in offperf.diff(before, after).regressions(5)] == ["mix"]


@pytest.mark.parametrize(("later_code", "fails"), [(LOOP, True), (OTHER_CODE, False)])
def test_cost_cannot_move_out_of_a_caller_whose_code_is_the_same(tmp_path, later_code, fails):
    before = work_and_mix(tmp_path / "a").record({"work": 600, "work > mix": 200})
    after = work_and_mix(tmp_path / "b", later_code).record({"work": 300, "work > mix": 500})

    assert offperf.diff(before, after).fails(5) == fails


def test_namesakes_in_two_programs_are_no_move(tmp_path):
    programs = [program(tmp_path / name, "parse", name=name) for name in ("client", "server")]

    def recorded(name, *counts):
        builder = RecordingBuilder()
        for pid, (one, count) in enumerate(zip(programs, counts, strict=True), 7):
            builder.mmap(LOAD_ADDRESS, 1 << 16, str(one.path), pid=pid)
            for _ in range(count):
                builder.sample(LOAD_ADDRESS + one.address("parse"), pid=pid, period=1_000_000)
        return builder.write(tmp_path, name)

    before = recorded("before.data", 600, 200)
    assert [row.dso for row in offperf.diff(before, recorded("slower.data", 300, 500)).regressions(5)] == ["server"]
    assert not offperf.diff(before, recorded("moved.data", 0, 800)).fails(5)


def test_with_children_a_new_function_does_not_hide_behind_a_faster_sibling(jit):
    before, after = jit({"main;parse": 600}), jit({"main;parse": 300, "main;audit": 300})

    assert [row.symbol for row in diff_of(before, after, children=True).regressions(5)] == ["audit"]


def test_with_children_a_new_wrapper_only_moved(jit):
    assert not diff_of(jit({"main;parse": 600}), jit({"main;wrapper;parse": 600}), children=True).fails(5)


@pytest.mark.parametrize(
    ("amount", "in_nanoseconds", "text"),
    [
        (118_392_500, True, "+118 ms"),
        (-999_700, True, "-1.00 ms"),
        (4e12, True, "+4000 s"),
        (12_340, False, "+12.3 k"),
        (7, False, "+7"),
        (-0.2, True, "0"),
    ],
)
def test_amounts_have_three_digits_and_a_unit(amount, in_nanoseconds, text):
    assert readable(amount, in_nanoseconds=in_nanoseconds, signed=True) == text


@pytest.mark.parametrize("page", ["diff.md", "my-code.md"])
def test_the_manuals_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)

    exec(code, {})
