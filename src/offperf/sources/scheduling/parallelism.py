"""How many threads were running at each sample."""

from collections.abc import Iterable, Iterator

import numpy as np

from offperf.model.batch import SampleBatch
from offperf.model.errors import UsageError
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.scheduling.evidence import Role, evidence_of, lacking
from offperf.sources.scheduling.machine import Machine


def with_parallelism(profile: ResolvedProfile, batches: Iterable[SampleBatch]) -> Iterator[SampleBatch]:
    """Takes a whole pass, and adds the extra column `parallelism`."""
    if profile is not profile.recorded:
        cause = "latency and parallelism describe recorded samples, and these are derived"
        raise UsageError(cause, remedy="Leave out --event, or name an event that was recorded.")
    if not (evidence := evidence_of(profile)).has_switches:
        remedy = "Record with 'perf record -g --switch-events -- COMMAND'."
        raise lacking(profile, "latency and parallelism come from context switches", remedy)
    if evidence.has_switch_records:
        # perf counts by those records alone, and a tracepoint tells of each switch some microseconds sooner.
        evidence.roles[evidence.events(Role.SWITCH), 0] = Role.SEEN
    machine, most = Machine(profile, evidence, parallelism=True), profile.recording.features.cpus_online or None
    for batch in batches:
        # A sample can hit a thread that is on its way in or out, and lost switches can leave too many running.
        yield batch.with_extra(parallelism=np.clip(machine.parallelism(batch), 1, most))
    machine.finish()
