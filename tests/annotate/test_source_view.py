"""A function's own lines, each with what is inlined and called there."""

import pytest

import offperf
from support.command import run_offperf
from support.line_samples import Program

SHOP = """\
static inline long mix(long x) {
    return x * 31 + (x >> 7);
}
__attribute__((noinline)) long tax(long x) {
    return x / 7;
}
__attribute__((noinline)) long price(long n) {
    long sum = mix(n);
    // Each level adds its tax.
    sum += tax(sum);
    if (n > 1) sum ^= price(n - 1) * n;
    return sum;
}
int main(int count, char** words) {
    long first = price(count);
    return mix(first);
}
"""
PRICE = "main:first = price > price"
STACKS = {
    f"{PRICE}:x * 31": 4,
    f"{PRICE}:+= tax > tax:x / 7": 3,
    f"{PRICE}:n - 1 > price:n - 1 > price:x * 31": 2,
    "main:x * 31": 1,
}


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("shop"), SHOP).record(STACKS)


def view_of(recording, name):
    (view,) = offperf.open(recording).annotate_source(name)
    return view


def test_a_line_is_credited_with_what_is_inlined_and_called_at_it(recording):
    view = view_of(recording, "price")

    assert [line.text for line in view.lines] == SHOP.splitlines()[6:13]
    costs = {line.line: (*line.own.samples, *line.calls.samples) for line in view.lines}
    assert {line: cost for line, cost in costs.items() if any(cost)} == {8: (6, 0), 10: (0, 3), 11: (0, 2)}
    assert (view.own.samples, view.total.samples) == ((6,), (9,))
    assert [(share.function.name, share.inlined) for share in view.lines[1].callees] == [("mix", True)]


def test_an_inlined_function_has_its_lines_and_its_hosts(recording):
    view = view_of(recording, "mix")

    assert [(line.line, *line.own.samples) for line in view.lines] == [(1, 0), (2, 7), (3, 0)]
    assert [(host.function.name, *host.cost.samples) for host in view.hosts] == [("price", 6), ("main", 1)]


def test_the_text_has_each_line_with_its_shares_and_callees(recording):
    lines = run_offperf("annotate", "-i", recording, "--source-only", "price").lines

    assert lines[:3] == [
        "price in app at app.c",
        "60.00% of cpu-clock (6 samples), 90.00% with what it calls",
        "Called from main 100.00%",
    ]
    assert lines[lines.index("33.33% 10 sum += tax(sum);") + 1] == "^ tax 33.33%"
    assert "66.67% 8 long sum = mix(n);" in lines


def test_without_a_name_the_costliest_functions_come_first(recording):
    views = offperf.open(recording).annotate_source(percent_limit=20)

    assert [view.function.name for view in views] == ["mix", "price", "tax"]


def test_perfs_settings_for_instructions_do_not_stand_in_the_way(recording, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[annotate]\nhide_src_code = true\ndisassembler_style = intel\n")
    monkeypatch.setenv("PERF_CONFIG", str(tmp_path / "config"))

    assert "return x / 7;" in run_offperf("annotate", "-i", recording, "--my-code", "tax").stdout


def test_what_cannot_be_shown_is_refused_with_a_remedy(recording):
    command = ("annotate", "-i", recording, "--source-only")

    assert "Similar functions:" in run_offperf(*command, "pric", status=1).stderr
    assert "together with --asm-raw" in run_offperf(*command, "--asm-raw", status=2).stderr
    assert "Add --diff" in run_offperf(*command, "--base-symfs", ".", status=2).stderr
