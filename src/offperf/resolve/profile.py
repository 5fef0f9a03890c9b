"""A recording whose samples are tied to threads, mappings and symbols."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from offperf import _native
from offperf.arch.registers import Arch, arch_of_name
from offperf.model.columns import I32, I64, U8, U64, Integers
from offperf.model.progress import Progress
from offperf.model.tables import (
    CPU_MODE_MASK,
    AddressKind,
    Binary,
    BinaryKind,
    CpuMode,
    Locations,
    Samples,
    Stacks,
    Threads,
)
from offperf.perfdata.attr import SampleField
from offperf.perfdata.fields import ShortData
from offperf.perfdata.recording import RawSamples, Recording
from offperf.perfdata.records import RecordType, parse_cgroup
from offperf.perfdata.sample_fields import SampleFields
from offperf.resolve.files.host import Machine
from offperf.resolve.files.locator import Locator
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.supplier import Supplier
from offperf.resolve.files.symbol_cache import SymbolCache
from offperf.resolve.symbols.symbolizer import Symbolizer
from offperf.resolve.timeline.replay import replay
from offperf.resolve.timeline.text_pokes import TextPokes


class ResolvedProfile:
    """The tables of `model.tables`. Stacks and symbols are worked out on first use, so one thread at a time uses it."""

    def __init__(
        self,
        recording: Recording,
        raw: RawSamples,
        options: SymbolOptions,
        progress: Progress,
        cache: SymbolCache | None = None,
        supplier: Supplier | None = None,
    ) -> None:
        self.recording = recording
        self.diagnostics = recording.diagnostics
        self.progress = progress
        self.thread_names, self._log = replay(recording)
        locator = Locator(options, _machine(recording, self._log.binaries), self.diagnostics, cache, progress, supplier)
        if locator.places.jit_files or any(
            binary.name.startswith(("jit-", "jitted-")) for binary in self._log.binaries
        ):
            from offperf.resolve.jit.code import add_jit_code

            add_jit_code(self._log, locator, raw.time_ns)
        self.binaries = self._log.binaries
        self.mappings, self.spaces = self._log.tables()
        self.locations = Locations()
        self._location_table = _native.LocationTable()

        location = self._location_table.locate_samples(self.spaces, raw.ip, raw.misc, raw.thread, raw.thread_pid)
        self._take_new_locations()
        comm = self.thread_names.comms_over_time(raw.thread, raw.thread_tid, recording.side.position)
        self.samples = Samples(
            raw.record_offset, raw.time_ns, raw.period, raw.event, raw.misc, raw.cpu, raw.thread, comm, location
        )
        for column in vars(self.samples).values():
            column.flags.writeable = False
        self.threads = Threads(raw.thread_pid, raw.thread_tid, self.thread_names.last_comms(raw.thread_tid))
        self.comms = self.thread_names.table()
        self.symbols = Symbolizer(locator, self.binaries, self.mappings, self.locations, recording.kcore_dir)

    @property
    def arch(self) -> Arch:
        return arch_of_name(self.recording.features.arch)

    @property
    def has_stacks(self) -> bool:
        return self.recording.has(SampleField.CALLCHAIN | SampleField.STACK_USER)

    @cached_property
    def stacks(self) -> Stacks:
        from offperf.resolve.unwind.methods import user_chains

        side = self.recording.side
        deferred = side.record_offset[side.rows_of(RecordType.CALLCHAIN_DEFERRED)]
        chains = user_chains(self)
        self.progress("Collecting stacks", 0, 0)
        tree = self._location_table.stack_tree(
            self.spaces, self.recording.native, self.samples.record_offset, deferred, chains
        )
        self._take_new_locations()
        self.symbols.stacks = Stacks(*tree)
        return self.symbols.stacks

    @cached_property
    def cgroups(self) -> dict[int, str]:
        paths: dict[int, str] = {}
        for _, record in self.recording.side_records(RecordType.CGROUP):
            with suppress(ShortData):
                paths.setdefault(*parse_cgroup(record))
        return paths

    @cached_property
    def text_pokes(self) -> TextPokes:
        return TextPokes(self.recording)

    def fields(self, samples: Integers | slice) -> SampleFields:
        return SampleFields(self.recording, self.samples.record_offset[samples], self.samples.event[samples])

    def locate(self, samples: Integers, addresses: U64) -> I32:
        """The location of each address as its sample saw it. It is fast when `samples` ascends.

        A branch or a data access may lie on the other side of the kernel boundary from its sample.
        """
        modes = (self.samples.misc[samples] & CPU_MODE_MASK).astype(np.uint8)
        on_host = (modes == CpuMode.KERNEL) | (modes == CpuMode.USER)
        if self.arch is not Arch.S390:
            in_kernel = addresses >= np.uint64(self._kernel_start)
            modes = np.where(on_host, np.where(in_kernel, CpuMode.KERNEL, CpuMode.USER), modes).astype(np.uint8)
        return self.locate_at(
            samples.astype(np.int64), self.threads.pid[self.samples.thread[samples]], addresses, modes
        )

    def locate_at(self, positions: I64, pids: I32, addresses: U64, cpu_modes: U8) -> I32:
        return self._locate(self.spaces, positions, pids, addresses, cpu_modes)

    def locate_in_kernel(self, side_rows: I64, addresses: U64) -> I32:
        """The location of each kernel address as of a side-band record."""
        pids, modes = np.zeros(len(addresses), np.int32), np.full(len(addresses), CpuMode.KERNEL, np.uint8)
        return self._locate(self._log.kernel_spaces_by_row(), side_rows, pids, addresses, modes)

    def _locate(self, spaces: _native.AddressSpaces, positions: I64, pids: I32, addresses: U64, cpu_modes: U8) -> I32:
        order = np.argsort(positions, kind="stable")
        ids = np.empty(len(order), np.int32)
        ids[order] = self._location_table.locate(
            spaces, positions[order], pids[order], addresses[order], cpu_modes[order], AddressKind.EXACT
        )
        self._take_new_locations()
        return ids

    @cached_property
    def _kernel_start(self) -> int:
        """32-bit kernels start where their text or their modules do; 64-bit ones own the upper half."""
        kinds = (BinaryKind.KERNEL, BinaryKind.MODULE)
        in_kernel = np.array([binary.kind in kinds for binary in self.binaries], bool)[self.mappings.binary]
        starts = self.mappings.start[in_kernel & (self.mappings.start >= 1 << 30)]
        return int(starts.min(initial=1 << 63))

    def _take_new_locations(self) -> None:
        known = self.locations
        mapping, runtime_addr, kind, cpu_mode = self._location_table.rows_from(len(known))
        if len(mapping):
            known.mapping = np.concatenate([known.mapping, mapping])
            known.runtime_addr = np.concatenate([known.runtime_addr, runtime_addr])
            known.kind = np.concatenate([known.kind, kind])
            known.cpu_mode = np.concatenate([known.cpu_mode, cpu_mode])


def _machine(recording: Recording, binaries: list[Binary]) -> Machine:
    features = recording.features
    kernel_id = next((binary.build_id for binary in binaries if binary.kind is BinaryKind.KERNEL), b"")
    return Machine(features.arch, features.hostname, features.os_release, kernel_id)
