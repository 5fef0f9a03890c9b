"""Compiles the arguments of a `print fmt` into column operations, with C's rules for integers."""

from collections.abc import Mapping

from offperf.perfdata.tracepoints import arithmetic, spelling
from offperf.perfdata.tracepoints.c_types import BYTE, INT, WIDEST, IntType, int_type
from offperf.perfdata.tracepoints.fields import Kernel, TraceField
from offperf.perfdata.tracepoints.syntax import MAX_NESTING, Node, Unsupported
from offperf.perfdata.tracepoints.values import (
    Integer,
    Pointer,
    Value,
    Words,
    choose_words,
    per_distinct_bytes,
    per_distinct_number,
)

MAX_STEPS = 50_000
"""Operations in one format. None loops, so this also bounds the work for each sample."""

_SOFTIRQS = ("HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU")
# Kernels before 4.1 left these names in their formats.
_CONSTANTS = {f"{name}_SOFTIRQ": number for number, name in enumerate(_SOFTIRQS)} | {
    "BLOCK_IOPOLL_SOFTIRQ": 5,
    "HRTIMER_NORESTART": 0,
    "HRTIMER_RESTART": 1,
    "false": 0,
    "true": 1,
}
_BYTE_SWAPS = {f"{prefix}{8 * size}": size for prefix in ("__fswab", "__builtin_bswap") for size in (2, 4, 8)}


def field_value(field: TraceField) -> Integer | Pointer:
    if field.is_array:
        return _bytes_of(field)
    return Integer(lambda payloads: payloads.number_at(field.offset, field.element), field.element)


def _bytes_of(field: TraceField) -> Pointer:
    return Pointer(lambda payloads: payloads.extents(field), field.element)


class Compiler:
    """Turns a parsed expression into a function that works out its value for many samples at once."""

    def __init__(self, fields: Mapping[str, TraceField], kernel: Kernel) -> None:
        self.kernel = kernel
        self.byte_order: spelling.ByteOrder = "big" if kernel.big_endian else "little"
        self._fields = fields
        self._depth = 0
        self._steps = 0
        self._unknown_names = 0

    def integer(self, node: Node) -> Integer:
        value = self._value(node)
        if not isinstance(value, Integer):
            raise Unsupported("it uses an array or a string as a number")
        return value

    def memory(self, node: Node) -> Pointer:
        value = self._value(node)
        if not isinstance(value, Pointer):
            raise Unsupported("it reads kernel memory")
        return value

    def words(self, node: Node) -> Words:
        return self._as_words(self._value(node))

    def bits_of(self, bitmap: bytes) -> int:
        return spelling.bits_of(bitmap, self.kernel.long_size, self.byte_order)

    def _as_words(self, value: Value) -> Words:
        if isinstance(value, Pointer):
            return Words(lambda payloads: [payloads.cut(value.extents(payloads), stop_at_nul=True)])
        if isinstance(value, Words):
            return value
        if value.constant == 0:
            return Words.of("")
        address = arithmetic.cast(value, IntType(self.kernel.long_size, signed=False))
        return per_distinct_number(address, lambda pointer: self.kernel.strings.get(pointer, f"{pointer:x}"))

    def _value(self, node: Node) -> Value:
        self._steps += 1
        self._depth += 1
        if self._steps > MAX_STEPS or self._depth > MAX_NESTING:
            raise Unsupported(f"it takes more than {MAX_STEPS} steps, or nests more than {MAX_NESTING} deep")
        value = self._compile(node)
        self._depth -= 1
        return value

    def _compile(self, node: Node) -> Value:
        match node:
            case ("number", token, _):
                return arithmetic.literal(token, self.kernel.long_size)
            case ("string", text, _):
                return Words.of(text)
            case ("name", name, _):
                # Like perf, take a kernel variable as 0: `vmemmap_base + pfn` then still tells pages apart.
                self._unknown_names += name not in _CONSTANTS
                return Integer.of(_CONSTANTS.get(name, 0), INT)
            case ("field", _, _):
                return field_value(self._field(node))
            case ("cast", type_name, (operand,)):
                return self._cast(type_name, self._value(operand))
            case ("sizeof", "", (operand,)):
                size = self._field(operand).size if operand.kind == "field" else self.integer(operand).type.size
                return Integer.of(size, WIDEST)
            case ("sizeof", type_name, _) if type_ := int_type(type_name, self.kernel.long_size):
                return Integer.of(type_.size, WIDEST)
            case ("index", _, (array, index)):
                return self._item(array, self.integer(index))
            case ("unary", "*", (pointer,)):
                return self._first_item(self.memory(pointer))
            case ("unary", "&", (Node("index", _, (array, index)),)):
                return self._advance(self.memory(array), self.integer(index))
            case ("unary", "&", (operand,)):
                return _bytes_of(self._field(operand))
            case ("unary", operator, (operand,)):
                return arithmetic.unary(operator, self.integer(operand))
            case ("binary", operator, (left, right)):
                return self._binary(operator, self._value(left), self.integer(right))
            case ("choice", _, (condition, if_true, if_false)):
                return self._choose(self._value(condition), self._value(if_true), self._value(if_false))
            case ("call", name, arguments):
                return self._call(name, arguments)
        raise Unsupported(f"it has a {node.kind} that only the kernel can evaluate")

    def _field(self, node: Node) -> TraceField:
        if node.kind not in ("field", "name") or node.text not in self._fields:
            raise Unsupported(f"'{node.text}' is not one of its fields")
        return self._fields[node.text]

    def _cast(self, type_name: str, value: Value) -> Value:
        if isinstance(value, Pointer):
            return value._replace(element=int_type(type_name.replace("*", "", 1), self.kernel.long_size) or BYTE)
        if isinstance(value, Integer) and type_name in ("bool", "_Bool"):
            return arithmetic.binary("!=", value, Integer.of(0, INT))
        type_ = int_type(type_name, self.kernel.long_size)
        return arithmetic.cast(value, type_) if type_ and isinstance(value, Integer) else value

    @staticmethod
    def _advance(array: Pointer, count: Integer) -> Pointer:
        size = array.element.size
        return Pointer(
            lambda payloads: array.extents(payloads).after(count.signed_column(payloads) * size), array.element
        )

    def _item(self, array: Node, index: Integer) -> Value:
        memory = self.memory(array)
        if array.kind == "field" and index.constant is not None:
            # A fixed place in a fixed array is read like a field of its own, which is much quicker.
            field, size = self._field(array), memory.element.size
            if not field.is_dynamic and (index.constant + 1) * size <= field.size:
                return field_value(field._replace(offset=field.offset + index.constant * size, is_array=False))
        return self._first_item(self._advance(memory, index))

    @staticmethod
    def _first_item(array: Pointer) -> Integer:
        return Integer(lambda payloads: payloads.first_number(array.extents(payloads), array.element), array.element)

    def _binary(self, operator: str, left: Value, right: Integer) -> Value:
        if isinstance(left, Integer):
            return arithmetic.binary(operator, left, right)
        if isinstance(left, Pointer) and operator == "+":
            return self._advance(left, right)
        raise Unsupported(f"it applies '{operator}' to a pointer")

    def _choose(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        if not isinstance(condition, Integer):
            return if_true  # A pointer into the payload is never null.
        if isinstance(if_true, Integer) and isinstance(if_false, Integer):
            return arithmetic.choose(condition, if_true, if_false)
        return choose_words(condition, self._as_words(if_true), self._as_words(if_false))

    def _call(self, name: str, arguments: tuple[Node, ...]) -> Value:
        match name.replace("__get_rel_", "__get_").removesuffix("_u64"), arguments:
            case "__get_str" | "__get_dynamic_array" | "__get_sockaddr", (field,):
                return _bytes_of(self._field(field))
            case "__get_dynamic_array_len", (field,):
                array = _bytes_of(self._field(field))
                return Integer(lambda payloads: array.extents(payloads).sizes.view("u8"), IntType(4, signed=False))
            case "__get_bitmask", (field,):
                bitmap = _bytes_of(self._field(field))
                return per_distinct_bytes(bitmap, lambda raw: spelling.bit_mask(self.bits_of(raw), 8 * len(raw)))
            case "__get_cpumask", (field,):
                bitmap = _bytes_of(self._field(field))
                return per_distinct_bytes(bitmap, lambda raw: spelling.bit_list(self.bits_of(raw)))
            case "__print_flags", (value, Node("string", separator, _), *entries):
                number, flags = self._number_and_table(value, entries)
                return per_distinct_number(number, lambda bits: spelling.flag_names(bits, separator, flags))
            case "__print_symbolic", (value, *entries):
                number, symbols = self._number_and_table(value, entries)
                names = dict(reversed(symbols))
                return per_distinct_number(number, lambda key: names.get(key, hex(key)))
            case "__print_hex" | "__print_hex_str", (pointer, count):
                limited = self.memory(pointer).limited_to(self.integer(count))
                return per_distinct_bytes(limited, lambda raw: raw.hex() if name.endswith("_str") else raw.hex(" "))
            case "__print_array", (pointer, count, item_size):
                size = self._item_size(item_size)
                return self._array(self.memory(pointer).limited_to(self.integer(count), size), size)
            case "__print_dynamic_array", (field, item_size):
                return self._array(_bytes_of(self._field(field)), self._item_size(item_size))
            case "__trace_print_untrusted_str", (_, pointer, count):
                return per_distinct_bytes(self.memory(pointer).limited_to(self.integer(count)), spelling.escaped)
            case "__builtin_expect", (value, _):
                return self._value(value)
            case "__builtin_constant_p", (value,):
                return Integer.of(self.integer(value).constant is not None, INT)
            case _, (value,) if name in _BYTE_SWAPS:
                return arithmetic.swap_bytes(self.integer(value), _BYTE_SWAPS[name])
        raise Unsupported(f"it calls the kernel's {name}()")

    def _item_size(self, node: Node) -> int:
        size = self.integer(node).constant
        if size not in (1, 2, 4, 8):
            raise Unsupported("it prints an array whose items are not integers")
        return size

    def _array(self, memory: Pointer, item_size: int) -> Words:
        return per_distinct_bytes(
            memory, lambda raw: " ".join(map(str, spelling.items_of(raw, item_size, self.byte_order)))
        )

    def _number_and_table(self, value: Node, entries: list[Node]) -> tuple[Integer, list[tuple[int, str]]]:
        """Both sides are cut to the value's width, so that a negative int shows 32 bits."""
        number = self.integer(value)
        unsigned = IntType(number.type.promoted().size, signed=False)
        table = []
        for entry in entries:
            if entry.kind != "list":
                raise Unsupported("it names values from a table in kernel memory")
            # A table may end in an empty entry, or in one whose name is NULL.
            if len(entry.operands) != 2 or entry.operands[1].kind != "string":
                break
            unknown_before = self._unknown_names
            key = arithmetic.cast(self.integer(entry.operands[0]), unsigned).constant
            if key is not None and self._unknown_names == unknown_before:
                table.append((key, entry.operands[1].text))
        return arithmetic.cast(number, unsigned), table
