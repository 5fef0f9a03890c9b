"""Real recordings of examples/symfs/src/demo/orders.c, held to the times that it measured itself."""

import pytest

import offperf
from support.paths import SYMFS, recording

PRINTED = {
    "waits": {"main": 465.2, "load_catalog": 133.9, "workers": 194.7 + 344.6 + 426.5},
    "switches": {"main": 447.6, "load_catalog": 132.0, "workers": 177.0 + 379.9 + 360.7},
}
EACH_RECORDING = pytest.mark.parametrize("name", PRINTED)


def milliseconds(name, event, key, **query):
    rows = offperf.open(recording(name), symfs=SYMFS).report(key, event=event, **query)
    return {getattr(row, key): row.children_period / 1e6 for row in rows}


@EACH_RECORDING
def test_wall_gives_the_elapsed_times(name):
    assert milliseconds(name, "wall", "comm_nodigit")["worker <N>"] == pytest.approx(PRINTED[name]["workers"], rel=0.05)
    assert milliseconds(name, "wall", "comm")["orders"] == pytest.approx(PRINTED[name]["main"], rel=0.05)


def test_the_critical_path_is_mains_time_and_passes_through_the_auditors_sleep():
    by_state, by_function = (milliseconds("waits", "critical-path", key) for key in ("state", "symbol"))

    assert sum(by_state.values()) == pytest.approx(PRINTED["waits"]["main"], rel=0.05)
    assert by_function["load_catalog"] == pytest.approx(PRINTED["waits"]["load_catalog"], rel=0.05)
    assert milliseconds("waits", "critical-path", "state", comms="auditor")["sleeping"] > 50
