import ipaddress
import random
import subprocess

import pytest

from offperf.perfdata.tracepoints.printf import MAX_WIDTH
from offperf.perfdata.tracepoints.tracing_data import TraceFormats
from support.programs import require
from support.tracepoints import EVENT_ID, as_columns, payload, printed, trace_format, tracing_data

INT = {"int n": "i"}
LONG = {"unsigned long n": "Q"}


def for_numbers(print_fmt, *numbers, fields=INT, **options):
    return printed(fields, print_fmt, *(payload(fields, number) for number in numbers), **options)


def for_bytes(print_fmt, raw):
    fields = {f"u8 bytes[{len(raw)}]": f"{len(raw)}s"}
    return printed(fields, print_fmt, payload(fields, raw))[0]


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(
            ["REC->a", "REC->b", "REC->c", "REC->d", "REC->e", "3", "0x80000000", "7U", "2UL", "010", "'x'"]
        )
    left, right, third = (random_expression(rng, rng.randrange(depth)) for _ in range(3))
    operator = rng.choice("+ - * & | ^ == != < <= > >= && ||".split())  # noqa: SIM905
    return rng.choice(
        [
            f"{left} {operator} {right}",
            f"({left} {operator} {right})",
            f"({left} {rng.choice('/%')} {rng.choice(['7', '-3', '5UL'])} + 1)",
            f"(({left}) {rng.choice(['<<', '>>'])} {rng.randrange(31)})",
            f"({left} ? {right} : {third})",
            f"{rng.choice('-~!')} {left}",
            f"({rng.choice(['unsigned char', 'short', 'unsigned', 'long', 'unsigned long long', '_Bool'])}){left}",
        ]
    )


def test_expressions_and_conversions_agree_with_a_c_compiler(tmp_path):
    rng = random.Random(1)
    fields = {"int a": "i", "unsigned b": "I", "long long c": "q", "short d": "h", "unsigned char e": "B"}
    rows = [(0, 0, 0, 0, 0), (-5, 2**32 - 1, -(2**40), -300, 255), (77, 9, 2**62, 12, 3)]
    calls = [f'"%llx", (long long)({random_expression(rng, 4)})' for _ in range(300)]
    for _ in range(300):
        flags, width = "".join(rng.sample("-+ #0", rng.randrange(3))), rng.choice(["", "", "9", "*"])
        conversion = (
            f"%{flags}{width}{rng.choice(['', '', '.0', '.4'])}{rng.choice(['', 'h', 'hh'])}{rng.choice('diuxXo')}"
        )
        calls.append(f'"[{conversion}]", {"REC->a % 20, " * (width == "*")}REC->d')
    calls += [
        f'"[%{spec}s] 100%%", {"REC->a % 20, " * ("*" in spec)}"text"' for spec in ("", "7", "-7", ".2", "*", ".*")
    ]
    (tmp_path / "check.c").write_text(
        f"#include <stdio.h>\nstruct {{ {'; '.join(fields)}; }} rows[] = {{ {', '.join('{%d,%d,%d,%d,%d}' % r for r in rows)} }}, *REC;"  # noqa: UP031, E501
        + "int main(void) {"
        + "".join(f'for (REC = rows; REC < rows + 3; REC++) printf({call}), puts("");\n' for call in calls)
        + "}"
    )
    subprocess.run([require("cc"), "-w", "-fwrapv", "-o", "check", "check.c"], cwd=tmp_path, check=True)
    expected = subprocess.run([tmp_path / "check"], capture_output=True, text=True, check=True).stdout.splitlines()

    for index, call in enumerate(calls):
        assert printed(fields, call, *(payload(fields, *row) for row in rows)) == expected[3 * index :][:3], call


def test_flags_are_named_and_unknown_bits_follow_in_hex():
    print_fmt = '"%s", __print_flags(REC->n, "|", { 3, "BOTH" }, { 1, "A" }, { 1 << 1, "B" }, { 0, ((void *)0) })'
    assert for_numbers(print_fmt, 0, 1, 3, 0x12) == ["", "A", "BOTH", "B|0x10"]


def test_symbolic_names_match_negative_values_and_fall_back_to_hex():
    print_fmt = '"%s", __print_symbolic(REC->n, { -1, "FAILED" }, { 2, "TWO" }, { 2, "AGAIN" }, { })'
    assert for_numbers(print_fmt, -1, 2, 31, -2) == ["FAILED", "TWO", "0x1f", "0xfffffffe"]


def test_a_name_whose_value_the_kernel_left_out_is_never_printed():
    print_fmt = '"%s", __print_symbolic(REC->n, { 1 << SOME_BIT, "GUESS" }, { NET_RX_SOFTIRQ, "NET_RX" })'
    assert for_numbers(print_fmt, 0, 1, 3) == ["0x0", "0x1", "NET_RX"]


def test_each_sample_takes_its_own_side_of_nested_conditionals():
    print_fmt = '"%s", REC->n < 0 ? "error" : REC->n ? __print_flags(REC->n, "", { 1, "S" }, { 2, "D" }) : "R"'
    assert for_numbers(print_fmt, 1, -4, 0, 3, 0) == ["S", "error", "R", "SD", "R"]


def test_the_expansion_of_min_is_evaluated():
    assert for_numbers('"%d", ({ int x = (REC->n); int y = (128); ((x) < (y) ? (x) : (y)); })', 5, 500) == ["5", "128"]


def test_division_by_zero_gives_zero():
    assert for_numbers('"%d %d", 7 / REC->n, 7 % REC->n', 0, -2) == ["0 0", "-3 1"]


def test_strings_are_joined_and_unescaped():
    assert for_numbers(r'"a\t\"b\"" " %c%c", 0x41, REC->n ? ' + "'y' : 0", 1, 0) == ['a\t"b" Ay', 'a\t"b" A']


@pytest.mark.parametrize(
    ("kind", "getter", "offset"), [("__data_loc", "__get_str", 8), ("__rel_loc", "__get_rel_str", 0)]
)
@pytest.mark.parametrize("order", "<>")
def test_dynamic_strings_are_found_in_either_byte_order(kind, getter, offset, order):
    fields = {f"{kind} char[] name": "I"}
    payloads = [payload(fields, len(text) << 16 | offset, order=order, tail=text) for text in (b"ls\0", b"a b\0", b"")]
    assert printed(fields, f'"<%s>", {getter}(name)', *payloads, order=order) == ["<ls>", "<a b>", "<>"]


def test_a_string_that_fills_its_array_stops_at_the_array():
    fields = {"char comm[4]": "4s", "char next[4]": "4s"}
    assert printed(fields, '"%s", REC->comm', payload(fields, b"full", b"more")) == ["full"]


def test_nothing_is_read_beyond_a_payload():
    fields = {"__data_loc char[] name": "I", "int n": "i"}
    lying, short = payload(fields, 900 << 16 | 12, 5, tail=b"abc"), payload(fields, 0xFFFF, 6)[:10]
    lines = printed(fields, '"%s,%d,%d", __get_str(name), REC->n, __get_str(name)[REC->n]', lying, short, lying)
    assert lines == ["abc,5,0", ",0,0", "abc,5,0"]


def test_long_has_the_size_of_the_recorded_kernel():
    assert for_numbers('"%lx %ld", REC->n, ~0UL', -1, long_size=4) == ["ffffffff -1"]


def test_kernel_addresses_are_named():
    def namer(addresses):
        return [("schedule", 0x10) if address == 0x1010 else None for address in addresses]

    lines = for_numbers('"%pS %ps %p", REC->n, (void *)REC->n, REC->n', 0x1010, 0, fields=LONG, namer=namer)
    assert lines == ["schedule+0x10 schedule 0x1010", "0x0 0x0 (nil)"]


def test_a_pointer_to_a_constant_string_prints_that_string():
    strings = '0xffff10 : "Start context switch"\n'
    lines = for_numbers('"%s", REC->n', 0xFFFF10, 0xAB, fields=LONG, strings=strings)
    assert lines == ["Start context switch", "ab"]


@pytest.mark.parametrize(
    ("print_fmt", "raw", "text"),
    [
        ('"%pI4", REC->bytes', "0a000001", "10.0.0.1"),
        ('"%pi4", &REC->bytes[1]', "ff0a000001", "010.000.000.001"),
        ('"%pI4h", REC->bytes + 1', "ff0100000a", "10.0.0.1"),
        ('"%pI6", REC->bytes', "fe80" + "00" * 13 + "01", "fe80:0000:0000:0000:0000:0000:0000:0001"),
        ('"%pI6c", REC->bytes', "00" * 10 + "ffff7f000001", "::ffff:127.0.0.1"),
        ('"%pISpc", REC->bytes', "02001f900a000001", "10.0.0.1:8080"),
        ('"%pISpc", REC->bytes', "0a000050" + "00" * 19 + "01", "[::1]:80"),
        ('"%pM", REC->bytes', "0a1b2c3d4e5f", "0a:1b:2c:3d:4e:5f"),
        ('"%pmR", REC->bytes', "0a1b2c3d4e5f", "5f4e3d2c1b0a"),
        ('"%pU", REC->bytes', "000102030405060708090a0b0c0d0e0f", "00010203-0405-0607-0809-0a0b0c0d0e0f"),
        ('"%pUL", REC->bytes', "000102030405060708090a0b0c0d0e0f", "03020100-0504-0706-0809-0A0B0C0D0E0F"),
        ('"%*phC", 2, REC->bytes', "01ab03", "01:ab"),
        ('"%*pbl", 12, REC->bytes', "17f1", "0-2,4,8"),
        ('"%pa", &REC->bytes[0]', "7f", "0x7f"),
        ('"%s", __get_cpumask(bytes)', "0b", "0-1,3"),
        ('"%s", __get_bitmask(bytes)', "0100000002000000", "00000002,00000001"),
        ('"%s", __print_hex(REC->bytes, sizeof(REC->bytes) - 1)', "01ab03", "01 ab"),
        ('"%s", __print_hex_str(REC->bytes, 99)', "01ab03", "01ab03"),
        ('"%s", __print_array(REC->bytes, 2, sizeof(u16))', "010000010500", "1 256"),
        ('"%x", __fswab16(((u16 *)REC->bytes)[1])', "00001234", "1234"),
        ('"%s", __trace_print_untrusted_str(p, REC->bytes, 3)', "61206200", "a\\040b"),
    ],
)
def test_bytes_print_as_their_conversion_says(print_fmt, raw, text):
    assert for_bytes(print_fmt, bytes.fromhex(raw)) == text


def test_ipv6_addresses_are_compressed_as_the_standard_says():
    rng = random.Random(2)
    for _ in range(200):
        raw = b"".join(rng.choice([b"\0\0", b"\0\0", b"\0\x10", b"\x20\x01"]) for _ in range(8))
        assert for_bytes('"%pI6c", REC->bytes', raw) == str(ipaddress.IPv6Address(raw))


DOUBLING = "int v0 = REC->n; " + "".join(f"int v{i + 1} = v{i} + v{i}; " for i in range(40))


@pytest.mark.parametrize(
    ("print_fmt", "problem"),
    [
        ('"%u", jiffies_to_msecs(REC->n)', "jiffies_to_msecs"),
        ('"%d", __import__("os")', "__import__"),
        ('"%d", REC->n->next', "kernel pointer"),
        ('"%d", REC->other', "'other'"),
        ('"%d %d", REC->n', "fewer arguments"),
        ('"%f", REC->n', "%f"),
        ('"%d", ' + "(" * 5000 + "1" + ")" * 5000, "deep"),
        ('"%d", ' + "1 ? 1 : " * 5000 + "1", "deep"),
        ('"%d", ' + "REC->n + " * 5000 + "1", "deep"),
        ('"%d", ({ ' + DOUBLING + "v40; })", "steps"),
        ("", "format string"),
        ('"%d', "does not end"),
        ('"' + "x" * 200_000 + '"', "longer"),
        ('"%d"' + ", 1" * 600, "arguments"),
    ],
    ids=lambda text: text[:24],
)
def test_a_format_that_cannot_be_evaluated_prints_its_fields(print_fmt, problem):
    assert problem in trace_format(INT, print_fmt).problem
    assert for_numbers(print_fmt, -3) == ["[FAILED TO PARSE] n=-3"]


def test_padding_is_bounded():
    assert [len(text) for text in for_numbers('"%999999999d%*s", 1, REC->n, ""', 2**31 - 1)] == [2 * MAX_WIDTH]


def test_damaged_formats_still_give_one_text_for_each_sample():
    fields = {"char comm[8]": "8s", "__data_loc u8[] data": "I", "long n": "q"}
    print_fmt = (
        '"%-8s %pI6c %#lx %s %s", REC->comm, REC->comm, (REC->n >> 3) % sizeof(int), REC->n ? '
        '__print_flags(REC->n, "|", { 1, "A" }) : "none", __print_hex(__get_dynamic_array(data), REC->comm[1])'
    )
    whole, rng = tracing_data(fields, print_fmt), random.Random(3)
    columns = as_columns([rng.randbytes(size) for size in (0, 9, 40)])
    for _ in range(1500):
        damaged = bytearray(whole)
        for _ in range(rng.randrange(1, 4)):
            damaged[rng.randrange(len(damaged))] = rng.choice(whole)
        if found := TraceFormats(bytes(damaged)).for_event(EVENT_ID):
            assert len(found.text(*columns)) == 3
            assert all(len(found.column(name, *columns)) == 3 for name in found.fields)
