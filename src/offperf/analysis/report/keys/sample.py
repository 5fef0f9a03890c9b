"""Keys that describe a whole sample."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from offperf.analysis.report.keys.key import Cells, SortKey, each_distinct, number_key, ranks_by
from offperf.analysis.report.observations import Observations
from offperf.analysis.report.places import Places
from offperf.model.columns import I32, U64, Integers, group_rows, rows_by_id, sorted_distinct
from offperf.model.strings import encode_name
from offperf.model.vectors import vector_label
from offperf.perfdata.attr import SampleField
from offperf.perfdata.fields import ShortData
from offperf.perfdata.records import RecordType, parse_namespaces
from offperf.perfdata.topology import cpu_sockets
from offperf.perfdata.units import page_size_name, seconds

_CGROUP_NAMESPACE = 6
_TRANSACTION_FLAGS = ("EL", "TX", "SYNC", "ASYNC", "RETRY", "CON", "CAP-WRITE", "CAP-READ")
_TRANSACTION_SYNC_OR_ASYNC = 0b1100


def _last_comms(found: Observations) -> I32:
    threads = group_rows(tids := _tids(found))
    return found.profile.timeline.names.last_comms(tids[threads.first_row])[threads.of_row]


def _names(found: Observations, comms: I32) -> list[str]:
    return list(map(found.profile.comms.__getitem__, comms.tolist()))


def _comms(found: Observations) -> I32:
    return found.profile.timeline.names.settled_comms()[found.rows.thread]


def _comm_cells(found: Observations, places: Places) -> Cells:
    profile, ids = found.profile, _comms(found)
    # perf makes room only for each thread's last name. We add the names that it was given on the way.
    roomy = np.append(_last_comms(found), ids[ids != profile.timeline.names.first_comms(_tids(found))])
    width = max((len(encode_name(name)) for name in _names(found, sorted_distinct(roomy))), default=0)
    names = _names(found, ids)
    return Cells(names, names, width=width, clipped=True)


def _without_digits(found: Observations, comm: int) -> str:
    return re.sub(r"[0-9]+", "<N>", found.profile.comms[comm])


def _comm_nodigit_cells(found: Observations, places: Places) -> Cells:
    names = each_distinct(_comms(found), partial(_without_digits, found))
    return Cells(names, names)


def _task_cells(numbers: I32, names: list[str]) -> Cells:
    values = numbers.tolist()
    return Cells(values, [f"{n:7}:{name}" for n, name in zip(values, names, strict=True)], details={"name": names})


def _tids(observations: Observations) -> I32:
    return observations.profile.threads.tid[observations.rows.thread]


def _tgids(observations: Observations) -> I32:
    return observations.profile.threads.pid[observations.rows.thread]


def _tgid_cells(found: Observations, places: Places) -> Cells:
    return _task_cells(_tgids(found), _names(found, found.profile.timeline.names.last_comms(_tgids(found))))


def _parent_name(observations: Observations, function: int) -> str | None:
    return observations.profile.symbols.functions[function].name if function >= 0 else None


def _parents(observations: Observations) -> list[Integers]:
    return [ranks_by(observations.parent, lambda index: (index < 0, _parent_name(observations, index)))]


def _parent_cells(observations: Observations, places: Places) -> Cells:
    names = each_distinct(observations.parent, lambda index: _parent_name(observations, index))
    return Cells(names, [name or "[other]" for name in names])


def sockets(observations: Observations) -> I32:
    known = np.array([*cpu_sockets(observations.profile.recording.features), -1], np.int32)
    return known[np.minimum(observations.rows.cpu, len(known) - 1)]


def _three_digits(number: int) -> str:
    return f"{number:03}" if number >= 0 else f"{number:04}"


def _times(observations: Observations) -> U64:
    quantum = np.uint64(observations.options.time_quantum_ns)
    return observations.rows.time_ns // quantum * quantum


def _time_cells(observations: Observations, places: Places) -> Cells:
    times = _times(observations)
    digits = 9 if observations.options.nanoseconds else 6
    labels = each_distinct(times, lambda time_ns: seconds(time_ns, digits))
    return Cells(times.tolist(), labels, width=16 if observations.options.nanoseconds else 12)


def _cgroup_cells(observations: Observations, places: Places) -> Cells:
    ids, paths = observations.fields.cgroup, observations.profile.cgroups()
    labels = each_distinct(ids, lambda cgroup: paths.get(cgroup, "unknown") if cgroup else "N/A")
    return Cells(each_distinct(ids, paths.get), labels, width=max(map(len, labels), default=0))


def _cgroup_namespaces(observations: Observations) -> list[Integers]:
    """The device and inode of the cgroup namespace that each sample's thread was last said to be in."""
    recording = observations.profile.recording
    changes: dict[int, list[tuple[int, ...]]] = {}
    for row, record in recording.side_records(RecordType.NAMESPACES):
        with suppress(ShortData):
            _pid, tid, links = parse_namespaces(record)
            if len(links) > _CGROUP_NAMESPACE:
                changes.setdefault(tid, [(0, 0, 0)]).append(
                    (int(recording.side.position[row]), *links[_CGROUP_NAMESPACE])
                )
    found = np.zeros((2, observations.size), np.uint64)
    for tid, rows in rows_by_id(_tids(observations)):
        if tid in changes:
            history = np.array(changes[tid], np.uint64).T
            found[:, rows] = history[1:, np.searchsorted(history[0], observations.rows.number[rows], "right") - 1]
    return list(found)


def _cgroup_namespace_cells(observations: Observations, places: Places) -> Cells:
    devices, inodes = _cgroup_namespaces(observations)
    labels = [f"{device}/{inode:#x}" for device, inode in zip(devices.tolist(), inodes.tolist(), strict=True)]
    return Cells(labels, labels, [~devices, ~inodes])


def _transaction(flags: int) -> str:
    words = [name for bit, name in enumerate(_TRANSACTION_FLAGS) if flags >> bit & 1]
    words += ["NEITHER"] if flags and not flags & _TRANSACTION_SYNC_OR_ASYNC else []
    return "".join(f"{word} " for word in words) + (f":{flags >> 32:x}" if flags >> 32 else "")


def _weight_keys(
    name: str, header: str, meaning: str, column: Callable[[Observations], Integers], width: int
) -> list[SortKey]:
    local = number_key(f"local_{name}", f"Local {header}", meaning, column, width=width, descending=True)
    return [local, local._replace(name=name, header=header, help=f"{meaning}, times the samples", per_sample=True)]


PID = SortKey(
    "pid",
    "    Pid:Command",
    "the thread id, with the thread's last name",
    lambda found, _: _task_cells(_tids(found), _names(found, _last_comms(found))),
    lambda found: [_tids(found)],
)
TGID = SortKey("tgid", "   Tgid:Command", "the process id and name", _tgid_cells, lambda found: [_tgids(found)])
COMM = SortKey(
    "comm",
    "Command",
    "the thread's name at the time",
    _comm_cells,
    lambda found: [ranks_by(_comms(found), found.profile.comms.__getitem__)],
)
COMM_NODIGIT = SortKey(
    "comm_nodigit",
    "CommandNoDigit",
    "the same with <N> for each number, so that a pool's threads are one row",
    _comm_nodigit_cells,
    lambda found: [ranks_by(_comms(found), partial(_without_digits, found))],
)
PARENT = SortKey("parent", "Parent symbol", "the function on the stack that matches --parent", _parent_cells, _parents)
CPU = number_key("cpu", "CPU", "the CPU", lambda found: found.rows.cpu, _three_digits)._replace(
    needs_field=SampleField.CPU, align=""
)
SOCKET = number_key("socket", "Socket", "the processor socket", sockets, lambda n: _three_digits(n).rjust(6))._replace(
    needs_field=SampleField.CPU
)
TIME = SortKey(
    "time",
    "Time",
    "the time, in steps of --time-quantum",
    _time_cells,
    lambda found: [_times(found)],
    reads=lambda found: [_times(found)],
    align="",
    needs_field=SampleField.TIME,
)
CGROUP = SortKey(
    "cgroup",
    "Cgroup",
    "the cgroup's path",
    _cgroup_cells,
    lambda found: [found.fields.cgroup],
    reads=lambda found: [found.fields.cgroup],
    align="",
    needs_field=SampleField.CGROUP,
)
CGROUP_ID = SortKey(
    "cgroup_id",
    "cgroup id (dev/inode)",
    "the cgroup namespace",
    _cgroup_namespace_cells,
    _cgroup_namespaces,
    reads=_cgroup_namespaces,
    align="",
)
TRANSACTION = number_key(
    "transaction",
    "Transaction".ljust(27),
    "why a hardware transaction aborted",
    lambda found: found.fields.transaction,
    _transaction,
    descending=True,
)._replace(needs_field=SampleField.TRANSACTION)
SIMD = number_key(
    "simd",
    "Simd   ",
    "the kind of vector operation, from an Arm SPE trace",
    lambda found: found.rows.extra.get("simd", np.zeros(found.rows.size, np.uint64)),
    vector_label,
    named=True,
)
CODE_PAGE_SIZE = number_key(
    "code_page_size", "Code Page Size", "the size of the code's page", lambda o: o.fields.code_page_size, page_size_name
)._replace(needs_field=SampleField.CODE_PAGE_SIZE)
WEIGHT = _weight_keys("weight", "Weight", "the sample's weight, such as a latency", Observations.weight, 12)
INS_LAT = _weight_keys("ins_lat", "INSTR Latency", "the instruction's latency", lambda o: o.fields.ins_lat, 13)
RETIRE_LAT = _weight_keys(
    "retire_lat", "Retire Latency", "the cycles until it retired", lambda o: o.fields.retire_lat, 13
)
P_STAGE_CYC = _weight_keys(
    "p_stage_cyc",
    "Retire Latency",
    "the same field, which on POWER counts a pipeline stage's cycles",
    lambda o: o.fields.retire_lat,
    13,
)
