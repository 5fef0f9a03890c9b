"""A recording's tracing data; or, as two parts, one event's format and a payload."""

import re
from random import Random

import numpy as np
from mutations import anywhere, in_place
from seeds import MARKER

from offperf.model.strings import decode_name
from offperf.perfdata.tracepoints.event_format import TraceFormat
from offperf.perfdata.tracepoints.fields import Kernel
from offperf.perfdata.tracepoints.tracing_data import TraceFormats

_PRINT_FORMAT = b"\nprint fmt:"
_OPERAND = re.compile(rb"REC->\w+|\b\d+\b")
_CONVERSION = re.compile(rb"%[-+ #0-9.*]*[a-zA-Z0-9]+")
# In each, @ is the operand that it replaces.
_EXPRESSIONS = b"""
0;-1;0x8000000000000000;077u;'x';"";REC->a;REC->p;REC->bytes;REC->ent.pid;unknown;true;-@;~@;!@;*@;&@;@[1];&@[REC->a]
@ + 1;@ / REC->a;@ % 0;@ << REC->a;@ >> 70;@ <= -1;@ || REC->p;(@ ? REC->a : 2);(@ ?: 1);(REC->a ? "a" : @);sizeof(@)
(u8)@;(short)@;(bool)@;(u32 *)@;(long long)@;(enum e)@;(pid_t)@;__fswab16(@);__builtin_expect(@, 1)
__builtin_constant_p(@);__get_str(s);__get_cpumask(d);__print_hex_str(REC->bytes, @);__print_dynamic_array(d, @)
__trace_print_untrusted_str(p, REC->bytes, @);__print_flags(@, ",", { 1, "a" }, { })
""".replace(b"\n", b";").strip(b";").split(b";")  # fmt: skip
_CONVERSIONS = b"""
%d %+5.3i %-*u %#o %#6x %.*X %hhd %zu %c %-9s %.2s %p %pS %pa %pMR %pUL %pi4h %pI6 %pISp %*phC %*pb %pbl %%
""".split()


def read(data: bytes) -> None:
    source, marker, payload = data.partition(MARKER)
    if not marker:
        TraceFormats(data)
        return
    kernel = Kernel(len(payload) % 2 == 1, 4 if len(payload) % 3 == 1 else 8, {0: b"kernel string"})
    event = TraceFormat("fuzz:event", decode_name(source), kernel)
    # The whole payload, its second half, and an empty one.
    half = len(payload) // 2
    samples = np.frombuffer(payload + bytes(8), np.uint8), np.array([0, half, 0]), np.array([len(payload), half, 0])
    if _PRINT_FORMAT not in source:
        event.raw_text(*samples)
        for name in event.fields:
            event.column(name, *samples)
    elif not event.problem:  # Otherwise the text is that of the fields, which the inputs above are for.
        event.text(*samples, lambda addresses: [("symbol", 1) if at % 2 else None for at in addresses.tolist()])


def mutate(data: bytes, max_size: int, chance: Random) -> bytes:
    """Mostly puts one operand or conversion in the place of another, since few random bytes leave a format valid C."""
    source, marker, payload = data.partition(MARKER)
    if marker and chance.random() < 0.2:
        return source + marker + anywhere(payload or bytes(8), 128)
    pattern, choices = chance.choice([(_OPERAND, _EXPRESSIONS), (_CONVERSION, _CONVERSIONS)])
    places = list(pattern.finditer(source, source.find(_PRINT_FORMAT))) if _PRINT_FORMAT in source else []
    if not marker or not places:
        return in_place(data, max_size, chance)
    place = chance.choice(places)
    return data[: place.start()] + chance.choice(choices).replace(b"@", place[0]) + data[place.end() :]
