"""The totals with which `c2c report` begins, under perf's names."""

from collections.abc import Iterator

from offperf.analysis.c2c.counts import AccessCounts
from offperf.analysis.c2c.result import Contention
from offperf.model.escaping import one_line

_RULE = "=" * 49
_RANKED_ON = {"tot": "Total HITMs", "lcl": "Local HITMs", "rmt": "Remote HITMs", "peer": "Peer Snoop"}


def summary_text(found: Contention) -> Iterator[str]:
    yield section_title("            Trace Event Information") + _figures(_totals(found.total))
    yield "\n" + section_title("    Global Shared Cache Line Event Information") + _figures(_shared_totals(found))
    details = [("" if at else "Events", one_line(name)) for at, name in enumerate(found.events)]
    details.append(("Cachelines sort on", _RANKED_ON[found.options.ranking or "tot"]))
    details.append(("Cacheline data grouping", ",".join(["offset", *found.options.coalesce])))
    yield (
        "\n"
        + section_title("                 c2c details")
        + "".join(f"  {name:<34}: {text}\n" for name, text in details)
    )


def section_title(text: str) -> str:
    return f"{_RULE}\n{text:<{len(_RULE)}}\n{_RULE}\n"


def _figures(figures: dict[str, int | float]) -> str:
    return "".join(
        f"  {name:<34}: {value:10}\n" if isinstance(value, int) else f"  {name:<34}: {value:10.1f}%\n"
        for name, value in figures.items()
    )


def percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0


def _totals(counts: AccessCounts) -> dict[str, int | float]:
    return {
        "Total records": counts.records,
        "Locked Load/Store Operations": counts.locked,
        "Load Operations": counts.loads,
        "Loads - uncacheable": counts.uncached_loads,
        "Loads - IO": counts.io_loads,
        "Loads - Miss": counts.load_misses,
        "Loads - no mapping": counts.loads_without_address,
        "Load Fill Buffer Hit": counts.fill_buffer_hits,
        "Load L1D hit": counts.l1_hits,
        "Load L2D hit": counts.l2_hits,
        "Load LLC hit": counts.llc_hits + counts.local_hitm,
        "Load Local HITM": counts.local_hitm,
        "Load Remote HITM": counts.remote_hitm,
        "Load Remote HIT": counts.remote_hits,
        "Load Local DRAM": counts.local_dram,
        "Load Remote DRAM": counts.remote_dram,
        "Load MESI State Exclusive": counts.local_dram + counts.remote_dram - counts.shared_dram,
        "Load MESI State Shared": counts.shared_dram,
        "Load LLC Misses": counts.llc_misses,
        "Load access blocked by data": counts.blocked_by_data,
        "Load access blocked by address": counts.blocked_by_address,
        "Load HIT Local Peer": counts.local_peer,
        "Load HIT Remote Peer": counts.remote_peer,
        "LLC Misses to Local DRAM": percent(counts.local_dram, counts.llc_misses),
        "LLC Misses to Remote DRAM": percent(counts.remote_dram, counts.llc_misses),
        "LLC Misses to Remote cache (HIT)": percent(counts.remote_hits, counts.llc_misses),
        "LLC Misses to Remote cache (HITM)": percent(counts.remote_hitm, counts.llc_misses),
        "Store Operations": counts.stores,
        "Store - uncacheable": counts.uncached_stores,
        "Store - no mapping": counts.stores_without_address,
        "Store L1D Hit": counts.store_l1_hits,
        "Store L1D Miss": counts.store_l1_misses,
        "Store No available memory level": counts.stores_without_level,
        "No Page Map Rejects": counts.unmapped,
        "Unable to parse data source": counts.unparsed,
    }


def _shared_totals(found: Contention) -> dict[str, int | float]:
    counts = found.on_shared_lines
    return {
        "Total Shared Cache Lines": found.shared_line_count,
        "Load HITs on shared lines": counts.loads,
        "Fill Buffer Hits on shared lines": counts.fill_buffer_hits,
        "L1D hits on shared lines": counts.l1_hits,
        "L2D hits on shared lines": counts.l2_hits,
        "LLC hits on shared lines": counts.llc_hits + counts.local_hitm,
        "Load hits on peer cache or nodes": counts.peer,
        "Locked Access on shared lines": counts.locked,
        "Blocked Access on shared lines": counts.blocked_by_data + counts.blocked_by_address,
        "Store HITs on shared lines": counts.stores,
        "Store L1D hits on shared lines": counts.store_l1_hits,
        "Store No available memory level": counts.stores_without_level,
        "Total Merged records": counts.hitm + counts.stores,
    }
