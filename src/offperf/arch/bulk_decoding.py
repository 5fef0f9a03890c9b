"""Disassembles a whole function without a Python object for each instruction.

Capstone's Python binding only hands out instructions one by one, which costs several times the decoding. So this calls
its C interface through the library that the binding has loaded, and reads the array that it returns with NumPy.
"""

import ctypes
from collections.abc import Callable, Iterator

import capstone
import numpy as np

from offperf.arch.decoded import DecodedCode
from offperf.arch.instruction import LONGEST_INSTRUCTION, Instruction, undecoded
from offperf.model.columns import U64_MASK, group_rows

_BATCH = 1 << 14
_KEY_BYTES = LONGEST_INSTRUCTION + 1
_ENTRY = np.dtype(
    {
        "names": ["address", "size", "bytes"],
        "formats": [np.uint64, np.uint16, (np.uint8, _KEY_BYTES)],
        "offsets": [getattr(capstone._cs_insn, field).offset for field in ("address", "size", "bytes")],
        "itemsize": ctypes.sizeof(capstone._cs_insn),
    }
)
_LEADING_BYTES = np.tril(np.full((_KEY_BYTES, _KEY_BYTES), 0xFF, np.uint8), -1)
"""Row n keeps the first n bytes."""


def decode(
    engine: capstone.Cs,
    code: bytes,
    address: int,
    with_flow: Callable[[Instruction, None], Instruction],
    unknown_size: Callable[[bytes], int],
    is_tied: Callable[[Instruction], bool],
) -> DecodedCode:
    """For architectures on which an instruction's bytes decide what it is, whatever comes before it.

    `is_tied` is true for those whose text differs with their address in more than the target of a branch.
    """
    forms: list[Instruction] = []
    shared: dict[bytes, int] = {}
    addresses, form_ids = [np.empty(0, np.uint64)], [np.empty(0, np.int32)]

    def add_form(entries: "ctypes.Array[capstone._cs_insn]", row: int, encoded: bytes) -> int:
        entry = entries[row]
        if mnemonic := entry.mnemonic:
            forms.append(with_flow(Instruction(entry.address, encoded, mnemonic.decode(), entry.op_str.decode()), None))
        else:
            forms.append(undecoded(entry.address, encoded))
        return len(forms) - 1

    for batch in _batches(engine, code, address, unknown_size):
        table = np.frombuffer(batch, _ENTRY)
        entries = (capstone._cs_insn * len(table)).from_buffer(batch)
        sizes = np.minimum(table["size"], LONGEST_INSTRUCTION)
        keys = (table["bytes"] & _LEADING_BYTES[sizes]).view(np.uint64)
        groups = group_rows(keys[:, 0], keys[:, 1], sizes)
        first = groups.first_row
        starts = table["address"][first] - np.uint64(address)
        ids, unshared = [], []
        for row, start, end in zip(first.tolist(), starts.tolist(), (starts + sizes[first]).tolist(), strict=True):
            if (number := shared.get(encoded := code[start:end])) is None:
                number = add_form(entries, row, encoded)
                if is_tied(forms[number]):
                    unshared.append(number)
                else:
                    shared[encoded] = number
            ids.append(number)
        form = np.array(ids, np.int32)[groups.of_row]
        if unshared:
            for row in np.setdiff1d(np.flatnonzero(np.isin(form, unshared)), first).tolist():
                form[row] = add_form(entries, row, forms[form[row]].code)
        addresses.append(table["address"].copy())
        form_ids.append(form)
    return DecodedCode(np.concatenate(addresses), np.concatenate(form_ids), forms)


def _batches(
    engine: capstone.Cs, code: bytes, address: int, unknown_size: Callable[[bytes], int]
) -> Iterator[bytearray]:
    """Arrays of `cs_insn` that cover the code. An entry without a mnemonic stands for bytes that Capstone rejects."""
    buffer = ctypes.create_string_buffer(code, len(code))
    batch, done = bytearray(), 0
    while done < len(code):
        found, at = ctypes.POINTER(capstone._cs_insn)(), (address + done) & U64_MASK
        rest = ctypes.cast(ctypes.byref(buffer, done), ctypes.POINTER(ctypes.c_char))
        if count := capstone._cs.cs_disasm(engine.csh, rest, len(code) - done, at, _BATCH, ctypes.byref(found)):
            batch += (ctypes.c_char * (count * _ENTRY.itemsize)).from_address(ctypes.addressof(found.contents))
            done += ((found[count - 1].address - at) & U64_MASK) + found[count - 1].size
            capstone._cs.cs_free(found, count)
        else:
            ahead = code[done : done + LONGEST_INSTRUCTION]
            skipped = ahead[: unknown_size(ahead.ljust(LONGEST_INSTRUCTION, b"\0"))]
            batch += capstone._cs_insn(address=at, size=len(skipped), bytes=tuple(skipped))
            done += len(skipped)
        if done >= len(code) or len(batch) >= _BATCH * _ENTRY.itemsize:
            yield batch
            batch = bytearray()
