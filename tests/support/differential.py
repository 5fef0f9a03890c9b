"""Compares inline stacks with llvm-symbolizer's. For any file: `python tests/support/differential.py FILE [COUNT]`."""

import json
import posixpath
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

from offperf.model.diagnostics import Diagnostics
from offperf.objfile.dwarf import DebugInfo
from offperf.objfile.elf import SHF_EXECINSTR, ElfFile


class LocalFiles:
    """Companion files at the paths where the compiler left them."""

    def __init__(self, binary):
        self.binary = Path(binary)

    def supplement(self, path, build_id):
        return self._open(self.binary.parent / path)

    def split_file(self, path):
        return self._open(Path(path))

    def package(self):
        return self._open(Path(f"{self.binary}.dwp"))

    def _open(self, path):
        return ElfFile.open(path) if path.is_file() else None


def code_addresses(path, count=5000):
    """Any bytes of the code sections, padding and stubs included."""
    code = [section for section in ElfFile.open(path).sections if section.flags & SHF_EXECINSTR]
    every = np.concatenate([np.arange(section.size, dtype=np.uint64) + np.uint64(section.addr) for section in code])
    return np.random.default_rng(1).choice(every, min(count, len(every)), replace=False)


def our_stacks(path, addresses, diagnostics=None, section_addresses=None):
    """For each address, (name, file, line) from the innermost frame out. The last frame has no name."""
    info = DebugInfo(ElfFile.open(path), LocalFiles(path), diagnostics or Diagnostics(), section_addresses)
    found = info.look_up(np.asarray(addresses, np.uint64), inline=True, lines=True)
    names, files = [*found.names, ""], [*map(tidy_path, found.files), ""]
    frames = [
        (names[name], files[file], line)
        for name, file, line in zip(found.name.tolist(), found.file.tolist(), found.line.tolist(), strict=True)
    ]
    return [frames[start:end] for start, end in pairwise(found.starts.tolist())]


def llvm_stacks(path, addresses):
    command = ["llvm-symbolizer", f"--obj={path}", "--inlines", "--no-demangle", "--output-style=JSON"]
    question = "".join(f"{address:#x}\n" for address in addresses)
    answers = subprocess.run(command, input=question, text=True, capture_output=True, check=True).stdout
    return [_llvm_stack(json.loads(answer)["Symbol"]) for answer in answers.splitlines()]


def disagreements(addresses, ours, theirs):
    pairs = zip(addresses, ours, theirs, strict=True)
    return [(hex(address), a, b) for address, a, b in pairs if len(a) != len(b) or not all(map(_same_frame, a, b))]


def _llvm_stack(frames):
    stack = [(frame["FunctionName"], tidy_path(frame["FileName"]), frame["Line"]) for frame in frames]
    return [*stack[:-1], ("", *stack[-1][1:])]


def tidy_path(path):
    return path and posixpath.normpath(path)


def _same_frame(ours, theirs):
    (name, file, line), (their_name, their_file, their_line) = ours, theirs
    # Where there is no line, LLVM names the symbol table's STT_FILE entry.
    has_no_line = not file and not line
    # LLVM 14 puts a relative compilation directory before DWARF 5's directory 0, which is the same directory.
    is_doubled = not file.startswith("/") and their_file.endswith("/" + file)
    return (name, line) == (their_name, their_line) and (file == their_file or has_no_line or is_doubled)


if __name__ == "__main__":
    addresses = code_addresses(sys.argv[1], *map(int, sys.argv[2:]))
    ours = our_stacks(sys.argv[1], addresses)
    wrong = disagreements(addresses, ours, llvm_stacks(sys.argv[1], addresses))
    for address, our_stack, their_stack in wrong:
        print(f"{address}\n  offperf {our_stack}\n  llvm    {their_stack}")
    inlined = sum(len(stack) > 1 for stack in ours)
    print(f"{len(addresses) - len(wrong)} of {len(addresses)} addresses agree; {inlined} are in inlined code")
