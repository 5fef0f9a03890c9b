"""Writes instructions with the names of what they jump to, call or read."""

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offperf.analysis.annotate.code import FunctionCode
from offperf.arch.gnu_syntax import gnu_spelling
from offperf.arch.instruction import Instruction
from offperf.arch.registers import Arch
from offperf.model.columns import I32, I64, U64_MASK
from offperf.model.tables import BinaryKind, CpuMode
from offperf.objfile.code_references import GotSlots, Referent, Relocation, module_relocations, referent
from offperf.objfile.demangle import demangle
from offperf.objfile.elf import ET_REL

_LAST_NUMBER = re.compile(r"#?(0x[0-9a-f]+|\d+)$")


class Described(NamedTuple):
    text: str
    target: int | None
    target_name: str | None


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
        self._described: dict[tuple[object, int], Described] = {}

    def describe(self, instruction: Instruction, position: int) -> Described:
        """The kernel's trampolines come and go, so they are named as of a position among the samples."""
        if self._relocations and (relocated := self._relocated(instruction)):
            name = self._with_offset(self._readable(relocated.name), relocated.offset)
            return self._labelled(instruction, _Label(relocated.elf_vaddr, relocated.elf_vaddr, name))
        # Large functions repeat most of their instructions.
        key = (instruction[2:], position)
        if (described := self._described.get(key)) is None:
            address = instruction.reference if instruction.target is None else instruction.target
            if address is not None and (address, position) not in self._labels:
                self._labels[address, position] = self._label(address, position)
            label = None if address is None else self._labels[address, position]
            described = self._described[key] = self._labelled(instruction, label)
        return described

    def _labelled(self, instruction: Instruction, label: _Label | None) -> Described:
        mnemonic, operands = gnu_spelling(instruction, self._code.arch, intel=self._code.intel)
        if label is None:
            return Described(f"{mnemonic:6} {operands}".rstrip(), None, None)
        text = ("" if label.shown is None else f"{label.shown:x} ") + (f"<{label.name}>" if label.name else "")
        spelled = instruction.target is not None and _LAST_NUMBER.search(operands)
        if spelled and int(spelled[1], 0) == instruction.target:
            operands = operands[: spelled.start()] + text
        else:
            operands += f"        {'//' if self._code.arch is Arch.AARCH64 else '#'} {text}"
        target = None if instruction.target is None else label.elf_vaddr
        return Described(f"{mnemonic:6} {operands}".rstrip(), target, label.name)

    def _label(self, address: int, position: int) -> _Label:
        function = self._code.function
        if function.start <= address < function.end:
            return _Label(address, address, self._with_offset(function.name, address - function.start))
        if self._image.binary.kind is BinaryKind.JIT:
            return self._label_from_jit_code(address)
        if self._image is (kernel := self._code.profile.symbols.kernel) and kernel is not None:
            # The distance between vmlinux and a module differs in each boot.
            runtime_addr = self._runtime_addr(address)
            own = (runtime_addr - kernel.slides(np.array([runtime_addr], np.uint64)).item()) & U64_MASK
            return _Label(own, own, self._name_in_kernel(address, position) or self._name_in_image(own))
        if self._lies_outside_the_module(address):
            return _Label(None, self._runtime_addr(address), self._name_at(address, position))
        return _Label(address, address, self._name_at(address, position))

    def _label_from_jit_code(self, address: int) -> _Label:
        """A jitdump does not keep its functions' distances, so the target is found as one of the samples saw it."""
        if self._first_sample is None:
            return _Label(None, None, "??")
        profile = self._code.profile
        own = profile.samples.location[self._first_sample]
        distance = profile.locations.runtime_addr[own].item() - profile.symbols.elf_vaddr_of(own).item()
        runtime_addr = (address + distance) & U64_MASK
        location = profile.locate(self._first_sample, np.array([runtime_addr], np.uint64))
        return _Label(None, runtime_addr, self._name_of_location(location))

    @cached_property
    def _first_sample(self) -> I64 | None:
        samples = np.flatnonzero(np.isin(self._code.profile.samples.location, self._sampled_locations[:1]))
        return samples[:1] if len(samples) else None

    def _lies_outside_the_module(self, address: int) -> bool:
        is_module = self._image.binary.kind in (BinaryKind.MODULE, BinaryKind.KSYMBOL)
        return is_module and self._image.symbol_at(address) is None

    def _runtime_addr(self, address: int) -> int:
        return (address + (self._code.runtime_distance or 0)) & U64_MASK

    def _name_at(self, address: int, position: int) -> str | None:
        content = self._slots.content(address) if self._slots else None
        if isinstance(content, str):
            return f"{self._readable(content)}@got"
        if content is not None and (symbol := self._image.symbol_at(content)):
            return f"{self._with_offset(symbol.name, content - symbol.start)}@got"
        if self._code.runtime_distance is not None and (name := self._name_in_kernel(address, position)):
            return name
        return self._name_in_image(address)

    def _name_in_image(self, address: int) -> str | None:
        symbol = self._image.symbol_at(address)
        return self._with_offset(symbol.name, address - symbol.start) if symbol else None

    def _name_in_kernel(self, address: int, position: int) -> str | None:
        profile = self._code.profile
        location = profile.locate_at(
            np.array([position]),
            np.array([-1], np.int32),
            np.array([self._runtime_addr(address)], np.uint64),
            np.array([CpuMode.KERNEL], np.uint8),
        )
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
