"""The BPF programs that the header describes, and the type information (BTF) that names their functions."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from offperf.perfdata.features import Feature, Features
from offperf.perfdata.fields import FieldReader, c_string

# The parts of the kernel's `bpf_prog_info` that are used. Its pointers are stored as offsets into the data after it.
_INFO_LAYOUT = "4xI56x16s24xIIQQIIQI32xIQ"
_INFO_SIZE = 192
_MAX_NAME_SIZE = 512
# By the kind of a BTF type.
_BYTES_AFTER_TYPE = {1: 4, 3: 12, 14: 4, 17: 4}
_BYTES_PER_MEMBER = {4: 12, 5: 12, 6: 8, 13: 8, 15: 12, 19: 12}


class BpfFunction(NamedTuple):
    name: str
    address: int
    size: int


class BpfProgram(NamedTuple):
    id: int
    functions: list[BpfFunction]


# Both readers raise ShortData on reaching damage.


def read_btfs(features: Features) -> Iterator[tuple[int, bytes]]:
    section = features.reader(Feature.BPF_BTF)
    for _ in range(section.u32() if section.remaining else 0):
        yield section.u32(), section.take(section.u32())


def read_bpf_programs(features: Features) -> Iterator[BpfProgram]:
    type_names = {btf_id: _type_names(btf, features.big_endian) for btf_id, btf in read_btfs(features)}
    section = features.reader(Feature.BPF_PROG_INFO)
    for _ in range(section.u32()):
        info_size, data_size, _arrays = section.unpack("IIQ")
        info = FieldReader(section.take(info_size).ljust(_INFO_SIZE, b"\0"), features.big_endian)
        if program := _program(info, section.take(data_size), type_names, features.big_endian):
            yield program


def _program(
    info: FieldReader, data: bytes, type_names: Mapping[int, list[str]], big_endian: bool
) -> BpfProgram | None:
    program_id, raw_name, count, size_count, addresses_at, sizes_at, *rest = info.unpack(_INFO_LAYOUT)
    btf_id, function_info_size, function_infos_at, function_info_count, tag_count, tags_at = rest
    if not count == size_count == tag_count:
        return None

    def item(offset: int, size: int, index: int) -> FieldReader:
        return FieldReader(data[offset + size * index : offset + size * (index + 1)], big_endian)

    functions = []
    for index in range(count):
        name = c_string(raw_name) if count == 1 else "F"
        if btf_id in type_names and index < function_info_count:
            _instruction, type_id = item(function_infos_at, function_info_size, index).unpack("II")
            name = type_names[btf_id][type_id] if type_id < len(type_names[btf_id]) else name
        symbol = "_".join(filter(None, ["bpf_prog", item(tags_at, 8, index).take(8).hex(), name]))
        functions.append(BpfFunction(symbol, item(addresses_at, 8, index).u64(), item(sizes_at, 4, index).u32()))
    return BpfProgram(program_id, functions)


def _type_names(btf: bytes, big_endian: bool) -> list[str]:
    header_size, types_at, types_size, strings_at = FieldReader(btf, big_endian).unpack("4xIIII")
    types = FieldReader(btf[header_size + types_at :][:types_size], big_endian)
    names = [""]
    while types.remaining:
        name_at, info = types.unpack("II4x")
        kind, members = info >> 24 & 0x1F, info & 0xFFFF
        types.take(_BYTES_AFTER_TYPE.get(kind, 0) + _BYTES_PER_MEMBER.get(kind, 0) * members)
        start = header_size + strings_at + name_at
        names.append(c_string(btf[start : start + _MAX_NAME_SIZE]))
    return names
