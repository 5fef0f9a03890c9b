"""The rows of each table."""

from typing import NamedTuple

from benchmarks import workloads
from benchmarks.workspace import Workload

HOTTEST = "HOTTEST"
"""In a job: the name of the recording's hottest function."""


class Row(NamedTuple):
    """`job` is also perf's, unless there is a `perf_job`. `baseline` is the first recording of a diff."""

    name: str
    job: str
    workload: Workload
    baseline: Workload | None = None
    perf_job: str | None = None


SUITES = {
    "main": [
        Row("small-report", "report --stdio", workloads.SMALL),
        Row("flat-report", "report --stdio", workloads.FLAT),
        Row("flat-script", "script", workloads.FLAT),
        Row("flat-srcline", "report --stdio -s srcline", workloads.FLAT),
        Row("flat-annotate", f"annotate --stdio -s {HOTTEST}", workloads.FLAT),
        Row("flat-diff", "diff", workloads.FLAT, baseline=workloads.FLAT_HALF),
        Row("flat-x10-report", "report --stdio", workloads.FLAT_X10),
        Row("flat-x10-script", "script", workloads.FLAT_X10),
        Row("flat-changes", "diff -c change", workloads.FLAT, baseline=workloads.FLAT_HALF, perf_job="diff"),
        Row("stacks-report", "report --stdio", workloads.STACKS),
        Row("stacks-script", "script", workloads.STACKS),
        Row("dwarf-report", "report --stdio --inline", workloads.DWARF),
        Row("dwarf-my-code", "report --stdio --my-code", workloads.DWARF, perf_job="report --stdio --inline"),
        Row("dwarf-script", "script --inline", workloads.DWARF),
        Row("tracepoints-script", "script", workloads.TRACEPOINTS),
        Row("tracepoints-trace", "trace -s", workloads.TRACEPOINTS),
        Row("switches-latency", "sched latency", workloads.SWITCHES),
        Row("switches-off-cpu", "report --stdio --event off-cpu", workloads.SWITCHES, perf_job="sched latency"),
        Row("pt-report", "report --stdio --itrace=i1000i", workloads.PT_STEADY),
        Row("pt-call-trace", "script --call-trace", workloads.PT_STEADY),
    ],
    "growth": [
        Row("stacks-x10-report", "report --stdio", workloads.STACKS_X10),
        Row("stacks-x10-script", "script", workloads.STACKS_X10),
        Row("dwarf-x10-report", "report --stdio --inline", workloads.DWARF_X10),
        Row("dwarf-x10-script", "script --inline", workloads.DWARF_X10),
        Row("tracepoints-x10-script", "script", workloads.TRACEPOINTS_X10),
        Row("tracepoints-x10-trace", "trace -s", workloads.TRACEPOINTS_X10),
        Row("compressed-report", "report --stdio --no-inline", workloads.COMPRESSED),
        Row("compressed-x10-report", "report --stdio --no-inline", workloads.COMPRESSED_X10),
        Row("piped-report", "report --stdio --no-inline", workloads.PIPED),
        Row("piped-x10-report", "report --stdio --no-inline", workloads.PIPED_X10),
    ],
    "shapes": [
        Row("processes-report", "report --stdio", workloads.PROCESSES),
        Row("spe-report", "report --stdio --itrace=fmtaMi1i", workloads.SPE),
        Row("spe-script", "script --itrace=M", workloads.SPE),
        Row("spe-c2c", "c2c report --stdio", workloads.SPE),
        Row("many-maps-report", "report --stdio", workloads.MANY_MAPS),
        Row("deep-stacks-report", "report --stdio --max-stack 1024", workloads.DEEP_STACKS),
        Row("large-library-report", "report --stdio --inline", workloads.LARGE_LIBRARY),
    ],
    "traces": [
        Row("pt-spans", "spans", workloads.PT_STEADY, perf_job="script --call-ret-trace"),
        Row("pt-varied-report", "report --stdio --itrace=i1000i", workloads.PT_VARIED),
        Row("pt-varied-call-trace", "script --call-trace", workloads.PT_VARIED),
    ],
}
