"""Writes instructions with the names of what they jump to, call or read."""

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offperf.analysis.annotate.code import FunctionCode
from offperf.analysis.annotate.instruction_table import Described
from offperf.arch.arm_code import reads_pc
from offperf.arch.gnu_syntax import gnu_spelling
from offperf.arch.instruction import Instruction
from offperf.arch.registers import Arch
from offperf.model.columns import I32, I64, U64_MASK
from offperf.model.tables import BinaryKind
from offperf.objfile.code_references import GotSlots, Referent, Relocation, module_relocations, referent
from offperf.objfile.demangle import demangle
from offperf.objfile.elf import ET_REL
from offperf.objfile.symbol_table import PAGE_SIZE

_LAST_NUMBER = re.compile(r"(?<= )#?(-?(?:0x[0-9a-f]+|\d+))$")
_OFFSET = re.compile(r"(.*?)([+-]0x[0-9a-f]+)?", re.S)


class _Label(NamedTuple):
    elf_vaddr: int | None
    shown: int | None
    name: str | None


class Describer:
    def __init__(self, code: FunctionCode, slots: GotSlots | None, sampled_locations: I32) -> None:
        self._code = code
        self._image = code.image
        self._slots = slots
        self._sampled_locations = sampled_locations
        self._labels: dict[tuple[int, int], _Label] = {}

    def describe_all(self, time_ns: int) -> tuple[I32, list[Described], I64]:
        """The columns of an `InstructionTable`. What names no address, or one in the function, is spelled once."""
        code, function = self._code.instructions, self._code.function
        is_direct, targets = code.targets()
        offsets = (targets - np.uint64(function.start)).view(np.int64)
        is_inner = is_direct & (offsets >= 0) & (offsets < function.end - function.start)
        shared = [self._without_target(form) for form in code.forms]
        is_own = np.array([text is None for text in shared], np.bool_)[code.form] | (is_direct & ~is_inner)
        is_own[code.rows_at(np.array(list(self._relocations), np.uint64))] = True
        rows, ids = np.flatnonzero(is_own), code.form.copy()
        ids[rows] = np.arange(len(rows)) + len(shared)
        descriptions = [Described(text or "", None, None) for text in shared]
        descriptions += [self.describe(instruction, time_ns) for instruction in code.take(rows)]
        return ids, descriptions, np.where(is_inner & ~is_own, offsets, -1)

    def describe(self, instruction: Instruction, time_ns: int) -> Described:
        """The kernel's trampolines come and go, so they are named as of a time."""
        if self._relocations and (relocated := self._relocated(instruction)):
            name = self._with_offset(self._readable(relocated.name), relocated.offset)
            return self._labelled(instruction, _Label(relocated.elf_vaddr, relocated.elf_vaddr, name))
        address = instruction.reference if instruction.target is None else instruction.target
        if address is None:
            return Described(self._spelled(instruction), None, None)
        if (address, time_ns) not in self._labels:
            self._labels[address, time_ns] = self._label(address, time_ns)
        label = self._labels[address, time_ns]
        if instruction.mnemonic == "adrp":
            return self._labelled(instruction, self._page_of(label, address % PAGE_SIZE))._replace(
                target_name=label.name
            )
        return self._labelled(instruction, label)

    def _spelled(self, instruction: Instruction) -> str:
        mnemonic, operands = gnu_spelling(instruction, self._code.arch, intel=self._code.intel)
        return f"{mnemonic:6} {operands}".rstrip()

    def _without_target(self, form: Instruction) -> str | None:
        """Its text up to the target of a branch. None if it names an address in any other way."""
        if form.target is None:
            return self._spelled(form) if form.reference is None else None
        text = self._spelled(form)
        spelled = _LAST_NUMBER.search(text)
        return text[: spelled.start()] if spelled and int(spelled[1], 0) & U64_MASK == form.target else None

    def _labelled(self, instruction: Instruction, label: _Label) -> Described:
        text = self._spelled(instruction)
        place = ("" if label.shown is None else f"{label.shown:x} ") + (f"<{label.name}>" if label.name else "")
        spelled, is_aarch64 = _LAST_NUMBER.search(text), self._code.arch is Arch.AARCH64
        if spelled and (int(spelled[1], 0) & U64_MASK == instruction.target or (is_aarch64 and reads_pc(instruction))):
            text = text[: spelled.start()] + place
        else:
            text += f"        {'//' if is_aarch64 else '#'} {place}"
        return Described(text.rstrip(), None if instruction.target is None else label.elf_vaddr, label.name)

    def _page_of(self, label: _Label, into_page: int) -> _Label:
        """A page is named by the symbol that the code is after, not by whichever one lies at its start."""
        parts = _OFFSET.fullmatch(label.name) if label.name else None
        name = parts and self._with_offset(parts[1], int(parts[2] or "0", 0) - into_page)
        return _Label(None, None if label.shown is None else label.shown - into_page, name)

    def _label(self, address: int, time_ns: int) -> _Label:
        function = self._code.function
        if function.start <= address < function.end:
            return _Label(address, address, self._with_offset(function.name, address - function.start))
        if self._image.binary.kind is BinaryKind.JIT:
            return self._label_from_jit_code(address)
        if self._image is (kernel := self._code.profile.symbols.kernel) and kernel is not None:
            # The distance between vmlinux and a module differs in each boot.
            runtime_addr = self._runtime_addr(address)
            own = (runtime_addr - kernel.slides(np.array([runtime_addr], np.uint64)).item()) & U64_MASK
            return _Label(own, own, self._name_in_kernel(address, time_ns) or self._name_in_image(own))
        if self._lies_outside_the_module(address):
            return _Label(None, self._runtime_addr(address), self._name_at(address, time_ns))
        return _Label(address, address, self._name_at(address, time_ns))

    def _label_from_jit_code(self, address: int) -> _Label:
        """A jitdump does not keep its functions' distances, so the target is found as one of the samples saw it."""
        if not len(own := self._sampled_locations[:1]):
            return _Label(None, None, "??")
        profile, locations = self._code.profile, self._code.profile.locations
        distance = locations.runtime_addr[own].item() - profile.symbols.elf_vaddr_of(own).item()
        runtime_addr = (address + distance) & U64_MASK
        pid, mode = profile.mappings.pid[locations.mapping[own]], locations.cpu_mode[own].astype(np.uint16)
        location = profile.locate_at(locations.epoch[own], pid, np.array([runtime_addr], np.uint64), mode)
        return _Label(None, runtime_addr, self._name_of_location(location))

    def _lies_outside_the_module(self, address: int) -> bool:
        is_module = self._image.binary.kind in (BinaryKind.MODULE, BinaryKind.KSYMBOL)
        return is_module and self._image.symbol_at(address) is None

    def _runtime_addr(self, address: int) -> int:
        return (address + (self._code.runtime_distance or 0)) & U64_MASK

    def _name_at(self, address: int, time_ns: int) -> str | None:
        content = self._slots.content(address) if self._slots else None
        if isinstance(content, str):
            return f"{self._readable(content)}@got"
        if content is not None and (symbol := self._image.symbol_at(content)):
            return f"{self._with_offset(symbol.name, content - symbol.start)}@got"
        if self._code.runtime_distance is not None and (name := self._name_in_kernel(address, time_ns)):
            return name
        return self._name_in_image(address)

    def _name_in_image(self, address: int) -> str | None:
        symbol = self._image.symbol_at(address)
        return self._with_offset(symbol.name, address - symbol.start) if symbol else None

    def _name_in_kernel(self, address: int, time_ns: int) -> str | None:
        profile = self._code.profile
        epoch = profile.timeline.epochs_at(np.array([time_ns], np.uint64))
        location = profile.locate_in_kernel(epoch, np.array([self._runtime_addr(address)], np.uint64))
        return self._name_of_location(location)

    def _name_of_location(self, location: I32) -> str | None:
        profile = self._code.profile
        if (number := profile.symbols.function_of(location).item()) < 0:
            return None
        function = profile.symbols.functions[number]
        return self._with_offset(function.name, profile.symbols.elf_vaddr_of(location).item() - function.start)

    def _relocated(self, instruction: Instruction) -> Referent | None:
        elf, into = self._image.runtime_elf, instruction.address - self._code.function.start
        if elf is None or not self._code.stored.startswith(instruction.code, into):
            return None
        end = instruction.address + len(instruction.code)
        for place in range(instruction.address, end):
            if place in self._relocations:
                return referent(elf, self._relocations[place], self._image.section_addresses, end)
        return None

    @cached_property
    def _relocations(self) -> dict[int, Relocation]:
        elf, function = self._image.runtime_elf, self._code.function
        if elf is None or elf.type != ET_REL or elf.path != self._code.path:
            return {}
        found = module_relocations(elf, self._image.section_addresses, function.start, function.end)
        return {relocation.place: relocation for relocation in reversed(found)}

    def _readable(self, name: str) -> str:
        return demangle(name) if self._image.demangles else name

    @staticmethod
    def _with_offset(name: str, offset: int) -> str:
        return f"{name}{offset:+#x}" if offset else name
