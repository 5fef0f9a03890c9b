"""Order, periods and call chains of samples."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import offperf
from offperf.perfdata.attr import BRANCH_CALL_STACK
from offperf.perfdata.attr import SampleField as F
from offperf.perfdata.records import RecordType
from support.builder import BASIC, MARK_DEFERRED, MARK_KERNEL, MARK_USER, EventSpec, RecordingBuilder
from support.command import run_offperf

READ_GROUP_WITH_IDS = 8 | 4
IN_KERNEL = 0xFFFFFFFF81000000


def chains(rec, tmp_path):
    text = run_offperf("script", "-i", rec.write(tmp_path), "-F", "ip").stdout
    return [[int(word, 16) for word in sample.split()] for sample in text.strip().split("\n\n")]


@given(times=st.lists(st.integers(1, 9), max_size=40))
def test_samples_come_in_time_order_and_ties_in_file_order(tmp_path_factory, times):
    rec = RecordingBuilder()
    for ip, time_ns in enumerate(times):
        rec.sample(ip, time_ns)

    samples = offperf.open(rec.write(tmp_path_factory.mktemp("order"))).samples

    assert samples.ip.tolist() == sorted(range(len(times)), key=times.__getitem__)


def test_round_marker_releases_only_up_to_the_round_before(tmp_path):
    rec = RecordingBuilder()
    for times in ([10, 30], [20, 50], [40, 5]):
        for time_ns in times:
            rec.sample(1, time_ns)
        rec.end_round()

    assert offperf.open(rec.write(tmp_path)).samples.time_ns.tolist() == [10, 20, 30, 5, 40, 50]


def test_period_comes_from_the_event_when_samples_lack_it(tmp_path):
    rec = RecordingBuilder(events=[EventSpec(fields=F.IP | F.TID, period=4000)])
    rec.sample(1)

    assert offperf.open(rec.write(tmp_path)).samples.period.tolist() == [4000]


@pytest.mark.parametrize(("flags", "periods"), [((), [10, 3, 5, 5, 1]), (("inherit",), [10, 3, 5, 20, 4])])
def test_leader_sampling_weighs_each_member_by_its_change(tmp_path, flags, periods):
    leader = EventSpec("cycles", BASIC | F.READ, read_format=READ_GROUP_WITH_IDS, flags=("sample_id_all", *flags))
    rec = RecordingBuilder(events=[leader, leader._replace(name="faults", period=0)])
    rec.sample(1, 1, read=[2, 10, 100, 3, 101])
    rec.sample(1, 2, read=[2, 15, 100, 3, 101])
    rec.sample(1, 3, read=[2, 20, 100, 4, 101], tid=8)

    samples = offperf.open(rec.write(tmp_path)).samples

    assert samples.event.tolist() == ["cycles", "faults", "cycles", "cycles", "faults"]
    assert samples.period.tolist() == periods


def test_deferred_user_chain_serves_every_sample_with_its_cookie(tmp_path):
    rec = RecordingBuilder(fields=F.CALLCHAIN)
    for time_ns, cookie in ((1, 55), (2, 55), (3, 66)):
        rec.sample(IN_KERNEL, time_ns, chain=[MARK_KERNEL, IN_KERNEL, MARK_DEFERRED, cookie])
    rec.side(RecordType.CALLCHAIN_DEFERRED, rec.words([66, 1, 0x999]), 4, tid=8)
    rec.side(RecordType.CALLCHAIN_DEFERRED, rec.words([55, 2, 0x10, 0x20]), 5)

    assert chains(rec, tmp_path) == [[IN_KERNEL, 0x10, 0x20], [IN_KERNEL, 0x10, 0x20], [IN_KERNEL]]


def test_branch_call_stack_replaces_the_user_chain(tmp_path):
    rec = RecordingBuilder(
        events=[EventSpec(fields=BASIC | F.CALLCHAIN | F.BRANCH_STACK, branch_type=BRANCH_CALL_STACK)]
    )
    rec.sample(0x31, 1, chain=[MARK_USER, 0x31], branches=[(0x25, 0x30, 0), (0x15, 0x20, 0)])
    rec.sample(0x11, 2, chain=[MARK_USER, 0x11], branches=[])

    assert chains(rec, tmp_path) == [[0x30, 0x25, 0x15], [0x11]]


def test_sample_too_short_for_its_event_is_skipped_and_reported(tmp_path):
    rec = RecordingBuilder(fields=F.CALLCHAIN)
    rec.add(RecordType.SAMPLE, rec.words([100, 1, 7, 1, 1, 2**60]))
    rec.sample(2, 2)

    profile = offperf.open(rec.write(tmp_path))

    assert profile.samples.ip.tolist() == [2]
    assert [found.kind for found in profile.diagnostics] == ["records-malformed"]


@pytest.mark.parametrize("big_endian", [False, True])
def test_every_sample_field_is_found(tmp_path, big_endian):
    everything = sum(F) & ~(F.WEIGHT | F.AUX | F.READ | F.CALLCHAIN)
    rec = RecordingBuilder(
        events=[EventSpec(fields=everything, user_regs=0b11, intr_regs=0b100)], big_endian=big_endian
    )
    rec.side(RecordType.CGROUP, rec.words([9]) + b"/web\0\0\0\0")
    predicted_call_in_5_cycles = (1 << 62 | 5 << 44 | 4 << 40) if big_endian else (2 | 5 << 4 | 4 << 20)
    rec.sample(
        0x10,
        addr=0xAD,
        raw=b"abc",
        branches=[(1, 2, predicted_call_in_5_cycles)],
        regs=[3, 4],
        stack=bytes(16),
        weight=7 << 48 | 6 << 32 | 5,
        intr_regs=[8],
        phys_addr=0xFA,
        cgroup=9,
        data_page_size=4096,
        code_page_size=2 << 20,
    )
    fields = "addr,weight,ins_lat,retire_lat,cgroup,ip,iregs,uregs,brstack,phys_addr,data_page_size,code_page_size"

    assert run_offperf("script", "-i", rec.write(tmp_path), "-F", fields).lines == [
        "ad 5 6 7 /web 10 ABI:2 CX:0x8 ABI:2 AX:0x3 BX:0x4 0x1/0x2/P/-/-/5/CALL/- fa 4K 2M"
    ]
