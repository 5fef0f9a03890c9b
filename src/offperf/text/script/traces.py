"""The flags, callindent, ipc and synth fields and the error lines, for samples decoded from a trace."""

from collections.abc import Sized

import numpy as np

from offperf import _native
from offperf.model.batch import SampleBatch
from offperf.model.columns import I32, U64
from offperf.model.escaping import one_line
from offperf.model.strings import Blanks, Part, Strings, Text, decimal, encode_name, hexadecimal
from offperf.model.traces import BranchFlag as F
from offperf.model.traces import TraceEvent, Trouble
from offperf.perfdata.attr import EventAttr
from offperf.resolve.profile import ResolvedProfile
from offperf.text.script.addresses import AddressText
from offperf.text.script.parts import GrowingTexts, only_where, per_distinct

_KINDS = {
    F.BRANCH | F.CALL: "call",
    F.BRANCH | F.RETURN: "return",
    F.BRANCH | F.CONDITIONAL: "jcc",
    F.BRANCH: "jmp",
    F.BRANCH | F.CALL | F.INTERRUPT: "int",
    F.BRANCH | F.RETURN | F.INTERRUPT: "iret",
    F.BRANCH | F.CALL | F.SYSCALL: "syscall",
    F.BRANCH | F.RETURN | F.SYSCALL: "sysret",
    F.BRANCH | F.ASYNC: "async",
    F.BRANCH | F.CALL | F.ASYNC | F.INTERRUPT: "hw int",
    F.BRANCH | F.TX_ABORT: "tx abrt",
    F.BRANCH | F.CALL | F.VM_ENTRY: "vmentry",
}
_STATES = {F.IN_TX: "x", F.INTERRUPTS_OFF: "D"}
_OUTCOMES = {F.MISPREDICTED: "miss", F.NOT_TAKEN: "not_taken"}
_LETTERS = "bcrosyiABExghDt"
_PERF_ERRORS = {
    Trouble.BAD_PACKET: (3, "Bad packet"),
    Trouble.NO_CODE: (5, "Failed to get instruction"),
    Trouble.IN_GUEST: (5, "Failed to get instruction"),
    Trouble.MISMATCH: (6, "Trace doesn't match instruction"),
    Trouble.UNKNOWN_RETURN: (6, "Trace doesn't match instruction"),
    Trouble.OVERFLOW: (7, "Overflow packet"),
    Trouble.LOST_DATA: (8, "Lost trace data"),
    Trouble.ENDLESS_LOOP: (10, "Never-ending loop"),
}
_CONTROL_FLOW_EVENTS = (
    *("", "INTR", "IRET", "SMI", "RSM", "SIPI", "INIT", "VMENTRY", "VMEXIT", "VMEXIT_INTR", "SHUTDOWN", ""),
    *("UINTR", "UIRET"),
)
_EVENT_DATA = ("PFA", "VMXQ", "VMXR")
_SYNTH_WIDTH = 34
_INDENT = 4
_INTERRUPTED = b" (interrupted)"


def _column(samples: SampleBatch, name: str) -> U64:
    return samples.extra.get(name, np.zeros(samples.size, np.uint32))


def flag_names(flags: int) -> tuple[str, str]:
    """perf's name for a kind of branch, and its letters for the state of the processor."""
    state = "".join(letter for flag, letter in _STATES.items() if flags & flag)
    if outcomes := ",".join(word for flag, word in _OUTCOMES.items() if flags & flag):
        return f"{flag_names(flags & ~sum(_OUTCOMES))[0]}/{outcomes}/", state
    kind = flags & ~sum(_STATES)
    edge = "tr strt" if kind & F.TRACE_BEGIN else "tr end" if kind & F.TRACE_END else ""
    if (name := _KINDS.get(F(kind & ~(F.TRACE_BEGIN | F.TRACE_END).value))) is None:
        return "".join(letter for bit, letter in enumerate(_LETTERS) if flags >> bit & 1), ""
    return (name if not edge else edge if name == "jmp" else f"{edge:8}{name}"), state


def flags_field(samples: SampleBatch) -> Text:
    def spell(flags: int) -> str:
        name, state = flag_names(flags)
        return f"  {name}{(f'({state})' if state else '').rjust(21 - len(name))} "

    return per_distinct(spell, _column(samples, "flags"))


def ipc_field(samples: SampleBatch) -> list[Part]:
    known = _column(samples, "cycles") > 0
    instructions, cycles = (_column(samples, name)[known] for name in ("instructions", "cycles"))
    whole, hundredths = np.divmod(100 * instructions // cycles, 100)
    ratio: list[Part] = [decimal(whole), b".", decimal(hundredths, 2, zero_padded=True)]
    return [only_where(known, [b" \t IPC: ", *ratio, b" (", decimal(instructions), b"/", decimal(cycles), b") "])]


def payload_fields(attr: EventAttr, value: int, more: int) -> dict[str, int | str]:
    """What an event's packet says. The synth field prints them in this order, under these names."""
    match attr.config:
        case TraceEvent.PTWRITE:
            return {"IP": more, "payload": value}
        case TraceEvent.CBR:
            nominal = attr.config1
            return {
                "cbr": value,
                "freq": 100 * value,
                "percent": (100 * value + nominal // 2) // nominal if nominal else 0,
            }
        case TraceEvent.PSB:
            return {"psb offs": value}
        case TraceEvent.MWAIT:
            return {"hints": value & 0xFF, "extensions": value >> 32 & 3}
        case TraceEvent.PWRE:
            return {"hw": value >> 7 & 1, "cstate": value >> 12 & 15, "sub-cstate": value >> 8 & 15}
        case TraceEvent.EXSTOP:
            return {"IP": more}
        case TraceEvent.PWRX:
            return {"deepest cstate": value & 15, "last cstate": value >> 4 & 15, "wake reason": value >> 8 & 15}
        case TraceEvent.EVT:
            kind, data = more & 0x1F, more >> 16
            name = "".join(_CONTROL_FLOW_EVENTS[kind : kind + 1]) or kind
            fields: dict[str, int | str] = {"cfe": name, "IP": more >> 7 & 1, "vector": more >> 8 & 0xFF}
            return fields | ({"".join(_EVENT_DATA[data - 1 : data]) or f"EVD_{data - 1}": value} if data else {})
    return {"IFLAG": f"{1 - value}->{value} {'via' if more else 'non'} branch"}


_IN_HEX = ("payload", "psb offs", "hints", "extensions", "wake reason", *_EVENT_DATA)


def payload_members(attr: EventAttr, value: int, more: int) -> dict[str, int | str]:
    """For JSON."""
    return {
        name.lower().replace(" ", "_").replace("-", "_"): f"{it:#x}" if name in _IN_HEX else it
        for name, it in payload_fields(attr, value, more).items()
    }


def synth_field(attr: EventAttr, samples: SampleBatch) -> Text:
    def spell(value: int, more: int) -> str:
        fields = payload_fields(attr, value, more)
        if attr.config == TraceEvent.CBR:
            text = f" cbr: {value:2} freq: {fields['freq']:4} MHz " + (
                f"({fields['percent']:3}%) " if attr.config1 else ""
            )
        else:
            shown = (f" {name}: {f'{it:#x}' if name in _IN_HEX and it else it}" for name, it in fields.items())
            text = "".join(shown) + " " + (f"{_as_text(value)} " if attr.config == TraceEvent.PTWRITE else "")
        return text.ljust(_SYNTH_WIDTH)

    return per_distinct(spell, samples.extra["payload"], samples.extra["payload_rest"])


def _as_text(payload: int) -> str:
    """Programs often write a few letters."""
    text = payload.to_bytes(8, "little").rstrip(b"\0").decode("latin-1")
    return text if text.isascii() and text.isprintable() else ""


def error_of(trouble: int) -> tuple[int, str]:
    """perf's code and message."""
    return _PERF_ERRORS[Trouble(trouble)]


def error_lines(profile: ResolvedProfile, samples: SampleBatch) -> list[Part]:
    threads = profile.threads
    seconds, rest = np.divmod(samples.time_ns, np.uint64(10**9))
    ip, is_timed = profile.locations.runtime_addr[samples.location], samples.time_ns > 0
    return [
        *(b" instruction trace error type 1 time ", decimal(seconds)),
        only_where(is_timed, [b".", decimal(rest[is_timed], 9, zero_padded=True)]),
        *(b" cpu ", decimal(samples.cpu), b" pid ", decimal(threads.pid[samples.thread])),
        *(b" tid ", decimal(threads.tid[samples.thread]), b" ip ", only_where(ip > 0, [b"0x"]), hexadecimal(ip)),
        per_distinct(lambda trouble: " code {}: {}\n".format(*error_of(trouble)), samples.extra["payload"]),
    ]


class CallIndent:
    """The function that each branch enters or leaves, indented by how deep it is. It must see the lines in order."""

    def __init__(self, profile: ResolvedProfile, addresses: AddressText) -> None:
        self._profile, self._fields = profile, addresses.fields
        symbols, dso_width = profile.symbols, addresses.options.dso_width

        def spell_functions(ids: I32) -> Strings:
            return Strings.of(one_line(symbols.functions[at - 1].name) if at else "" for at in ids.tolist())

        def spell_binaries(ids: I32) -> Strings:
            names = (encode_name(one_line(addresses.dso_name(at - 1))) for at in ids.tolist())
            return Strings.of(b"(" + name.ljust(dso_width) + b")\t" for name in names)

        self._names = GrowingTexts(_WithNone(symbols.functions), spell_functions)
        self._binaries = GrowingTexts(_WithNone(profile.binaries), spell_binaries)
        self._width = 0

    def parts(self, samples: SampleBatch, targets: U64) -> list[Part]:
        symbols, flags = self._profile.symbols, _column(samples, "flags")
        enters = flags & (F.CALL | F.TRACE_BEGIN).value != 0
        leaves = ~enters & (flags & (F.RETURN | F.TRACE_END).value != 0)
        places = np.where(enters, self._profile.locate(samples, targets), np.where(leaves, samples.location, -1))
        names = self._names.at(symbols.function_of(places) + 1)
        assert names.ids is not None
        lengths = np.diff(names.table.starts)[names.ids]
        depth = _column(samples, "depth") + (flags & F.RETURN.value != 0)
        indent = depth.astype(np.int32) * _INDENT
        middle: list[Part] = [names]
        if len(nameless := np.flatnonzero(lengths == 0)):
            addresses = np.zeros(samples.size, np.uint64)
            addresses[nameless] = np.where(
                places[nameless] < 0, 0, self._profile.locations.runtime_addr[places[nameless]]
            )
            if (has_address := addresses > 0).any():
                middle.append(only_where(has_address, [hexadecimal(addresses[has_address], 16)]))
                lengths += 16 * has_address
            indent *= lengths > 0
        # Without the flags, the name of a function that an interrupt stopped would look like a call of it.
        if "flags" not in self._fields and (is_stopped := leaves & (flags & F.ASYNC.value != 0) & (lengths > 0)).any():
            middle.append(Text(Strings.of([b"", _INTERRUPTED]), is_stopped.astype(np.int32)))
            lengths += len(_INTERRUPTED) * is_stopped
        lengths = (lengths + indent).astype(np.int32)
        widths = _native.steady_widths(lengths, self._width)
        self._width = widths.item(-1)
        parts = [Blanks(indent), *middle, Blanks(widths - lengths)]
        if "dso" in self._fields and not self._fields & {"ip", "addr"}:
            parts.insert(0, self._binaries.at(symbols.binary_of(samples.location) + 1))
        return parts


class _WithNone:
    """Counts one more row than a table has, for the id -1."""

    def __init__(self, table: Sized) -> None:
        self._table = table

    def __len__(self) -> int:
        return len(self._table) + 1
