"""From bytes to records."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offperf.perfdata.aux_trace import Piece
from offperf.sources.traces.spe.records import Losses, Part, records_in
from support.spe import LOAD, Op, encode, indexed, packet

ADDRESSES = st.integers(0, 2**55 - 1) | st.integers(2**64 - 2**55, 2**64 - 1)
OPERATIONS = st.builds(
    Op,
    pc=ADDRESSES,
    time=st.none() | st.integers(0, 2**64 - 1),
    kind=st.tuples(st.integers(0, 2), st.integers(0, 255)),
    events=st.integers(0, 2**64 - 1) | st.integers(0, 2**16),
    latency=st.integers(0, 2**16 - 1),
    tid=st.none() | st.integers(0, 2**31 - 1),
    address=st.none() | ADDRESSES,
    physical=st.none() | st.integers(0, 2**56 - 1),
    target=st.none() | ADDRESSES,
    source=st.none() | st.integers(0, 2**16 - 1),
)
STEADY = [Op(0x1000 + 4 * n, 100 + n, LOAD, tid=7, address=0x8000 + n, source=0) for n in range(8)]


def decode(*pieces):
    """Each piece is its offset and its bytes."""
    losses = Losses()
    blocks = records_in([Piece(np.frombuffer(data, np.uint8), offset, 0, -1) for offset, data in pieces], losses)
    return [as_operation(record) for block in blocks for record in block], losses


def as_operation(record):
    def part(name, bits):
        return int(record[name]) if int(record["parts"]) & bits else None

    kind = int(record["operation_class"]), int(record["subclass"])
    always = int(record["pc"]), part("timestamp", Part.TIMESTAMP), kind, int(record["events"]), int(record["latency"])
    addresses = part("address", 4), part("physical", 8), part("target", 2)
    return Op(*always, part("context", Part.CONTEXT), *addresses, part("source", Part.SOURCE))


@given(st.lists(OPERATIONS, max_size=8), st.randoms(use_true_random=False))
def test_whatever_is_encoded_is_decoded(operations, random):
    """With packets in any order, either kind of header, padding anywhere, and pieces that end anywhere."""
    data = b""
    for operation in operations:
        packets = operation.packets(extended=random.random() < 0.3)
        random.shuffle(packets)
        data += b"".join(own + bytes(random.choice((0, 0, 1, 19))) for own in [*packets, operation.end()])
    cuts = [0, *sorted(random.randint(0, len(data)) for _ in range(3)), len(data)]

    assert decode(*((cuts[at], data[cuts[at] : cuts[at + 1]]) for at in range(4))) == (operations, Losses())


@pytest.mark.parametrize(
    "other",
    [
        indexed(0xB0, 4, 0x5000),
        indexed(0xB0, 8, 0x5000),
        indexed(0x98, 16, 99),
        indexed(0x98, 6, 99),
        packet(0x7F, 2**64 - 1),
        b"\x2c" + packet(0xB0, 0x5000),
    ],
    ids=["previous branch", "extended address", "extended counter", "maker's counter", "new", "new and extended"],
)
def test_packets_that_give_no_field_change_nothing(other):
    assert decode((0, b"".join([*STEADY[0].packets(), other, STEADY[0].end()]))) == (STEADY[:1], Losses())


def test_an_alignment_packet_skips_to_a_boundary_of_the_buffer():
    first = STEADY[0].encoded() + b"\x25\x00"

    assert decode((8, first.ljust(56, b"\xff") + STEADY[1].encoded())) == (STEADY[:2], Losses())


def test_a_pointers_tag_is_not_part_of_the_address():
    tagged = [Op(0x1000, kind=LOAD, address=address) for address in (0x0B00FFFF12345678, 0xF3FF800012345678)]

    assert [one.address for one in decode((0, encode(tagged)))[0]] == [0xFFFF12345678, 0xFFFF800012345678]


@pytest.mark.parametrize("order", [1, -1])
def test_the_hosts_context_outranks_the_guests(order):
    contexts = [packet(0x64, 5), packet(0x65, 7)][::order]

    assert decode((0, b"".join([*Op(0x1000).packets(), *contexts, b"\x01"])))[0][0].tid == 7


@pytest.mark.parametrize("start", range(1, len(STEADY[0].encoded())))
def test_a_snapshot_may_begin_within_a_record(start):
    assert decode((start, encode(STEADY)[start:]))[0] == STEADY[1:]


def test_damage_costs_only_its_record():
    found, losses = decode((0, encode(STEADY[:2]) + STEADY[2].encoded().replace(b"\x49", b"\x13") + encode(STEADY[3:])))

    assert found == STEADY[:2] + STEADY[3:]
    assert losses.damaged_bytes > 0


def test_what_two_snapshots_share_counts_once():
    assert decode((0, encode(STEADY[:5])), (len(encode(STEADY[:2])), encode(STEADY[2:]))) == (STEADY, Losses())


def test_a_record_is_not_continued_across_a_gap():
    found, losses = decode((0, encode(STEADY[:2])[:-12]), (4096, encode(STEADY[2:])[:-1]))

    assert (found, losses) == (STEADY[:1] + STEADY[2:-1], Losses(cut_records=2))
