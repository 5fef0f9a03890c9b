import pytest

from offperf.perfdata.memory_source import MemorySource


@pytest.mark.parametrize(
    ("data_src", "text"),
    [
        (0x1E05080021, "|OP N/A|LVL N/A|SNP N/A|TLB N/A|LCK N/A|BLK  N/A"),
        (0x10268100142, "|OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A"),
        (0x5080184, "|OP STORE|LVL L1 miss|SNP N/A|TLB N/A|LCK N/A|BLK  N/A"),
        (
            0x167A92800042,
            "|OP LOAD|LVL Remote node, same socket RAM hit|SNP HitM or Fwd|TLB Walker miss|LCK Yes|BLK  Data Addr",
        ),
        (0xC40, "|OP No|LVL L2 or L3 hit|SNP N/A|TLB N/A|LCK No|BLK  N/A"),
    ],
)
def test_each_part_of_data_src_is_named(data_src, text):
    assert str(MemorySource.decode(data_src)) == text
