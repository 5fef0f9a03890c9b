"""What the recorder noted about an SPE trace: its event, and the model of each CPU."""

from typing import NamedTuple

from offperf.perfdata.aux_trace import AuxTrace
from offperf.perfdata.features import Feature
from offperf.perfdata.recording import Event, Recording

_FIRST_LAYOUT_WORDS = 2
_CPU_MAGIC = 0x1010101010101010
_CPU_HEAD_WORDS = 3
UNKNOWN_MODEL = 0


class Setup(NamedTuple):
    event: Event
    models: dict[int, int]
    """By CPU: its MIDR register, less the variant and the revision."""
    usual_model: int
    """For the buffer of a thread, which may have run on any CPU."""
    is_first_layout: bool
    """That of perf up to 6.12, which names only the PMU."""

    def model_of(self, cpu: int) -> int:
        return self.models.get(cpu, self.usual_model)


def read_setup(recording: Recording, trace: AuxTrace) -> Setup:
    """The later layout has a version, the size of its header, the PMU and a count of CPUs, and then those."""
    words = trace.info_words
    is_first_layout = len(words) <= _FIRST_LAYOUT_WORDS
    models = {} if is_first_layout else _models(words[words[1] :])
    kinds = set(models.values()) or {_model_in_header(recording)}
    pmu = words[:1] if is_first_layout else words[2:3]
    event = next((event for event in recording.events if event.attr.type in pmu), recording.events[0])
    return Setup(event, models, kinds.pop() if len(kinds) == 1 else UNKNOWN_MODEL, is_first_layout)


def _models(words: tuple[int, ...]) -> dict[int, int]:
    """Each CPU has a mark, its number and a count of the words that follow, of which the MIDR is the first."""
    models, at = {}, 0
    while at + _CPU_HEAD_WORDS < len(words) and words[at] == _CPU_MAGIC:
        _, cpu, count, midr = words[at : at + _CPU_HEAD_WORDS + 1]
        models[cpu] = _model(midr) if count else UNKNOWN_MODEL
        at += _CPU_HEAD_WORDS + count
    return models


def _model_in_header(recording: Recording) -> int:
    try:
        return _model(int(recording.features.string(Feature.CPUID), 16))
    except ValueError:
        return UNKNOWN_MODEL


def _model(midr: int) -> int:
    return midr & 0xFF00FFF0
