"""Where the recording machine's CPUs sit."""

import re
from contextlib import suppress

import numpy as np

from offperf.model.columns import I32, NO_ID, U64
from offperf.perfdata.features import Feature, Features
from offperf.perfdata.fields import FieldReader, ShortData

_MOST_NODES = 1 << 16


def cpu_sockets(features: Features) -> list[int]:
    """The socket of each CPU; empty when the recording does not say."""
    with suppress(ShortData):
        section = features.reader(Feature.CPU_TOPOLOGY)
        for _siblings in ("sockets", "threads"):
            section.strings()
        return [section.unpack("ii")[1] for _ in range(features.reader(Feature.NRCPUS).u32())]
    return []


def node_cpus(features: Features) -> dict[int, frozenset[int]]:
    """The CPUs of each NUMA node; empty when the recording does not say."""
    nodes = {}
    with suppress(ShortData):
        section = features.reader(Feature.NUMA_TOPOLOGY)
        for _ in range(section.u32()):
            node = section.unpack("IQQ")[0]
            ranges = re.findall(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", section.string())
            nodes[node] = frozenset(cpu for first, last in ranges for cpu in range(int(first), int(last or first) + 1))
    return nodes


def memory_blocks(section: FieldReader) -> tuple[int, list[tuple[int, int]]]:
    """From the section MEM_TOPOLOGY: the size of a block, and each node with a bit for each block that it has."""
    _version, block_size, count = section.words(3)
    nodes = []
    for _ in range(count):
        node, _size, bit_count = section.words(3)
        words = section.words((bit_count + 63) // 64)
        nodes.append((node, int.from_bytes(b"".join(word.to_bytes(8, "little") for word in words), "little")))
    return block_size, nodes


class MemoryNodes:
    """Which NUMA node a physical address belongs to."""

    def __init__(self, features: Features) -> None:
        block_size, nodes = 0, list[tuple[int, int]]()
        with suppress(ShortData):
            block_size, nodes = memory_blocks(features.reader(Feature.MEM_TOPOLOGY))
        self._block_size = np.uint64(block_size or 1)
        # The last entry is for the addresses beyond all blocks.
        self._node_of_block = np.full(max((bits.bit_length() for _, bits in nodes), default=0) + 1, NO_ID, np.int32)
        for node, bits in nodes:
            raw = np.frombuffer(bits.to_bytes((bits.bit_length() + 7) // 8, "little"), np.uint8)
            self._node_of_block[np.flatnonzero(np.unpackbits(raw, bitorder="little"))] = min(node, _MOST_NODES)

    def of(self, addresses: U64) -> I32:
        """-1 where it is not known, and for the address 0, which stands for none."""
        blocks = np.minimum(addresses // self._block_size, np.uint64(len(self._node_of_block) - 1))
        return np.where(addresses == 0, np.int32(NO_ID), self._node_of_block[blocks])
