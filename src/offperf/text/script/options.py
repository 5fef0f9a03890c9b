"""What `script` prints and how."""

from enum import Enum
from typing import NamedTuple

from offperf.perfdata.records import RecordType
from offperf.text.script.fields import FieldChoice


class Clock(Enum):
    RECORDED = "recorded"
    SINCE_FIRST_LINE = "reltime"
    SINCE_LAST_LINE = "deltatime"


class ScriptOptions(NamedTuple):
    fields: FieldChoice
    records: tuple[RecordType, ...] = ()
    """The side-band records to print among the samples."""
    call_chains: bool = True
    stop_at: tuple[str, ...] = ()
    """A call chain ends at the first of these functions."""
    clock: Clock = Clock.RECORDED
    nanoseconds: bool = False
    latency_layout: bool = False
    full_source_path: bool = False
    show_kernel_path: bool = False
    json: bool = False
    max_blocks: int = 0
    """How many blocks before a sample `brstackinsn` shows. 0 means all."""
    dso_width: int = 0
    """Of the binary's name in front of the callindent field."""
    within: tuple[str, ...] = ()
    """Of a decoded trace, only what happens in calls of these functions is printed."""
