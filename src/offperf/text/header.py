"""`--header`: what the recording says about its machine and about how it was made."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeAlias

from offperf.model.escaping import one_tabbed_line
from offperf.perfdata.bpf_programs import read_bpf_programs, read_btfs
from offperf.perfdata.container import FIRST_FORMAT_MAGICS
from offperf.perfdata.features import Feature
from offperf.perfdata.fields import FieldReader, ShortData
from offperf.perfdata.recording import Recording
from offperf.perfdata.topology import memory_blocks
from offperf.perfdata.tracepoints.spelling import bit_list
from offperf.perfdata.units import scaled_size, seconds
from offperf.text.attr import attr_settings

_Lines: TypeAlias = Iterator[str]
_Describer: TypeAlias = Callable[[FieldReader, Recording], _Lines]

_RULE = "========"
_ONLY_IN_FULL = {
    Feature.CPU_TOPOLOGY,
    Feature.NUMA_TOPOLOGY,
    Feature.CACHE,
    Feature.MEM_TOPOLOGY,
    Feature.HYBRID_TOPOLOGY,
    Feature.CPU_DOMAIN_INFO,
}
_CLOCK_NAMES = {0: "realtime", 1: "monotonic", 4: "monotonic_raw", 7: "boottime", 11: "tai"}
_ZSTD = 1
_SINCE_PERF_7 = {Feature.CPU_DOMAIN_INFO, Feature.E_MACHINE, Feature.CLN_SIZE}
_FIRST_SCHEDSTAT_WITH_NAMES = 17


def header_text(recording: Recording, *, full: bool = False) -> str:
    """`full` adds the topology, as `-I` does."""
    offset, size = (0, 0) if recording.is_pipe else recording.data_section
    layout = [
        _RULE,
        f"captured on    : {time.ctime(_modification_time(recording.path))}",
        f"header version : {int(recording.stream.files.main[:8].tobytes() not in FIRST_FORMAT_MAGICS)}",
        f"data offset    : {offset}",
        f"data size      : {size}",
        f"feat offset    : {offset + size}",
    ]
    sections = [line for number in recording.features.raw for line in _section(recording, number, full)]
    if recording.is_pipe:
        lines = [*layout, _RULE, "", *sections]
    else:
        # A recorder that did not know the newest sections did not leave them out.
        unknown = _SINCE_PERF_7 if _SINCE_PERF_7.isdisjoint(recording.features.raw) else set()
        missing = "".join(
            f"{_name(feature)} " for feature in sorted(set(Feature) - unknown - set(recording.features.raw))
        )
        lines = [*layout, *sections, f"missing features: {missing}", _RULE, ""]
    return "".join(f"# {one_tabbed_line(line)}\n" if line else "#\n" for line in lines)


def _modification_time(path: str) -> float:
    """Of the file that holds the header. For a stream it is the present."""
    for candidate in (os.path.join(path, "data"), path):
        with suppress(OSError):
            return os.stat(candidate).st_mtime
    return time.time()


def _name(feature: Feature) -> str:
    return "OSRELEASE" if feature is Feature.OS_RELEASE else feature.name


def _section(recording: Recording, number: int, full: bool) -> _Lines:
    if number not in _DESCRIBERS:
        return
    if number in _ONLY_IN_FULL and not full:
        yield f"{_name(Feature(number))} info available, use -I to display"
        return
    try:
        yield from _DESCRIBERS[number](recording.features.reader(number), recording)
    except ShortData:
        yield f"{_name(Feature(number))} info is cut short or damaged"


def _labelled_string(label: str) -> _Describer:
    return lambda section, _: iter([f"{label} : {section.string()}"])


def _labelled_number(template: str, factor: int = 1) -> _Describer:
    return lambda section, _: iter([template.format(section.u64() * factor)])


def _remark(text: str) -> _Describer:
    return lambda _section, _recording: iter([text])


def _cpu_counts(section: FieldReader, _: Recording) -> _Lines:
    available, online = section.unpack("II")
    yield f"nrcpus online : {online}"
    yield f"nrcpus avail : {available}"


def _command_line(section: FieldReader, _: Recording) -> _Lines:
    yield "cmdline : " + "".join(word.replace("'", "\\'") + " " for word in section.strings())


def _events(_: FieldReader, recording: Recording) -> _Lines:
    if not recording.features.event_descriptions:
        yield "event desc: not available or unable to read"
    for name, attr, ids in recording.features.event_descriptions:
        listed_ids = f", id = {{ {', '.join(map(str, ids))} }}" if ids else ""
        settings = "".join(f", {setting} = {value}" for setting, value in attr_settings(attr, recording))
        yield f"event : name = {name}, {listed_ids}{settings}"


def _cpu_topology(section: FieldReader, recording: Recording) -> _Lines:
    yield from (f"sibling sockets : {cpus}" for cpus in section.strings())
    threads = section.strings()
    # Later versions of perf appended each CPU's place, and then the dies.
    places: list[tuple[int, ...]] = []
    dies: list[str] = []
    die_ids: list[int] = []
    with suppress(ShortData):
        cpus = range(recording.features.reader(Feature.NRCPUS).u32())
        places = [section.unpack("ii") for _ in cpus]
        dies, die_ids = section.strings(), [section.unpack("i")[0] for _ in cpus]
    yield from (f"sibling dies    : {cpus}" for cpus in dies)
    yield from (f"sibling threads : {cpus}" for cpus in threads)
    if not places:
        yield "Core ID and Socket ID information is not available"
    for cpu, (core, socket) in enumerate(places):
        die = f"Die ID {die_ids[cpu]}, " if dies else ""
        yield f"CPU {cpu}: Core ID {core}, {die}Socket ID {socket}"


def _numa_nodes(section: FieldReader, _recording: Recording) -> _Lines:
    for _ in range(section.u32()):
        node, total, free = section.unpack("IQQ")
        yield f"node{node} meminfo  : total = {total} kB, free = {free} kB"
        yield f"node{node} cpu list : {section.string()}"


def _pmus(_: FieldReader, recording: Recording) -> _Lines:
    listed = ", ".join(f"{name} = {number}" for number, name in recording.features.pmu_names)
    yield f"pmu mappings: {listed or 'not available'}"


def _groups(_: FieldReader, recording: Recording) -> _Lines:
    return (f"group: {group}" for group, size in event_groups(recording) if size > 1)


def event_groups(recording: Recording) -> list[tuple[str, int]]:
    """Each group as `perf record -e` takes it, with its size. An event in no group stands alone."""
    groups = []
    for leader, members in recording.event_groups().items():
        label, names = recording.events[leader].group_name, [recording.events[index].name for index in members]
        groups.append((f"{label}{{{','.join(names)}}}" if len(names) > 1 else names[0], len(names)))
    return groups


def _caches(section: FieldReader, _recording: Recording) -> _Lines:
    yield "CPU cache info:"
    for _ in range(section.unpack("4xI")[0]):
        level, kind, size, cpus = section.unpack("I12x")[0], section.string(), section.string(), section.string()
        yield f" L{level} {kind:<15} {size:>8} [{cpus}]"


def _sample_times(section: FieldReader, _: Recording) -> _Lines:
    first, last = section.words(2)
    yield f"time of first sample : {seconds(first)}"
    yield f"time of last sample : {seconds(last)}"
    yield f"sample duration : {(last - first) / 1e6:10.3f} ms"


def _memory_nodes(section: FieldReader, _recording: Recording) -> _Lines:
    block_size, nodes = memory_blocks(section)
    yield f"memory nodes (nr {len(nodes)}, block size {block_size:#x}):"
    for node, blocks in nodes:
        yield f" {node:3} [{scaled_size(block_size * blocks.bit_count())}]: {bit_list(blocks)}"


def _bpf_programs(_: FieldReader, recording: Recording) -> _Lines:
    for program in sorted(read_bpf_programs(recording.features)):
        places = [f"{name} addr {address:#x} size {size}" for name, address, size in program.functions]
        if len(places) == 1:
            yield f"bpf_prog_info {program.id}: {places[0]}"
        else:
            yield f"bpf_prog_info {program.id}:"
            yield from (f"\tsub_prog {index}: {place}" for index, place in enumerate(places))


def _btfs(_: FieldReader, recording: Recording) -> _Lines:
    return (f"btf info of id {btf_id}" for btf_id in sorted(dict(read_btfs(recording.features))))


def _compression(section: FieldReader, _: Recording) -> _Lines:
    kind, level, ratio = section.unpack("4xIii")
    yield f"compressed : {'Zstd' if kind == _ZSTD else 'Unknown'}, level = {level}, ratio = {ratio}"


def _capabilities(section: FieldReader) -> str:
    return ", ".join(f"{section.string()}={section.string()}" for _ in range(section.u32())) or "not available"


def _cpu_capabilities(section: FieldReader, _: Recording) -> _Lines:
    yield f"cpu pmu capabilities: {_capabilities(section)}"


def _pmu_capabilities(section: FieldReader, _recording: Recording) -> _Lines:
    for _ in range(section.u32()):
        capabilities = _capabilities(section)
        yield f"{section.string()} pmu capabilities: {capabilities}"


def _reference_time(section: FieldReader, _: Recording) -> _Lines:
    clock, wall_ns, clock_ns = section.unpack("4xIQQ")
    name = _CLOCK_NAMES.get(clock, "(not found)")
    date = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(wall_ns // 10**9))
    wall = seconds(wall_ns)
    yield f"clockid: {name} ({clock})"
    yield f"reference time: {date}{wall[-7:]} = {wall} (TOD) = {seconds(clock_ns, 9)} ({name})"


def _hybrid_cpus(section: FieldReader, _recording: Recording) -> _Lines:
    yield "hybrid cpu system:"
    for _ in range(section.u32()):
        yield f"{section.string()} cpu list : {section.string()}"


def _scheduler_domains(section: FieldReader, _recording: Recording) -> _Lines:
    version, most_domains = section.unpack("II")
    yield f"schedstat version\t: {version}"
    yield f"Maximum sched domains\t: {most_domains}"
    while section.remaining >= 8:
        cpu, count = section.unpack("II")
        yield f"cpu\t\t: {cpu}"
        yield f"nr_domains\t: {count}"
        for _ in range(count):
            yield f"Domain\t\t: {section.u32()}"
            if version >= _FIRST_SCHEDSTAT_WITH_NAMES:
                yield f"Domain name      : {section.string()}"
            yield f"Domain cpu map   : {section.string()}"
            yield f"Domain cpu list  : {section.string()}"


def _elf_machine(section: FieldReader, _: Recording) -> _Lines:
    machine, flags = section.unpack("II")
    yield f"e_machine : {machine}"
    yield f"  e_flags : {flags}"


def _cache_line(section: FieldReader, _: Recording) -> _Lines:
    yield f"cacheline size: {section.u32()}"


_DESCRIBERS: dict[int, _Describer] = {
    Feature.HOSTNAME: _labelled_string("hostname"),
    Feature.OS_RELEASE: _labelled_string("os release"),
    Feature.VERSION: _labelled_string("perf version"),
    Feature.ARCH: _labelled_string("arch"),
    Feature.NRCPUS: _cpu_counts,
    Feature.CPUDESC: _labelled_string("cpudesc"),
    Feature.CPUID: _labelled_string("cpuid"),
    Feature.TOTAL_MEM: _labelled_number("total memory : {} kB"),
    Feature.CMDLINE: _command_line,
    Feature.EVENT_DESC: _events,
    Feature.CPU_TOPOLOGY: _cpu_topology,
    Feature.NUMA_TOPOLOGY: _numa_nodes,
    Feature.BRANCH_STACK: _remark("contains samples with branch stack"),
    Feature.PMU_MAPPINGS: _pmus,
    Feature.GROUP_DESC: _groups,
    Feature.AUXTRACE: _remark("contains AUX area data (e.g. instruction trace)"),
    Feature.STAT: _remark("contains stat data"),
    Feature.CACHE: _caches,
    Feature.SAMPLE_TIME: _sample_times,
    Feature.MEM_TOPOLOGY: _memory_nodes,
    Feature.CLOCKID: _labelled_number("clockid frequency: {} MHz", factor=1000),
    Feature.DIR_FORMAT: _labelled_number("directory data version : {}"),
    Feature.BPF_PROG_INFO: _bpf_programs,
    Feature.BPF_BTF: _btfs,
    Feature.COMPRESSED: _compression,
    Feature.CPU_PMU_CAPS: _cpu_capabilities,
    Feature.CLOCK_DATA: _reference_time,
    Feature.HYBRID_TOPOLOGY: _hybrid_cpus,
    Feature.PMU_CAPS: _pmu_capabilities,
    Feature.CPU_DOMAIN_INFO: _scheduler_domains,
    Feature.E_MACHINE: _elf_machine,
    Feature.CLN_SIZE: _cache_line,
}
