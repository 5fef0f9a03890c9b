"""How far a row's period may move by chance. docs/diff.md derives the method."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from offperf.model.columns import F64, Integers, Mask

FALSE_ALARM_RATE = 0.05
"""The chance that a comparison of unchanged programs flags any row at all, and the same for its total.

A gate fails on growth alone, which is half of each, so it has this chance of failing on either.
"""

_MAX_DEGREES_OF_FREEDOM = 200
"""More runs than this are treated as this many, which widens an interval by at most a few percent."""
_SMALLEST_TAIL = 1e-13
"""Below this, rounding swamps a tail that is computed as 1 minus its complement."""


class RunPeriods(NamedTuple):
    """Each is indexed by run and row."""

    period: F64
    squares: F64
    """The sum of the squares of the samples' periods."""


class Change(NamedTuple):
    """The change in each row's mean period. All the intervals of a comparison hold at once."""

    amount: F64
    margin: F64
    """Half the width of the interval."""
    covers_runs: bool
    """Whether it allows for the spread between runs, as well as for sampling."""
    moved: F64
    """The part of `amount` that only came from other rows, or went to them."""

    @property
    def significant(self) -> Mask:
        return np.abs(self.amount) > self.margin

    def take(self, rows: Integers) -> "Change":
        return Change(self.amount[rows], self.margin[rows], self.covers_runs, self.moved[rows])


def estimate_change(base: RunPeriods, new: RunPeriods, false_alarm_rate: float) -> Change:
    return _change(base, new, false_alarm_rate * _shares_of_risk(base, new))


def estimate_total(base: RunPeriods, new: RunPeriods, false_alarm_rate: float) -> Change:
    """The change of the total, which is given as one row.

    Chance decides which row a sample falls on, but hardly how many samples there are. So where there are several runs,
    their spread is all the noise, and only the rounding to whole samples is allowed for beside it.
    """
    rates = np.array([false_alarm_rate])
    change = _change(base, new, rates)
    if not change.covers_runs:
        return change
    sample = np.maximum(*(_step(side) * len(side.period) for side in (base, new)))
    return change._replace(margin=np.maximum(_spread_margin(base.period, new.period, rates), 2 * sample))


def estimate_sums(base: RunPeriods, new: RunPeriods, false_alarm_rate: float, groups: Sequence[list[int]]) -> Change:
    """The change of each group of rows as a whole, at the risk that its rows had between them."""

    def summed(values: F64) -> F64:
        return np.stack([values[..., rows].sum(axis=-1) for rows in groups], axis=-1)

    rates = false_alarm_rate * summed(_shares_of_risk(base, new))
    return _change(RunPeriods(*map(summed, base)), RunPeriods(*map(summed, new)), rates)


def _change(base: RunPeriods, new: RunPeriods, rates: F64) -> Change:
    margin = _sampling_margin(base, new, rates)
    covers_runs = len(base.period) + len(new.period) > 2
    if covers_runs:
        margin = np.maximum(margin, _spread_margin(base.period, new.period, rates))
    return Change(new.period.mean(axis=0) - base.period.mean(axis=0), margin, covers_runs, np.zeros(len(rates)))


def _shares_of_risk(base: RunPeriods, new: RunPeriods) -> F64:
    """Weights for a Bonferroni correction: half is shared equally, and half goes to the rows by their size.

    The size of both sides together says nothing about which is larger, so it may steer the test.
    """
    pooled = np.concatenate([base.period, new.period]).sum(axis=0)
    equal = np.full(len(pooled), 1 / max(len(pooled), 1))
    return (equal + pooled / float(pooled.sum())) / 2 if pooled.any() else equal


def _sampling_margin(base: RunPeriods, new: RunPeriods, rates: F64) -> F64:
    steps = np.array([_step(base), _step(new)])
    # A side without samples was presumably sampled like the other.
    steps = np.where(steps > 0, steps, np.maximum(steps.max(axis=0), 1))
    means = np.array([base.period.mean(axis=0), new.period.mean(axis=0)])
    observed = (means * steps).sum(axis=0)
    # A coarsely sampled side may have seen nothing by chance, and would then claim to have no variance.
    if_unchanged = (means / steps).sum(axis=0) / (1 / steps).sum(axis=0) * steps.sum(axis=0)
    # Counts move in whole samples, which a normal curve does not allow for.
    return np.asarray(critical_values(rates) * np.sqrt(np.maximum(observed, if_unchanged)) + steps.max(axis=0))


def _step(runs: RunPeriods) -> F64:
    """What one more sample would add to each row's mean: the variance of that mean, divided by the mean."""
    period, squares = runs.period.sum(axis=0), runs.squares.sum(axis=0)
    typical = np.full(len(period), squares.sum() / max(period.sum(), 1))
    return np.asarray(np.divide(squares, period, out=typical, where=period > 0) / len(runs.period))


def _spread_margin(base: F64, new: F64, rates: F64) -> F64:
    """Student's interval, with Welch's standard error where that is the larger."""
    freedom = len(base) + len(new) - 2
    deviations = [side.var(axis=0) * len(side) for side in (base, new)]
    pooled = (deviations[0] + deviations[1]) / freedom
    variances = [
        deviation / (len(side) - 1) if len(side) > 1 else pooled
        for side, deviation in zip((base, new), deviations, strict=True)
    ]
    separate = variances[0] / len(base) + variances[1] / len(new)
    error: F64 = np.sqrt(np.maximum(separate, pooled * (1 / len(base) + 1 / len(new))))
    return critical_values(rates, freedom) * error


def critical_values(rates: F64, freedom: int | None = None) -> F64:
    """What the size of Student's t, or else of a standard normal value, exceeds with each of these chances."""
    return np.asarray(np.exp(np.interp(-np.log(rates), *_tail_table(freedom))))


@cache
def _tail_table(freedom: int | None) -> tuple[F64, F64]:
    """The logarithms of the inverse chances and of the values, between which the curve is nearly straight."""
    if freedom is None:
        values = np.geomspace(0.01, 9, 1000)
        tails = np.array([math.erfc(value / math.sqrt(2)) for value in values.tolist()])
    else:
        values = np.geomspace(0.01, 1e13, 8000)
        tails = _student_tails(values, min(freedom, _MAX_DEGREES_OF_FREEDOM))
    exact = tails > _SMALLEST_TAIL
    return -np.log(tails[exact]), np.log(values[exact])


def _student_tails(values: F64, freedom: int) -> F64:
    """With whole degrees of freedom, the distribution is a finite series in the cosine of an angle."""
    angle = np.arctan(values / math.sqrt(freedom))
    odd, cosine = freedom % 2, np.cos(angle)
    term, series = np.sin(angle) * cosine**odd, np.zeros(len(values))
    for power in range(odd, freedom - 1, 2):
        series += term
        term = term * cosine**2 * (power + 1) / (power + 2)
    return np.asarray(1 - (2 / math.pi * (angle + series) if odd else series))
