import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from offperf.model import batch as batches
from offperf.model.batch import SampleBatch
from offperf.perfdata.attr import SampleField
from offperf.perfdata.records import RecordType
from offperf.resolve.files.options import SymbolOptions
from offperf.sources.load import load_profile
from offperf.sources.traces.interleave import among_records
from support.builder import RecordingBuilder

TIMES = st.lists(st.integers(1, 30), max_size=20).map(sorted)


@given(recorded=TIMES, renames=TIMES, decoded=TIMES, batch_size=st.integers(1, 8))
def test_all_three_come_in_time_order(tmp_path_factory, recorded, renames, decoded, batch_size):
    rec = RecordingBuilder(fields=SampleField.ADDR)
    rec.end_round()
    for time_ns in renames:
        rec.comm("name", time_ns)
    for time_ns in recorded:
        rec.sample(0x1000, time_ns, addr=1000 + time_ns)
    profile = load_profile(str(rec.write(tmp_path_factory.mktemp("mixed"))), SymbolOptions())
    times = np.array(decoded, np.uint64)
    made = SampleBatch.of(len(times), time_ns=times, extra={"addr": 2000 + times})
    parts = [made.take(slice(at, at + 3)) for at in range(0, made.size, 3)]

    found, usual_size, batches.BATCH_SAMPLES = [], batches.BATCH_SAMPLES, batch_size
    try:
        for batch in among_records(profile, parts, False):
            side = batch.side.take(batch.side.rows_of(RecordType.COMM))
            found += zip(side.position - 0.5, side.time_ns, strict=True)
            found += zip(batch.number, profile.fields(batch).addr, strict=True)
    finally:
        batches.BATCH_SAMPLES = usual_size

    expected = [*renames, *(1000 + time for time in recorded), *(2000 + time for time in decoded)]
    assert [value for _, value in sorted(found)] == sorted(expected, key=lambda value: (value % 1000, value))
