"""Real programs with made-up samples, which fall on chosen lines of their source."""

import numpy as np

import offperf
from offperf.objfile.elf import ElfFile
from offperf.objfile.elf_symbols import elf_symbol_table
from offperf.perfdata.attr import SampleField
from support.builder import MARK_USER
from support.debug_programs import LOAD_ADDRESS, mapped, run_in


class Program:
    """`text` is compiled in `folder`. A place is a symbol, or `symbol:words` for the line of it that has the words."""

    def __init__(self, folder, text, *, name="app", source="app.c", command="gcc -O2 -g -fPIE -pie"):
        folder.mkdir(exist_ok=True)
        (folder / source).write_text(text)
        run_in(folder, command, source, "-o", name)
        self.folder, self.path, self._lines = folder, folder / name, text.splitlines()

    def line_of(self, words):
        return next(number for number, line in enumerate(self._lines, 1) if words in line)

    def record(self, stacks, name="perf.data", period=1_000_000):
        """`stacks` has the samples of each: places from the outermost to the sampled one, with ` > ` between them."""
        deep = any(" > " in stack for stack in stacks)
        builder = mapped(self.path, fields=SampleField.CALLCHAIN if deep else 0)
        builder.comm(self.path.name[:15])
        for stack, count in stacks.items():
            leaf, *callers = (LOAD_ADDRESS + self.address(place) for place in reversed(stack.split(" > ")))
            for _ in range(count):
                builder.sample(leaf, period=period, chain=[MARK_USER, leaf, *(caller + 1 for caller in callers)])
        return builder.write(self.folder, name)

    def address(self, place):
        """Of the line's instructions, one that is inlined deepest."""
        symbol, _, words = place.partition(":")
        table = elf_symbol_table([ElfFile.open(self.path)], None)
        names = [table.name(row, demangled=False) for row in range(len(table))]
        row = names.index(min((name for name in names if symbol in name), key=len))
        addresses = range(table.start.item(row), table.end.item(row))
        if not words:
            return addresses[0]
        symbols = offperf.open(mapped(self.path).write(self.folder, "empty.data"))._resolved
        list(symbols.batches(stacks=False))
        found = symbols.symbols.image(0).source_stacks(np.array(addresses, np.uint64), inline=True, lines=True)
        own = np.array([path.startswith(str(self.folder)) for path in found.files] + [False])[found.file]
        innermost = np.minimum.reduceat(np.where(own, np.arange(len(own)), len(own)), found.starts[:-1])
        on_line = np.append(found.line, 0)[innermost] == self.line_of(words)
        assert on_line.any(), place
        return addresses[int(np.argmax(on_line * np.diff(found.starts)))]
