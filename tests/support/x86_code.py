"""A tiny x86 assembler, which also says what each instruction does, so that a test can run the code on paper."""

import re
from typing import NamedTuple

from support.elf_writer import CODE, ElfWriter

_PLAIN = {
    "op": "4801d8",
    "nop": "90",
    "nop5": "0f1f440000",
    "movabs": "48b8c3c3c3c3c3c3c3c3",
    "load": "488b8424e8000000",
    "avx": "c4e37d18c101",
    "avx512": "62f17c48104001",
    "inc32": "40",
    "pause": "f390",
    "xbegin": "c7f800000000",
    "xend": "0f01d5",
}
_OTHERS = {"call*": "ffd0", "jmp*": "ffe0", "ret": "c3", "ret*": "c3", "syscall": "0f05", "sysret": "480f07"}
_OTHERS |= {"iret": "48cf", "int": "cd80", "ptwrite": "f3480faee0"}
_DIRECT = {"call": "e8", "jmp": "e9", "jcc": "0f85"}
_ENCODINGS = {name: bytes.fromhex(code) for name, code in (_PLAIN | _OTHERS | _DIRECT).items()}
FILE_OFFSET = 0x1000


class Instruction(NamedTuple):
    kind: str
    """Empty for a plain one. `ret*` is a return whose address has been overwritten."""
    next: int
    target: int = 0


class Code:
    """Statements are separated by `;` or lines. A label that starts with a dot is no symbol."""

    def __init__(self, base, source, **outside):
        self.base, self.labels, self.instructions, self.bytes = base, {}, {}, bytearray()
        statements = []
        for label, name, operand in re.findall(r"([\w.@]+):|([\w*]+) *([\w.@]*)", source):
            at = base + len(self.bytes)
            if label:
                self.labels[label] = at
            else:
                self.bytes += _ENCODINGS[name] + bytes(4 * (name in _DIRECT))
                statements.append((at, base + len(self.bytes), name, operand))
        targets = self.labels | outside
        for at, end, name, operand in statements:
            self.instructions[at] = Instruction("" if name in _PLAIN else name, end, targets[operand] if operand else 0)
            if operand:
                self.bytes[end - base - 4 : end - base] = ((targets[operand] - end) % 2**32).to_bytes(4, "little")

    def __getitem__(self, label):
        return self.labels[label]

    @property
    def functions(self):
        """The name, address and size of each."""
        starts = [(name, at) for name, at in self.labels.items() if not name.startswith(".")]
        ends = [at for _, at in starts[1:]] + [self.base + len(self.bytes)]
        return [(name, at, end - at) for (name, at), end in zip(starts, ends, strict=True)]

    def elf(self, build_id=b"", *, address=FILE_OFFSET, **options):
        writer = ElfWriter(build_id, **options)
        writer.section(".text", bytes(self.bytes), flags=CODE, addr=address, offset=FILE_OFFSET)
        for name, at, size in self.functions:
            writer.symbol(name, at - self.base + address, size)
        return writer


def random_program(rng, base, functions, statements=12):
    """`main` calls anything for ever. The others call only later ones, and the last few call none."""

    def body(number):
        later = range(number + 1, functions)
        for line in range(statements):
            yield f".{number}.{line}:"
            yield from rng.choices(["op", "nop", "nop5", "movabs", "load", "avx", "avx512"], k=rng.randrange(9))
            ahead = f".{number}.{min(line + rng.randint(1, 3), statements)}"
            calls = [f"call f{rng.choice(later)}"] if later and rng.random() < 0.55 else []
            yield rng.choice([f"jcc {ahead}"] * 4 + [f"jcc .{number}.{line}", f"jmp {ahead}", *calls])
        yield f".{number}.{statements}: {'jmp*' if later and rng.random() < 0.1 else 'ret'}"

    functions_text = (f"f{number}: " + ";".join(body(number)) for number in range(functions))
    return Code(base, "main: op; call*; jcc main; syscall; jmp main;" + ";".join(functions_text))
