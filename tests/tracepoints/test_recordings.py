import pytest

import offperf
from offperf.perfdata.features import Feature
from support.command import run_offperf
from support.paths import SYMBOL_FLAGS, recording
from support.tracepoints import payload, tracepoint_recording

FIELDS = {"int n": "i", "__data_loc u8[] key": "I"}


def demo(print_fmt):
    return tracepoint_recording(FIELDS, print_fmt, payload(FIELDS, -5, 2 << 16 | 12, tail=b"\xff\0"))


def test_a_real_kernels_events_print_as_in_perf():
    lines = run_offperf("script", "-F", "event,trace", "-i", recording("tracepoints"), *SYMBOL_FLAGS).lines
    firsts = {line.split()[0]: line for line in reversed(lines)}
    assert sorted(firsts.values()) == [
        "kmem:kmalloc: call_site=perf_event_mmap+0x15a ptr=0xffff8cc841da2000 bytes_req=4096 bytes_alloc=4096"
        " gfp_flags=GFP_KERNEL node=-1 accounted=false",
        "raw_syscalls:sys_enter: NR 12 (0, 7ffcaf2eca4c, 0, 37f, 0, 0)",
        "raw_syscalls:sys_exit: NR 59 = 0",
        "sched:sched_switch: prev_comm=sysload prev_pid=201 prev_prio=120 prev_state=S ==> "
        "next_comm=swapper/1 next_pid=0 next_prio=120",
        "sched:sched_wakeup: comm=sysload pid=202 prio=120 target_cpu=001",
    ]


def test_python_gets_the_fields_of_each_sample_of_an_event():
    profile = offperf.open(recording("tracepoints"))
    switches = profile.trace_fields("sched:sched_switch")
    is_switch = profile.samples.event == "sched:sched_switch"

    assert switches["prev_pid"].tolist() == profile.samples.tid[is_switch].tolist() != []
    assert switches["prev_comm"].tolist() == profile.samples.comm[is_switch].tolist()
    assert profile.trace_fields("raw_syscalls:sys_enter")["args"].shape[1] == 6


def test_python_gets_a_dynamic_array_as_bytes(tmp_path):
    assert offperf.open(demo('""').write(tmp_path)).trace_fields("demo:event")["key"].tolist() == [b"\xff\0"]


@pytest.mark.parametrize(
    ("name", "message"), [("tracepoints", "Did you mean 'sched:sched_switch'"), ("flat", "no trace")]
)
def test_python_is_told_of_an_unknown_event(name, message):
    with pytest.raises(offperf.OffperfError, match=message):
        offperf.open(recording(name)).trace_fields("sched:switch")


def test_an_event_without_a_stored_name_is_named_from_its_format(tmp_path):
    builder = demo('"n is %d", REC->n')
    del builder.features[Feature.EVENT_DESC]
    assert run_offperf("script", "-F", "event,trace", "-i", builder.write(tmp_path)).lines == ["demo:event: n is -5"]


def test_a_format_that_cannot_be_evaluated_is_explained(tmp_path):
    result = run_offperf("script", "-F", "trace", "-i", demo('"%d", ticks(REC->n)').write(tmp_path))
    assert result.lines == ["[FAILED TO PARSE] n=-5 key=ARRAY[ff, 00]"]
    assert "it calls the kernel's ticks()" in result.stderr


def test_damaged_formats_cost_only_the_text(tmp_path):
    builder = demo('"%d", REC->n')
    builder.features[Feature.TRACING_DATA] = builder.features[Feature.TRACING_DATA][:60]
    result = run_offperf("script", "-F", "event,trace", "-i", builder.write(tmp_path))
    assert result.lines == ["demo:event:"]
    assert "formats are cut short" in result.stderr
