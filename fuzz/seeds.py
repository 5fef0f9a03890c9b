"""Small valid inputs for each target to start from."""

import io
import re
import struct
import subprocess
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from intel_pt_seeds import packet_seeds, recording_seeds

from offperf.objfile.dwarf import supplement_link
from offperf.objfile.dwarf_sections import DwarfSections, SectionReader
from offperf.objfile.dwarf_split import split_sections
from offperf.objfile.elf import EM_AARCH64, EM_ARM, EM_PPC64, EM_S390, EM_X86_64, SHF_EXECINSTR, ElfFile
from offperf.perfdata.attr import ATTR_LAYOUT, KNOWN_ATTR_SIZE
from offperf.perfdata.features import Feature
from offperf.perfdata.reader import read_header
from offperf.perfdata.recording import Event
from offperf.perfdata.records import RecordType

ROOT = Path(__file__).resolve().parent.parent
MARKER = b"|PART|"
"""As in targets/parts.hpp."""

_SOURCE = ROOT / "tests/dwarf/programs/nested.c"
_SMALL = "-Wl,-z,max-page-size=16,-z,noseparate-code,--build-id"
_BARE = f"-nostdlib -fuse-ld=lld -fPIC -shared {_SMALL}"
_BUILDS = {
    "dwarf2": f"gcc -gdwarf-2 {_SMALL}",
    "dwarf64": f"gcc -gdwarf-5 -gdwarf64 -flto {_SMALL}",
    "split4": f"gcc -gdwarf-4 -gsplit-dwarf {_SMALL}",
    "split5": f"clang -gdwarf-5 -gsplit-dwarf -ffunction-sections {_SMALL}",
    "zlib": f"gcc -g -gz -fPIC -shared -fcf-protection {_SMALL}",
    "dwz": f"gcc -g {_SMALL}",
    "dwz-twin": f"gcc -g {_SMALL}",
    "module": "gcc -g -c -ffunction-sections",
    "riscv-module": "clang -g -c --target=riscv64-linux-gnu",
    "i386": f"clang -gdwarf-4 --target=i386-linux-gnu {_BARE}",
    "aarch64": f"clang -gdwarf-5 -ffunction-sections -mbranch-protection=standard --target=aarch64-linux-gnu {_BARE}",
    "arm": f"clang -gdwarf-3 --target=armv7-linux-gnueabi {_BARE}",
    "ppc64": f"clang -gdwarf-5 --target=powerpc64-linux-gnu {_BARE}",
}
_WHOLE_FILES = (
    "examples/ledger-dwarf",
    *(f"tests/fixtures/{name}" for name in ("zstd", "pipe", "dwarf", "sideband", "jit", "textpoke", "tracepoints")),
)
"""For the container, and for what takes several records, such as unwinding."""
_HEADER_VIEW, _SAMPLES_VIEW, _DUMP_VIEW = (bytes([number]) for number in range(3))
"""As in targets/records.py."""
_ELF_LINKS, _ELF_SYMBOLS, _ELF_REFERENCES, _ELF_DWARF, _ELF_PACKAGE = (bytes([number]) for number in range(5))
"""As in targets/elf.py."""
_FIELDS = """
\tfield:int a;\toffset:8;\tsize:4;\tsigned:1;
\tfield:unsigned long p;\toffset:16;\tsize:8;\tsigned:0;
\tfield:u8 bytes[16];\toffset:24;\tsize:16;\tsigned:0;
\tfield:__data_loc char[] s;\toffset:40;\tsize:4;\tsigned:0;
\tfield:__rel_loc u32[] d;\toffset:44;\tsize:4;\tsigned:0;
"""
_PRINT_FORMATS = (
    '"%*d", REC->a & 7, -REC->a / 3 % 5',
    '"%.*s", 2, __get_str(s)',
    '"%#08llx %c", (u64)REC->p << 2, REC->bytes[REC->a]',
    '"%ps", REC->p',
    *(f'"%p{extension}", REC->bytes' for extension in ("I4", "I6c", "M", "ISpc", "U")),
    '"%*ph", 4, REC->bytes',
    '"%s", __print_symbolic(REC->a, { 1, "one" }, { -1, ((void *)0) })',
    '"%s", __print_flags(REC->p, "|", { 1 << 2, "A" })',
    '"%s", __print_hex(REC->bytes, sizeof(int))',
    '"%s", __print_array(__get_rel_dynamic_array(d), REC->a, 4)',
    '"%s", REC->a > 1 && !REC->p ? "" : __get_bitmask(s)',
    '"%u", __get_dynamic_array_len(s)',
    '"%*pbl", 9, REC->bytes',
    '"%d\\n", ({ int x = REC->a; x < 2 ? x : 2; })',
)


def compile_programs(folder: Path) -> None:
    for name, command in _BUILDS.items():
        subprocess.run([*command.split(), "-O2", _SOURCE, "-o", f"{name}.elf"], cwd=folder, check=True)
    subprocess.run(["dwz", "-m", "shared.elf", "dwz.elf", "dwz-twin.elf"], cwd=folder, check=True)
    for name in ("split4", "split5"):
        next(folder.glob("nested.dwo" if name == "split5" else f"{name}*.dwo")).rename(folder / f"{name}.dwo")
        subprocess.run(["llvm-dwp", f"{name}.dwo", "-o", f"{name}.dwp"], cwd=folder, check=True)


def _record_seeds(_: Path) -> Iterator[bytes]:
    """Most have few records or one header section, since a run takes as long as its input has parts."""
    features: dict[int, bytes] = {}
    seeds: dict[tuple[int, ...], list[bytes]] = {}
    for path in sorted(filter(Path.is_file, ROOT.glob("tests/fixtures/*.data"))):
        recording = read_header(str(path))
        features |= recording.features.raw
        events = [struct.pack("<II", RecordType.ATTR, 0) + _attr_and_ids(event) for event in recording.events]
        first = {int.from_bytes(record[:4], "little"): record for record in _first_records(path.read_bytes(), 1)}
        if sample := first.pop(RecordType.SAMPLE, None):
            mappings = [first[kind] for kind in (RecordType.MMAP, RecordType.MMAP2) if kind in first]
            seeds[RecordType.SAMPLE, recording.events[0].attr.sample_type] = [*events[:2], *mappings, sample]
        for kind, record in first.items():
            seeds.setdefault((kind,), [events[0], record[:512]])
    yield from (view + MARKER.join(records) for records in seeds.values() for view in (_SAMPLES_VIEW, _DUMP_VIEW))
    del features[Feature.TRACING_DATA]
    for number, section in features.items():
        yield _HEADER_VIEW + events[0] + MARKER + struct.pack("<IIQ", RecordType.FEATURE, 0, number) + section[:512]
    for name in _WHOLE_FILES:
        yield _SAMPLES_VIEW + _shortened((ROOT / f"{name}.data").read_bytes(), 3)


def _attr_and_ids(event: Event) -> bytes:
    attr = event.attr._replace(size=KNOWN_ATTR_SIZE)
    return struct.pack(f"<{ATTR_LAYOUT}", *attr) + _words(*event.ids[:4])


def _scheduling_seeds(_: Path) -> Iterator[bytes]:
    for name in ("sched", "switches", "waits"):
        yield _shortened((ROOT / "tests" / "fixtures" / f"{name}.data").read_bytes(), 100)


def _extent_of_records(recording: bytes) -> tuple[bool, int, int]:
    """Whether a little-endian recording is in pipe mode, and the start and size of its records."""
    is_pipe = struct.unpack_from("<Q", recording, 8)[0] == 16
    start, size = (16, len(recording) - 16) if is_pipe else struct.unpack_from("<QQ", recording, 40)
    return is_pipe, start, size


def _first_records(recording: bytes, of_each_type: int) -> Iterator[bytes]:
    _, at, size = _extent_of_records(recording)
    end, seen = at + size, Counter[tuple[int, int]]()
    while at < end:
        kind, misc, length = struct.unpack_from("<IHH", recording, at)
        seen[kind, misc] += 1
        if seen[kind, misc] <= of_each_type:
            yield recording[at : at + length]
        at += length


def _shortened(recording: bytes, of_each_type: int) -> bytes:
    """The same file with only a few records of each type."""
    is_pipe, start, size = _extent_of_records(recording)
    kept = b"".join(_first_records(recording, of_each_type))
    head, features = bytearray(recording[:start]), bytearray(recording[start + size :])
    if not is_pipe:
        struct.pack_into("<Q", head, 48, len(kept))
        for entry in range(0, 16 * int.from_bytes(recording[72:104], "little").bit_count(), 16):
            struct.pack_into("<Q", features, entry, struct.unpack_from("<Q", features, entry)[0] - size + len(kept))
    return bytes(head + kept + features)


def _tracepoint_seeds(_: Path) -> Iterator[bytes]:
    tracing_data = read_header(str(ROOT / "tests/fixtures/tracepoints.data")).features.tracing_data
    recorded = sorted(set(re.findall(rb"\tfield:.*?\n", tracing_data)), key=len)[-20:]
    written = [f"{_FIELDS}\nprint fmt: {print_format}\n".encode() for print_format in _PRINT_FORMATS]
    payload = _words(0, 3, 5, 2, 7, 48 | 8 << 16 | (8 | 8 << 16) << 32) + b"a string" + bytes(range(10))
    yield tracing_data[:4096]
    yield from (source + MARKER + payload for source in [_FIELDS.encode(), *recorded, *written])


def _elf_seeds(programs: Path) -> Iterator[bytes]:
    for path in sorted(programs.iterdir()):
        parts = {".elf": (_ELF_LINKS, _ELF_SYMBOLS, _ELF_REFERENCES, _ELF_DWARF), ".dwp": (_ELF_PACKAGE,)}
        yield from (part + path.read_bytes() for part in parts.get(path.suffix, ()))


def _dwarf_seeds(programs: Path) -> Iterator[bytes]:
    for path in sorted(programs.glob("*.elf")):
        elf = ElfFile.open(path)
        split = [split_sections(ElfFile.open(dwo)) for dwo in programs.glob(f"{path.stem}*.dwo")]
        link = supplement_link(elf)
        files = (
            _all_sections(elf),
            split[0] if split else DwarfSections(False),
            _all_sections(ElfFile.open(programs / link[0])) if link else DwarfSections(False),
        )
        sections = [section for file in files for section in file[1:]]
        yield MARKER.join([_words(elf.big_endian, 1), _words(*_code_addresses(elf)), *sections])


def _cfi_seeds(programs: Path) -> Iterator[bytes]:
    stack_start = 0x7000_0000
    for elf in map(ElfFile.open, sorted(programs.glob("*.elf"))):
        for section in filter(None, map(elf.section, (".eh_frame", ".debug_frame"))):
            flags = (elf.big_endian, elf.is_64, elf.machine == EM_AARCH64, section.name == ".eh_frame")
            settings = _words(sum(flag << bit for bit, flag in enumerate(flags)), section.addr)
            registers = _words(*[stack_start] * 32)
            yield MARKER.join([settings, elf.section_data(section), registers, _words(*_code_addresses(elf))])


def _frame_seeds(programs: Path) -> Iterator[bytes]:
    builds = [f"clang --target=armv7-linux-gnueabihf {mode} -funwind-tables {_BARE}" for mode in ("-marm", "-mthumb")]
    builds += [f"clang --target={target} {_BARE}" for target in ("thumbv7-linux-gnueabihf", "powerpc64le-linux-gnu")]
    for command in [*builds, f"gcc -Wa,--gsframe -nostdlib -fPIC -shared {_SMALL}"]:
        subprocess.run([*command.split(), "-O1", "-s", _SOURCE, "-o", "frames.so"], cwd=programs, check=True)
        image = bytearray((programs / "frames.so").read_bytes())
        elf = ElfFile(bytes(image), "frames.so")
        sections = map(elf.section, (".text", ".ARM.exidx", ".sframe"))
        ranges = [(it.offset, it.size, it.addr) if it else (0, 0, 0) for it in sections]
        kind = (EM_ARM, EM_PPC64, EM_X86_64, EM_S390).index(elf.machine)
        settings = _words(kind, elf.big_endian, *(word for part in ranges for word in part))
        stack = _words(*range(ranges[0][0] + 1, sum(ranges[0][:2]), 14))
        yield MARKER.join([settings, image, stack])
        for version in (2, 3) if ranges[2][1] else ():
            image[ranges[2][0] + 2] = version
            yield MARKER.join([settings, image, stack])


def _symbol_list_seeds(programs: Path) -> Iterator[bytes]:
    yield (ROOT / "examples/kallsyms").read_bytes()[-1000:]
    yield from (path.read_bytes() for path in sorted((ROOT / "examples/symfs/tmp").iterdir()))


def _go_table_seeds(_: Path) -> Iterator[bytes]:
    """A real table is too large, so this one, at address 0x1000, has one function with one inlined call."""
    names, units, paths = b"main.f\0main.g\0".ljust(16, b"\0"), bytes(8), b"app.go\0\0"
    values = b"\0\x02\x10\0\x12\x08\x02\x08\0\0\x04\x02\x02\x01\x0a\0"
    index = struct.pack("<4I", 0, 16, 16, 0)
    function = struct.pack("<10I3xB3I4I", 0, 0, 0, 0, 1, 1, 4, 3, 0, 0, 4, 0, 0, 9, *[0xFFFFFFFF] * 3, 0)
    for magic in (0xFFFFFFF1, 0xFFFFFFF0, 0xFFFFFFFA, 0xFFFFFFFB):
        table = struct.pack("<I2xBB", magic, 1, 8) + _words(1, 1, 0x400000, 72, 88, 96, 104, 120)
        table += names + units + paths + values + index + function
        tree = struct.pack("<4I", 0, 7, 0, 1)
        yield table + tree + _words(0x1000, 0x1048, *[0] * 20, 0x400000, *[0] * 17, 0x1000 + len(table))


def _runtime_file_seeds(_: Path) -> Iterator[bytes]:
    def sized(data: bytes) -> bytes:
        return struct.pack("<I", len(data)) + data

    with zipfile.ZipFile(apk := io.BytesIO(), "w") as archive:
        archive.writestr("classes.dex", bytes(99), zipfile.ZIP_DEFLATED)
        archive.writestr("lib/a.so", b"\x7fELF")
    yield apk.getvalue()
    lines = struct.pack("<IIQ3QII", 2, 53, 0, 0x1000, 1, 0x1000, 7, 0) + b"a.js\0"
    load = struct.pack("<IIQII4Q", 0, 62, 0, 1, 1, 0x1000, 0x1000, 4, 0) + b"f\0code"
    yield struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 1, 0, 0) + lines + load
    yield b'[report] # why\n\tsort_order = "sym,\\\ndso"\n[a "b"]\nc\n'
    yield sized(b"/a.so\0" + struct.pack("<IQIQI", 2, 0, 1, 16, 4) + b"f\0" + _words(0))
    yield sized(b"\n\x05/a.so\x10\x02\x18\x80 \x22\x07\x08\x10\x10\x04\x1a\x01f\x32\x02\x08\x10")
    yield b"\1\0\0\0" + sized(b"/a.so\0") + bytes(20) + sized(b"") + struct.pack("<IQI", 1, 16, 4) + sized(b"f\0")
    yield struct.pack("<IHHIHH", 32772, 0, 24, 32769, 0, 16) + sized(b"1 T ") + struct.pack("<IHH", 32773, 0, 8)
    yield b"event_type_info\0sched:sched_switch,2,91\0"


def _demangle_seeds(programs: Path) -> Iterator[bytes]:
    source = ROOT / "tests/symbols/programs/manglings.cpp"
    assembly = subprocess.check_output(["clang++", "-std=c++20", "-w", "-S", source, "-o", "-"], cwd=programs)
    yield from sorted(set(re.findall(rb"\b_Z\w+", assembly)))


def _spe_seeds(_: Path) -> Iterator[bytes]:
    load = "b00010000000000080 6507000000 980400 521600 4900 b20020000000000000 b30030000000000080 4308 0000"
    branch = "20b0001000000000ffc0 219a0100 4282 4a01 2200 b10011000000000080 01"
    yield from map(bytes.fromhex, (f"{load} 710100000000000000", branch, f"{load} 01 {branch}"))


def _all_sections(elf: ElfFile) -> DwarfSections:
    return SectionReader(elf).read(DwarfSections._fields[1:])


def _code_addresses(elf: ElfFile) -> list[int]:
    code = [section for section in elf.sections if section.flags & SHF_EXECINSTR]
    return [address for section in code for address in range(section.addr, section.addr + section.size, 11)]


def _words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


SEEDS: dict[str, Callable[[Path], Iterator[bytes]]] = {
    "records": _record_seeds,
    "scheduling": _scheduling_seeds,
    "elf": _elf_seeds,
    "dwarf": _dwarf_seeds,
    "cfi": _cfi_seeds,
    "frames": _frame_seeds,
    "demangle": _demangle_seeds,
    "spe": _spe_seeds,
    "intel_pt": packet_seeds,
    "intel_pt_records": recording_seeds,
    "go_table": _go_table_seeds,
    "runtime_files": _runtime_file_seeds,
    "symbol_lists": _symbol_list_seeds,
    "tracepoints": _tracepoint_seeds,
}
"""Each takes the folder that `compile_programs` filled."""
