"""A function's own lines, each with what is inlined and called there."""

import pytest

import offperf
from offperf.analysis.annotate.options import AnnotateOptions
from offperf.analysis.annotate.source_view import FunctionKey, SourceViews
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
    return SourceViews(offperf.open(recording)._resolved, AnnotateOptions()).view(FunctionKey("app", name), (0,))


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
