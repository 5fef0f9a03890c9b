import numpy as np
import pytest

from offperf.analysis.diff.statistics import (
    FALSE_ALARM_RATE,
    RunPeriods,
    critical_values,
    estimate_change,
    estimate_total,
)

COMPARISONS = 400


def simulate(rng, costs, runs, *, period=1000, period_spread=0.0, row_spread=0.0, run_spread=0.0):
    """RunPeriods of a program whose rows cost `costs` on average. Spreads are those of log-normal factors."""
    factors = rng.lognormal(0, row_spread, (runs, len(costs))) * rng.lognormal(0, run_spread, (runs, 1))
    counts = rng.poisson(costs * factors / period)
    cell = np.repeat(np.arange(counts.size), counts.ravel())
    periods = period * rng.lognormal(-(period_spread**2) / 2, period_spread, len(cell))
    return RunPeriods(
        *(np.bincount(cell, amounts, counts.size).reshape(counts.shape) for amounts in (periods, periods**2))
    )


def sampled_change(base, new):
    """As in a real comparison, a row that no run sampled does not exist."""
    seen = base.period.any(axis=0) | new.period.any(axis=0)
    base, new = (RunPeriods(side.period[:, seen], side.squares[:, seen]) for side in (base, new))
    return estimate_change(base, new, FALSE_ALARM_RATE), seen


def long_tail(rows, total=2e6):
    shares = 1 / np.arange(1, rows + 1) ** 1.2
    return total * shares / shares.sum()


UNCHANGED = pytest.mark.parametrize(
    ("rows", "runs", "both", "new_only"),
    [
        pytest.param(200, (1, 1), {}, {}, id="equal periods"),
        pytest.param(3, (1, 1), {}, {}, id="few rows"),
        pytest.param(200, (1, 1), {"period": 50_000}, {}, id="few samples"),
        pytest.param(200, (1, 1), {"period_spread": 1.2}, {}, id="unequal periods"),
        pytest.param(200, (1, 1), {}, {"period": 40_000}, id="unequal rates"),
        pytest.param(60, (2, 2), {"row_spread": 0.2}, {}, id="two noisy runs"),
        pytest.param(60, (3, 3), {"row_spread": 0.2, "run_spread": 0.1}, {}, id="three noisy runs"),
        pytest.param(60, (5, 1), {"row_spread": 0.1, "run_spread": 0.1}, {}, id="five runs against one"),
        pytest.param(60, (2, 6), {"row_spread": 0.2, "period_spread": 0.5}, {}, id="two runs against six"),
    ],
)


@UNCHANGED
def test_unchanged_programs_fail_the_strictest_gate_in_at_most_one_comparison_in_twenty(rows, runs, both, new_only):
    rng, costs = np.random.default_rng(7), long_tail(rows, 5e5)

    def fails():
        sides = simulate(rng, costs, runs[0], **both), simulate(rng, costs, runs[1], **both | new_only)
        totals = (RunPeriods(*(values.sum(axis=1, keepdims=True) for values in side)) for side in sides)
        changes = sampled_change(*sides)[0], estimate_total(*totals, FALSE_ALARM_RATE)
        return any((change.amount > change.margin).any() for change in changes)

    count = sum(fails() for _ in range(1000))
    assert count <= 0.05 * 1000


@UNCHANGED
def test_unchanged_programs_flag_any_row_in_at_most_one_comparison_in_twenty(rows, runs, both, new_only):
    rng, costs = np.random.default_rng(5), long_tail(rows)

    def flags():
        base, new = simulate(rng, costs, runs[0], **both), simulate(rng, costs, runs[1], **both | new_only)
        return sampled_change(base, new)[0].significant.any()

    assert sum(flags() for _ in range(COMPARISONS)) <= 0.05 * COMPARISONS


@pytest.mark.parametrize(("runs", "noise"), [(1, {}), (1, {"period_spread": 0.5}), (4, {"row_spread": 0.05})])
def test_a_doubled_row_is_found_and_its_interval_holds_the_truth(runs, noise):
    rng, before = np.random.default_rng(6), long_tail(60)
    after = before * np.where(np.arange(60) == 1, 2, 1)
    found = held = 0
    for _ in range(200):
        change, _ = sampled_change(simulate(rng, before, runs, **noise), simulate(rng, after, runs, **noise))
        found += change.significant[1]
        held += abs(change.amount[1] - before[1]) <= change.margin[1]

    assert min(found, held) >= 190


def test_more_rows_widen_each_interval():
    def margin(rows):
        runs = RunPeriods(np.full((1, rows), 400.0), np.full((1, rows), 400.0))
        return estimate_change(runs, runs, FALSE_ALARM_RATE).margin[0]

    assert margin(1) == pytest.approx(1.96 * 800**0.5 + 1, rel=1e-3)
    assert margin(100) == pytest.approx(3.481 * 800**0.5 + 1, rel=1e-3)


@pytest.mark.parametrize(
    ("freedom", "at_5_percent", "at_1_per_mille"),
    [
        (1, 12.706, 636.62),
        (2, 4.303, 31.599),
        (3, 3.182, 12.924),
        (9, 2.262, 4.781),
        (30, 2.042, 3.646),
        (None, 1.96, 3.291),
    ],
)
def test_critical_values_are_those_of_printed_tables(freedom, at_5_percent, at_1_per_mille):
    assert critical_values(np.array([0.05, 0.001]), freedom) == pytest.approx([at_5_percent, at_1_per_mille], rel=1e-3)
