"""The share of each kind of branch, for recordings made with `-j save_type`."""

from offperf.analysis.report.observations import Observations
from offperf.perfdata.branch_types import BRANCH_TYPES, EXTENDED_BRANCH_TYPES, EXTENDED_TYPE

_CONDITIONAL = 1
_SMALL_PAGE_BITS = 12
_LARGE_PAGE_BITS = 21


def branch_kinds(found: Observations) -> list[tuple[str, float]]:
    """The percentage of these branches that each kind has. Those of no recorded kind are left out."""
    types, source, target = map(found.of_branch, ("type", "source", "target"))
    known = (types > 0) & (source != 0)
    total = int(found.rows.count[known].sum())
    if not total:
        return []
    distance_bits = source ^ target
    far = distance_bits >> _LARGE_PAGE_BITS != 0
    new_types = found.of_branch("new_type")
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
    return [(name, 100 * count / total) for name, mask in kinds if (count := int(found.rows.count[mask & known].sum()))]
