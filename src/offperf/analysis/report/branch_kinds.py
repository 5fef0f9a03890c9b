"""The share of each kind of branch, for recordings made with `-j save_type`."""

from offperf.analysis.report.observations import Observations
from offperf.model.columns import Integers, Mask
from offperf.perfdata.branch_types import BRANCH_TYPES, EXTENDED_BRANCH_TYPES, EXTENDED_TYPE

_CONDITIONAL = 1
_SMALL_PAGE_BITS = 12
_LARGE_PAGE_BITS = 21


def branch_kinds(found: Observations) -> list[tuple[str, float]]:
    """The percentage of these branches that each kind has. Those of no recorded kind are left out."""
    kinds = kinds_of(*map(found.of_branch, ("type", "new_type", "source", "target")))
    total = int(found.rows.count[(found.of_branch("type") > 0) & (found.of_branch("source") != 0)].sum())
    return [(name, 100 * count / total) for name, mask in kinds if (count := int(found.rows.count[mask].sum()))]


def kinds_of(types: Integers, new_types: Integers, source: Integers, target: Integers) -> list[tuple[str, Mask]]:
    """Each kind, and which branches are of it. A branch can be of several."""
    known, distance_bits = (types > 0) & (source != 0), source ^ target
    far = distance_bits >> _LARGE_PAGE_BITS != 0
    kinds = [
        ("COND_FWD", (types == _CONDITIONAL) & (target > source)),
        ("COND_BWD", (types == _CONDITIONAL) & (target <= source)),
        ("CROSS_4K", (distance_bits >> _SMALL_PAGE_BITS != 0) & ~far),
        ("CROSS_2M", far),
        *((name, types == number) for number, name in enumerate(BRANCH_TYPES)),
        *(
            (name, (types == EXTENDED_TYPE) & (new_types == number))
            for number, name in enumerate(EXTENDED_BRANCH_TYPES)
        ),
    ]
    return [(name, mask & known) for name, mask in kinds]
