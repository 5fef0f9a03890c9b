"""The one table of sort keys, in perf's order: a shortened name means the first that starts with it."""

from offperf.analysis.report.keys import code, sample
from offperf.analysis.report.keys.branch import BRANCH_KEYS
from offperf.analysis.report.keys.memory import MEMORY_KEYS
from offperf.analysis.report.keys.origin import ORIGIN_KEYS
from offperf.analysis.report.keys.scheduling import PARALLELISM, WAIT_KEYS
from offperf.analysis.report.keys.tracepoint import TRACE

COMMON_KEYS = {
    key.name: key
    for key in (
        *(sample.PID, sample.COMM, code.DSO, code.SYMBOL, sample.PARENT, sample.CPU, sample.SOCKET),
        *(code.SRCLINE, code.SRCFILE, *sample.WEIGHT, sample.TRANSACTION, TRACE, code.SYMBOL_SIZE, code.DSO_SIZE),
        *(sample.CGROUP, sample.CGROUP_ID, code.IPC_NULL, sample.TIME, sample.CODE_PAGE_SIZE, *sample.INS_LAT),
        *(
            *sample.P_STAGE_CYC,
            code.ADDR,
            *sample.RETIRE_LAT,
            sample.SIMD,
            code.SYMOFF,
            sample.TGID,
            sample.COMM_NODIGIT,
            code.INLINE,
            code.FUNCTION,
        ),
    )
}
"""Those that need no particular mode."""

SORT_KEYS = COMMON_KEYS | {key.name: key for key in (*BRANCH_KEYS, *MEMORY_KEYS, *ORIGIN_KEYS, PARALLELISM, *WAIT_KEYS)}
