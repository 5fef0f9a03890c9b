import pytest

from offperf.analysis.annotate.names import bare_name, matching_names
from offperf.analysis.function_names import whole_function

NAMES = [
    "fib(int)",
    "fib(int) [clone .cold]",
    "fibonacci",
    "sort",
    "sort.part.0",
    "parse.isra.0",
    "ns::Table<int, std::less<int> >::find(int const&) const",
    "void ns::apply<long>(long*, void (*)(long))",
    "ns::Key::operator<(ns::Key const&) const",
    "ns::Key::operator()(int)",
    "(anonymous namespace)::blur[abi:cxx11](int)",
    "memcpy@@GLIBC_2.14",
    "memcpy@plt",
    "wordfreq::count::tally",
    "<wordfreq::Words as core::iter::Iterator>::next",
    "main.(*Server).handle",
    "bpf_prog_5065543b14005f64_count_up",
    "JS:*render app.js:12:3",
    "JS:~render app.js:12:3",
    "Lcom/demo/Cart;::total(int, long)",
    "py::Shop.price:/srv/shop.py",
    "int32 [shop] Shop.Till::Ring(int32)[OptimizedTier1]",
]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("fib", [0, 1]),
        ("fib(int)", [0]),
        ("_Z3fibi", [0]),
        ("sort", [3]),
        ("parse", [5]),
        ("find", [6]),
        ("Table::find", [6]),
        ("ns::Table<int,std::less<int>>::find(int const&)", [6]),
        ("apply", [7]),
        ("apply<long>", [7]),
        ("Key::operator<", [8]),
        ("operator()", [9]),
        ("blur", [10]),
        ("memcpy", [11]),
        ("count::tally", [13]),
        ("next", [14]),
        ("handle", [15]),
        ("count_up", [16]),
        ("render", [17, 18]),
        ("Cart.total", [19]),
        ("price", [20]),
        ("Ring", [21]),
        ("fi", []),
        ("able::find", []),
    ],
)
def test_a_name_may_leave_out_what_is_not_needed(typed, expected):
    assert matching_names(typed, NAMES) == {NAMES[index] for index in expected}


def test_the_tiers_of_a_jit_are_one_function():
    assert whole_function(NAMES[17]) == whole_function(NAMES[18])


def test_bare_names_keep_only_scopes():
    assert [bare_name(name) for name in NAMES[6:10]] == [
        "ns::Table::find",
        "ns::apply",
        "ns::Key::operator<",
        "ns::Key::operator()",
    ]
