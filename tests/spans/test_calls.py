"""Each function's calls and latencies, from Intel PT traces in which an instruction takes a nanosecond."""

import json
import random
from collections import Counter

import pytest

import offperf
from support.command import run_offperf
from support.intel_pt import NO_COMPRESSION, START_NS, Cpu, TraceRecording, random_run
from support.perfetto_traces import Trace
from support.x86_code import Code, random_program

USER = 0x555500001000
CALLING = ("call", "call*", "jmp*")


def recorded(folder, code, cpu):
    return TraceRecording(folder, cpu.config).load(code).trace(cpu.finish()).arguments()


def started(source, **options):
    code = Code(USER, source)
    return code, Cpu(code, **options).start(code["main"])


def counts(arguments):
    """By name, the whole and the partial calls."""
    rows = json.loads(run_offperf("spans", "--json", *arguments).stdout)["spans"]
    return {row["name"]: (row["count"], row["partial"]) for row in rows}


def nesting(folder, arguments):
    """Each call in the Perfetto trace, after a dot for each call around it."""
    return ["." * own.depth + own.name for own in Trace(folder, *arguments).on("app 7/calls")]


def test_a_call_lasts_until_its_return_and_has_its_callers(tmp_path):
    code, cpu = started("main: call*; call*; syscall; serve: call*; ret; wait: op; jcc wait; ret")
    serve, wait = code["serve"], code["wait"]
    cpu.run(None, serve, wait, False, serve, wait, *[True] * 49, False, None)
    arguments = recorded(tmp_path, code, cpu)
    found = json.loads(run_offperf("spans", "--json", "--name", "wait", *arguments).stdout)

    assert [(row["kind"], row["count"]) for row in found["spans"]] == [("function", 2)]
    # The clock is read at the first of the up to six conditional branches and returns that share a packet.
    assert [span["duration_ns"] for span in found["slowest"]] == [pytest.approx(101, abs=12), pytest.approx(3, abs=2)]
    assert [frame["symbol"] for frame in found["slowest"][0]["stack"]] == ["wait", "serve", "main"]
    assert found["slowest"][0]["start_ns"] == START_NS + 8
    table = offperf.open(arguments[1], symfs=tmp_path).to_arrow("spans", symbols="serve")
    assert table.select(["name", "depth"]).to_pylist() == [{"name": "serve", "depth": 1}] * 2


@pytest.mark.parametrize("seed", range(3))
def test_a_random_run_has_the_calls_that_it_made(tmp_path, seed):
    rng = random.Random(seed)
    code = random_program(rng, USER, 12)
    cpu = random_run(rng, code, Cpu(code), 400_000 if seed == 0 else 5000)
    names = {at: name for name, at, _ in code.functions[1:]}
    kinds = {at: instruction.kind for at, instruction in code.instructions.items()}
    made = Counter(names[target] for source, target in cpu.branches if target in names and kinds.get(source) in CALLING)
    found = counts(recorded(tmp_path, code, cpu))

    assert {name: sum(found[name]) for name in found if name != "main"} == made
    assert sum(partial for _, partial in found.values()) <= 12


def test_a_jump_to_a_function_is_a_call_within_the_jumper(tmp_path):
    code, cpu = started("main: call stub; call stub; syscall; stub: jmp real; real: jmp real.cold; real.cold: ret")

    assert nesting(tmp_path, recorded(tmp_path, code, cpu.run(None, None))) == ["main", *[".stub", "..real"] * 2]


def test_functions_that_jump_in_a_ring_do_not_pile_up(tmp_path):
    code, cpu = started("main: call ping; syscall; ping: jmp pong; pong: jcc ping; ret")
    cpu.run(None, True, True, False, None)

    assert nesting(tmp_path, recorded(tmp_path, code, cpu)) == ["main", *[".ping", "..pong"] * 3]


def test_the_dynamic_linker_ends_where_the_function_that_it_bound_begins(tmp_path):
    code, cpu = started("main: call stub; syscall; stub: jmp _dl_runtime_resolve; _dl_runtime_resolve: jmp*; real: ret")
    cpu.run(None, code["real"], None)

    assert nesting(tmp_path, recorded(tmp_path, code, cpu)) == ["main", ".stub", ".._dl_runtime_resolve", "..real"]


def test_a_longjmp_ends_the_calls_that_it_leaves(tmp_path):
    code, cpu = started("main: call a; .back: call c; syscall; a: call b; ret; b: ret*; c: op; .in: syscall")
    cpu.run(None, code[".back"], None)

    assert counts(recorded(tmp_path, code, cpu)) == {"a": (1, 0), "b": (1, 0), "c": (0, 1), "main": (0, 1)}


def test_an_interrupt_is_no_call_but_a_signal_handler_is(tmp_path):
    code, cpu = started("main: call work; .end: syscall; work: movabs; .in: movabs; ret*; handler: ret*; .go: syscall")
    cpu.run(code["work"]).interrupt().idle(100).start(code["work"]).run(code[".in"]).interrupt()
    cpu.start(code["handler"]).run(None, code[".go"], None).start(code[".in"]).run(None, code[".end"], None)
    arguments = recorded(tmp_path, code, cpu)

    assert nesting(tmp_path, arguments) == ["main", ".work", "..handler"]
    assert counts(arguments) == {"work": (1, 0), "handler": (1, 0), "main": (0, 1)}


def test_no_call_reaches_across_a_gap(tmp_path):
    code, cpu = started("main: call*; .again: call*; syscall; work: op; .in: ret*")
    cpu.run(code["work"], code["work"]).overflow(code[".in"])
    cpu.run(None, code[".again"], code["work"], code[".again"] + 2, None)

    assert counts(recorded(tmp_path, code, cpu))["work"] == (1, 1)


def test_a_trace_without_times_still_has_counts(tmp_path):
    code, cpu = started("main: call work; call work; syscall; work: ret", config=NO_COMPRESSION)
    arguments = recorded(tmp_path, code, cpu.run(None, None))

    assert counts(arguments)["work"] == (2, 0)
    assert "counted but not timed" in run_offperf("spans", *arguments).stderr
    assert "tsc=0" in run_offperf("export", *arguments, "-o", tmp_path / "out.pftrace", status=2).stderr
