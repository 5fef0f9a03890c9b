import pytest

from offperf.model.errors import UsageError
from offperf.sources.traces.itrace import Itrace, parse_itrace


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("i", {"instructions": True, "period": 100_000, "period_unit": "ns"}),
        ("i0", {"instructions": True, "period": 0, "period_unit": "ns"}),
        ("i13i", {"instructions": True, "period": 13}),
        ("y2ms", {"cycles": True, "period": 2_000_000, "period_unit": "ns"}),
        ("i 5, t t", {"instructions": True, "period": 5, "period_unit": "ticks", "tlb": True}),
        ("i0nss1000", {"instructions": True, "period_unit": "ns", "skip": 1000}),
        ("i9igl8", {"instructions": True, "period": 9, "stack_depth": 16, "last_branches": 8}),
        ("G4L", {"recorded_stack_depth": 4, "recorded_last_branches": 64}),
        ("cr", {"branches": True, "calls": True, "returns": True}),
        ("e-o-lb", {"errors": True, "error_flags": {"-o", "-l"}, "branches": True}),
        ("qqMZ", {"quick": 2, "memory": True, "timeless": True}),
    ],
)
def test_letters_mean_what_they_do_in_perf(text, meaning):
    assert parse_itrace(text) == Itrace(text, **meaning)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("k", "'k' is none of the letters"),
        ("i100g", "needs one of the units"),
        ("g2000", "from 1 to 1024"),
        ("s", "number of samples"),
        ("e+z", "flags of e"),
        ("e-", "flags of e"),
        ("i99999999999999999999i", "too large"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_itrace(text)
