"""Each form of Intel PT trace, on packets that are written here."""

import struct

import pytest

from offperf.objfile.elf import EM_386, ET_CORE, ET_EXEC, ET_REL, SHT_RELA
from offperf.perfdata.attr import SampleField as F
from offperf.perfdata.aux_trace import AuxFlag
from offperf.perfdata.records import RecordType as R
from support import intel_pt as pt
from support.aux_trace import add_aux_record, add_piece
from support.builder import BASIC, EventSpec
from support.command import run_offperf
from support.elf_writer import CODE, NOTYPE, ElfWriter
from support.intel_pt import START_NS, Cpu, TraceRecording, assert_path, branches, script
from support.jit import Dump
from support.x86_code import Code

USER, LIBRARY, KERNEL, MODULE = 0x555500001000, 0x7F0000001000, 0xFFFFFFFF9A000000, 0xFFFFFFFFC0100000
APP = Code(
    USER, "main: op; call work; jcc main; .end: syscall; .after: ret; work: nop; .in: load; call leaf; ret; leaf: ret"
)
IDLE, A, B = (0, 0), (7, 7), (7, 8)


def looping(rounds, code=APP, **options):
    return Cpu(code, **options).start(code["main"]).run(None, *[True] * (rounds - 1), False, None)


def with_kcore(folder, rec, *codes):
    """Makes a `perf record --kcore` directory, and gives the arguments that open it."""
    kcore = ElfWriter(kind=ET_CORE)
    for code in codes:
        kcore.section(f"load{code.base:x}", bytes(code.bytes), flags=CODE, addr=code.base)
    kcore.write(folder / "run/kcore_dir/kcore")
    symbols = "".join(f"{at:x} T {name}\n" for code in codes for name, at, _ in code.functions)
    (folder / "run/kcore_dir/kallsyms").write_text(symbols)
    rec.kernel(KERNEL, 0x1000)
    rec.write(folder / "run", "data")
    return "-i", folder / "run", "--symfs", folder


def stacks(arguments, symbol):
    lines = script(arguments, "i1ig", "tid,ip,sym", "-S", symbol, "--no-inline")
    return " ".join(line.split()[-1] for line in lines)


def test_user_and_kernel_code_are_one_path_and_one_stack(tmp_path):
    kernel = Code(KERNEL, "_text: nop; entry: call serve; sysret; serve: op; ret; timer: op; iret")
    cpu = Cpu(APP, kernel).start(APP["main"]).run(APP["leaf"]).interrupt(kernel["timer"])
    cpu.run(APP[".after"], APP["leaf"], False, kernel["entry"], APP[".after"])
    arguments = with_kcore(tmp_path, TraceRecording(tmp_path, kernel=True).load(APP).trace(cpu.finish()), kernel)

    assert_path(arguments, cpu)
    assert branches(arguments)[3:5] == ["hw int leaf => timer", "iret timer => leaf"]
    assert branches(arguments)[7:11:3] == ["syscall main => entry", "sysret entry => main"]
    assert stacks(arguments, "timer").endswith("7 timer leaf work main")
    assert stacks(arguments, "serve").endswith("7 serve entry main")


def test_code_comes_from_a_vmlinux_that_kaslr_has_moved_and_from_a_module_that_is_not_linked(tmp_path):
    kernel = Code(KERNEL, "_text: op; call*; sysret; helper: ret; __fentry__: ret")
    module = Code(MODULE, "serve: nop5; call helper; jcc serve; call absent; ret", helper=kernel["helper"], absent=0)
    stored = Code(0, "serve: call .a; .a: call .b; .b: jcc serve; call .c; .c: ret")
    ko = ElfWriter(b"m" * 20, kind=ET_REL).section(".text", bytes(stored.bytes), flags=CODE).symbol("serve", 0, 22)
    for name in ("__fentry__", "helper", "absent"):
        ko.symbol(name, 0, 0, kind=NOTYPE, section="")
    rows = b"".join(struct.pack("<QIIq", at, 4, symbol, -4) for at, symbol in ((1, 2), (6, 3), (17, 4)))
    ko.section(".rela.text", rows, type=SHT_RELA, link=4, info=2).write(tmp_path / "m.ko")
    kernel.elf(b"k" * 20, address=0xFFFFFFFF81000000, kind=ET_EXEC).write(tmp_path / "vmlinux")
    cpu = Cpu(kernel, module).start(KERNEL).run(None, MODULE, True, False, count=10)
    rec = TraceRecording(tmp_path, kernel=True).trace(cpu.psb().address(pt.TIP, KERNEL + 99).finish())
    rec.kernel(KERNEL, 0x1000, build_id=b"k" * 20)
    rec.module(MODULE, 0x1000, "/m.ko", b"m" * 20)
    arguments = (*rec.arguments(), "--vmlinux", tmp_path / "vmlinux")

    assert script(arguments, "i1i", "ip") == [f"{ip:x}" for ip in cpu.instructions]
    assert any(line.endswith("doesn't match instruction") for line in script(arguments, "e", "ip"))


def test_each_poke_and_ksymbol_applies_from_its_own_time(tmp_path):
    trampoline = Code(KERNEL + 0x8000, "op; ret")
    text = "_text: {}; op; sysret"
    before, during = Code(KERNEL, text.format("nop5")), Code(KERNEL, text.format("call it"), it=trampoline.base)
    cpu, rec = Cpu(), TraceRecording(tmp_path, kernel=True)
    for old, code in ((None, before), (before, during), (during, before)):
        if code is during:
            rec.ksymbol(trampoline.base, 4, "ftrace_trampoline", cpu.time_ns + 1)
            rec.poke(trampoline.base, b"", bytes(trampoline.bytes), cpu.time_ns + 2)
        if old:
            rec.poke(KERNEL, bytes(old.bytes[:5]), bytes(code.bytes[:5]), cpu.time_ns + 3)
        cpu.code = code.instructions | trampoline.instructions
        cpu.idle(50).start(KERNEL).run(None, None)
    arguments = with_kcore(tmp_path, rec.trace(cpu.finish()), during)

    assert_path(arguments, cpu)
    assert "call _text => ftrace_trampoline" in branches(arguments)


def test_jit_code_is_that_of_the_dump_at_the_time(tmp_path):
    versions = [Code(LIBRARY, source) for source in ("first: op; nop; syscall", "second: movabs; syscall")]
    cpu, dump, rec = Cpu(), Dump(flags=1), TraceRecording(tmp_path)
    for index, code in enumerate(versions):
        name = code.functions[0][0].encode() + b"\0"
        dump.record(
            0, cpu.time_ns + 9, "IIQQQQ", 7, 7, LIBRARY, LIBRARY, len(code.bytes), index, tail=name + code.bytes
        )
        cpu.code = code.instructions
        cpu.idle(50).start(LIBRARY).run(None, None)
    (tmp_path / "jit-7.dump").write_bytes(dump.data)
    rec.mmap(LIBRARY, 0x1000, "//anon")
    rec.mmap(0x1000, 0x1000, "/jit-7.dump", 1)
    arguments = rec.trace(cpu.finish()).arguments()

    assert_path(arguments, cpu)
    assert script(arguments, "i1i", "ip,sym")[2:4] == [f"{LIBRARY + 4:x} first", f"{LIBRARY:x} second"]


def test_32_bit_code_is_decoded_as_such(tmp_path):
    code = Code(0x8048000, "main: inc32; call .pc; .pc: inc32; call leaf; jcc main; int; leaf: inc32; ret")
    cpu = looping(3, code, mode=2)

    assert_path(TraceRecording(tmp_path).load(code, machine=EM_386, is_64=False).trace(cpu.finish()).arguments(), cpu)


def test_a_signal_handler_leaves_the_stack_as_it_was(tmp_path):
    handler = Code(LIBRARY, "handler: op; ret*; restorer: syscall")
    cpu = Cpu(APP, handler).start(APP["main"]).run(APP[".in"]).interrupt()
    cpu.stack.append(None)
    cpu.start(handler["handler"]).run(None, handler["restorer"], None).start(APP[".in"]).psb().run(None, False, None)
    arguments = TraceRecording(tmp_path).load(APP).load(handler, "/lib").trace(cpu.finish()).arguments()

    assert_path(arguments, cpu)
    assert stacks(arguments, "leaf") == "7 leaf work main"


def test_a_retpoline_leaves_no_frame_behind(tmp_path):
    code = Code(
        USER, "main: call thunk; call leaf; syscall; thunk: call .on; .trap: pause; jmp .trap; .on: op; ret*; leaf: ret"
    )
    cpu = Cpu(code).start(USER).run(None, code["leaf"], None)
    arguments = TraceRecording(tmp_path).load(code).trace(cpu.finish()).arguments()

    assert_path(arguments, cpu)
    assert stacks(arguments, "leaf") == "7 leaf main 7 leaf main"


@pytest.mark.parametrize("config", [pt.TSC | pt.MTC, pt.TSC | pt.MTC | pt.CYC])
def test_threads_and_forks_keep_their_stacks_and_mappings_across_switches_and_cpus(tmp_path, config):
    child = Code(USER, "other: movabs; call deep; syscall; deep: ret")
    rec = TraceRecording(tmp_path, config, per_cpu=True).load(APP)
    first, second = Cpu(APP, config=config), Cpu(APP, config=config)

    def switch(cpu, number, out, into):
        rec.switch(number, cpu.idle(20).time_ns, out, into)
        return cpu.idle(20)

    rec.fork(7, START_NS, tid=8)
    switch(first, 0, IDLE, A).start(APP["main"]).run(APP[".in"]).interrupt()
    switch(first, 0, A, B).start(APP["leaf"]).run(None, count=0).interrupt()
    switch(second.idle(1000), 1, IDLE, A).stack = first.stack
    second.start(APP[".in"]).run(None, False, None)
    rec.fork(9, second.time_ns + 1)
    switch(second.idle(500), 1, A, (9, 9)).start(APP["main"]).run(APP[".in"]).interrupt()
    rec.comm("child", second.time_ns + 300, pid=9, is_exec=True)
    rec.load(child, "/child", second.time_ns + 310, pid=9)
    second.code = child.instructions
    second.idle(320).start(USER).run(None, None)
    arguments = rec.trace(first.finish()).trace(second.finish(), cpu=1).arguments()

    assert [line for line in script(arguments, "be", "comm,tid,cpu,flags,ip,sym") if "tr end" in line] == [
        f"app 7 [000] tr end async {APP['.in']:x} work",
        f"app 8 [000] tr end async {APP['leaf']:x} leaf",
        f"app 7 [001] tr end syscall {APP['.end']:x} main",
        f"app 9 [001] tr end async {APP['.in']:x} work",
        f"child 9 [001] tr end syscall {USER + 15:x} other",
    ]
    assert stacks(arguments, "leaf,deep") == "7 leaf work main 9 deep other"


def test_in_the_kernel_a_thread_changes_at_switch_to_and_not_at_the_nearest_time(tmp_path):
    kernel = Code(KERNEL, "_text: op; jcc .on; .on: jmp __switch_to; __switch_to: op; jcc .end; .end: sysret")
    config = pt.TSC | pt.MTC
    cpu = Cpu(kernel, config=config).idle(50).start(KERNEL).run(None, True, True, None)
    rec = TraceRecording(tmp_path, config, per_cpu=True, kernel=True)
    rec.switch(0, START_NS + 51, A, B, takes_ns=4)

    lines = script(with_kcore(tmp_path, rec.trace(cpu.finish()), kernel), "i1i", "tid,ip,sym")

    assert [line.split()[::2] for line in lines] == [["7", "_text"]] * 3 + [["8", "__switch_to"]] * 3


def test_without_timestamps_each_stretch_has_the_mappings_of_its_own_time(tmp_path):
    plugins = [Code(LIBRARY, source) for source in ("one: op; nop; syscall", "two: movabs; syscall")]
    cpu, rec, written = Cpu(config=0), TraceRecording(tmp_path, 0), 0
    for number, code in enumerate(plugins):
        cpu.code = code.instructions
        cpu.start(LIBRARY).run(None, None)
        add_aux_record(rec.load(code, f"/plugin{number}"), written, len(cpu.data) - written)
        written = len(cpu.data)

    assert_path(rec.trace(cpu.finish()).arguments(), cpu)


def test_snapshots_repeat_nothing_and_a_gap_between_them_is_no_error(tmp_path):
    cpu = looping(400, psb_every=100)
    data, rec = cpu.finish(), TraceRecording(tmp_path, snapshot=True).load(APP)
    add_piece(rec, data[:503], offset=4096, cpu=-1, tid=7)
    add_piece(rec, data[111:], offset=77, cpu=-1, tid=7)
    assert_path(rec.arguments(), cpu)

    add_piece(rec, looping(2, time_ns=2 * START_NS).finish(), offset=9, cpu=-1, tid=7)
    assert len(script(rec.arguments(), "i1ie", "ip")) == len(cpu.instructions) + len(looping(2).instructions)


def test_no_thread_keeps_its_stack_across_a_gap_in_a_cpus_snapshots(tmp_path):
    rec = TraceRecording(tmp_path, per_cpu=True, snapshot=True).load(APP)
    for time_ns, out, into in ((START_NS + 5, IDLE, A), (START_NS + 99, A, B), (2 * START_NS + 5, B, A)):
        rec.switch(0, time_ns, out, into)
    rec.trace(Cpu(APP).idle(20).start(USER).run(APP[".in"]).finish())
    rec.trace(
        Cpu(APP, time_ns=2 * START_NS).idle(20).start(APP[".in"]).run(APP["leaf"]).run(count=0).finish(), offset=999
    )

    assert stacks(rec.arguments(), "work") == "7 work main 7 work 7 work"


def test_each_aux_sample_brings_the_trace_that_led_to_it(tmp_path):
    rec = TraceRecording(tmp_path, others=[EventSpec(fields=BASIC | F.AUX)]).load(APP)
    for tid, start_ns in ((7, START_NS), (8, 2 * START_NS)):
        cpu = Cpu(APP, time_ns=start_ns).start(APP["main"]).run(APP["leaf"])
        rec.sample(APP["leaf"], cpu.time_ns + 5, tid=tid, event=1, aux=b"\x55\x02\x99" + cpu.finish())

    lines = [line.split() for line in script(rec.arguments(), "c", "tid,event,ip,sym")]

    assert [(tid, event[:3], name) for tid, event, _, name in lines] == [
        (tid, *line) for tid in "78" for line in [("bra", "main"), ("bra", "work"), ("bra", "leaf"), ("cpu", "leaf")]
    ]


@pytest.mark.parametrize("how", ["truncated", "missing", "damaged"])
def test_lost_and_damaged_bytes_are_reported_and_cost_only_the_stretch_to_the_next_psb(tmp_path, how):
    cpu = Cpu(APP, psb_every=1 << 20).start(USER).run(None, *[True] * 99, count=700).psb()
    kept, cut = len(cpu.instructions), len(cpu.data)
    resumed, at = len(cpu.run(None, *[True] * 99, count=700).instructions), cpu.psb().data.rindex(pt.PSB)
    data, rec = cpu.run(None, False, None).finish(), TraceRecording(tmp_path).load(APP)
    if how == "truncated":
        add_aux_record(rec.trace(data[:cut] + data[at:]), 0, cut, AuxFlag.TRUNCATED, 1)
    elif how == "missing":
        rec.trace(data[:cut]).trace(data[cut + 40 :], offset=cut + 40)
    else:
        rec.trace(data[:cut] + b"\x02\xff" + data[cut:])

    lines = script(rec.arguments(), "i1ie", "ip")

    assert lines.pop(kept).endswith("code 3: Bad packet" if how == "damaged" else "code 8: Lost trace data")
    assert lines == [f"{ip:x}" for ip in cpu.instructions[:kept] + cpu.instructions[resumed:]]


def test_a_file_that_ends_within_the_trace_gives_what_is_there(tmp_path):
    cpu = looping(400)
    rec = TraceRecording(tmp_path).load(APP).trace(cpu.finish())
    (tmp_path / "cut.data").write_bytes(rec.pipe_bytes()[:-99])

    lines = script(("-i", tmp_path / "cut.data", "--symfs", tmp_path), "i1i", "ip")

    assert len(lines) > 2000
    assert lines == [f"{ip:x}" for ip in cpu.instructions[: len(lines)]]


@pytest.mark.parametrize("compressed", [False, True])
def test_pipe_mode_with_packets_that_straddle_the_pieces(tmp_path, compressed):
    cpu = looping(100, psb_every=64)
    rec = TraceRecording(tmp_path).load(APP).trace(cpu.finish(), piece_size=13)
    if compressed:
        head, rec.records = rec.records[:2], rec.records[2:]
        rec.compress()
        rec.records[:0] = head
    (tmp_path / "pipe.data").write_bytes(rec.pipe_bytes())

    assert_path(("-i", tmp_path / "pipe.data", "--symfs", tmp_path), cpu)


def test_an_overflow_costs_only_what_was_dropped_and_can_be_hidden(tmp_path):
    cpu = Cpu(APP).start(USER).run(USER, True).overflow(APP[".end"]).run(None, None)
    arguments = TraceRecording(tmp_path).load(APP).trace(cpu.finish()).arguments()

    assert script(arguments, "e", "ip") == [
        f"instruction trace error type 1 time 0.001000008 cpu -1 pid 7 tid 7 ip {USER:#x} code 7: Overflow packet"
    ]
    assert script(arguments, "i1ie-o", "ip") == [f"{ip:x}" for ip in cpu.instructions]


def test_an_address_filter_is_left_by_calls_jumps_conditions_and_returns(tmp_path):
    code = Code(USER, "main: call out; .a: jcc out; .b: call leaf; jmp out; leaf: op; ret; out: ret")
    cpu = Cpu(code, traced=range(USER, code["out"])).start(USER).run()
    cpu.start(code[".a"]).run(None, True).start(code[".b"]).run()
    arguments = TraceRecording(tmp_path).load(code).trace(cpu.finish()).arguments()

    assert_path(arguments, cpu)
    assert [line for line in branches(arguments) if "tr end" in line] == [
        f"tr end {kind}main => out" for kind in ("call ", "jcc ", "")
    ]
    assert stacks(arguments, "leaf") == "7 leaf main 7 leaf main"


def test_transactions_commit_and_abort(tmp_path):
    code = Code(USER, "main: xbegin; .in: call leaf; .out: xend; .done: jmp main; fallback: syscall; leaf: ret")
    cpu = Cpu(code).start(USER).run(code[".in"]).transaction(is_in=True).run(code[".done"]).transaction(is_in=False)
    cpu.run(code[".in"]).transaction(is_in=True).run(code[".out"]).transaction(is_in=False, aborts_to=code["fallback"])
    arguments = TraceRecording(tmp_path).load(code).trace(cpu.run(None, None).finish()).arguments()

    assert_path(arguments, cpu)
    assert branches(arguments)[1:4] == ["call (x) main => leaf", "return (x) leaf => main", "jmp main => main"]
    assert "tx abrt main => fallback" in branches(arguments)
    assert [line.split()[-1] for line in script(arguments, "x", "event,ip")] == [
        f"{code[label]:x}" for label in (".in", ".done", ".in", ".out")
    ]


@pytest.mark.parametrize("has_ip", [0, 1])
def test_ptwrites_are_placed_at_their_instructions_with_or_without_an_address(tmp_path, has_ip):
    code = Code(USER, "main: ptwrite; call note; syscall; note: op; ptwrite; ret")
    cpu = Cpu(code).start(USER).run(None, (0x6948, has_ip), (2**63, has_ip), None)
    arguments = TraceRecording(tmp_path).load(code).trace(cpu.finish()).arguments()

    assert_path(arguments, cpu)
    assert script(arguments, "w", "event,synth,ip,sym") == [
        f"ptwrite: IP: {has_ip} payload: 0x6948 Hi {USER:x} main",
        f"ptwrite: IP: {has_ip} payload: 0x8000000000000000 {code['note'] + 3:x} note",
    ]


def test_power_events(tmp_path):
    config = pt.TSC | pt.POWER
    cpu = Cpu(APP, config=config).start(USER).run(APP[".in"])
    cpu.packet(b"\x02\xc2" + struct.pack("<II", 0x20, 1) + b"\x02\x22\x80\x21\x02\xe2").address(pt.FUP, cpu.ip)
    cpu.packet(b"\x02\xa2\x23\x01\0\0\0\x02\x03\x05\0").run(None, False, None)
    arguments = TraceRecording(tmp_path, config).load(APP).trace(cpu.finish()).arguments()

    assert_path(arguments, cpu)
    assert script(arguments, "p", "event,synth") == [
        "psb: psb offs: 0",
        "cbr: cbr: 10 freq: 1000 MHz (100%)",
        "mwait: hints: 0x20 extensions: 0x1",
        "pwre: hw: 1 cstate: 2 sub-cstate: 1",
        "exstop: IP: 1",
        "pwrx: deepest cstate: 3 last cstate: 2 wake reason: 0x1",
        "cbr: cbr: 5 freq: 500 MHz ( 50%)",
    ]


def test_event_tracing_shows_interrupts_and_the_interrupt_flag(tmp_path):
    config = pt.TSC | pt.EVENTS
    cpu = Cpu(APP, config=config, mode=5).start(USER).run(APP["work"]).packet(b"\x99\x01").address(pt.FUP, APP["work"])
    cpu.run(APP["leaf"]).packet(b"\x02\x53\0" + pt.little(0xABC, 8) + b"\x02\x13\x01\x0e")
    arguments = TraceRecording(tmp_path, config).load(APP).trace(cpu.finish()).arguments()

    assert_path(arguments, cpu)
    assert script(arguments, "I", "event,synth") == [
        "iflag: IFLAG: 1->0 non branch",
        "evt: cfe: INTR IP: 0 vector: 14 PFA: 0xabc",
    ]
    assert "call (D) work => leaf" in branches(arguments)


def test_packets_that_say_nothing_of_the_path_are_passed_over(tmp_path):
    cpu = Cpu(APP).start(USER).run(USER, True)
    pebs = b"\x02\x63\x81" + b"\x0c\xff\xff\xff\xff" + b"\x02\x63\x04" + b"\x14" + b"\x02" * 8 + b"\x02\x33"
    cpu.packet(
        b"\0\0\x02\x43" + bytes(6) + b"\x02\xc8" + bytes(5) + b"\x02\xc3\x88" + b"\x02" * 8 + pebs + b"\xd9\x40\0\1\1"
    )
    arguments = TraceRecording(tmp_path).load(APP).trace(cpu.run(None, False, None).finish()).arguments()

    assert_path(arguments, cpu)
    assert "PEBS records in its trace belong to no known event" in run_offperf("script", *arguments).stderr


def test_pebs_records_become_samples_of_the_events_whose_counters_they_name(tmp_path):
    def record(counters, address):
        basic = b"\x02\x63\x04\x04" + pt.little(APP[".in"], 8) + b"\x0c" + pt.little(counters, 8)
        return basic + b"\x02\x63\x85\x04" + pt.little(address, 4) + b"\x14\x2a\0\0\0\x02\xb3"

    cpu = Cpu(APP).start(USER).run(APP["leaf"]).packet(record(2, 0xA0)).address(pt.FUP, APP["leaf"])
    cpu.run(APP[".end"], False).packet(record(2 | 1 << 33, 0xB0)).address(pt.FUP, APP[".end"])
    forms = {"fields": BASIC | F.ADDR | F.WEIGHT, "type": 4, "flags": ("sample_id_all", "aux_output")}
    rec = TraceRecording(
        tmp_path, others=[EventSpec("loads", period=3, **forms), EventSpec("cycles", period=5, **forms)]
    )
    for event, counter in ((1, 1), (2, 33)):
        rec.side(R.AUX_OUTPUT_HW_ID, rec.words([counter]), event=event)
    arguments = rec.load(APP).trace(cpu.finish()).arguments()

    assert_path(arguments, cpu)
    assert script(arguments, "o", "period,event,addr,weight,ip,sym") == [
        f"{sample} 42 {APP['.in']:x} work" for sample in ("3 loads: a0", "3 loads: b0", "5 cycles: b0")
    ]


def test_a_guest_is_not_walked_through_the_hosts_code(tmp_path):
    cpu = Cpu(APP).start(USER).run(APP["work"]).packet(b"\x02\x43\1\0\0\0\0\0").interrupt(USER).run(USER, True)
    arguments = TraceRecording(tmp_path).load(APP).trace(cpu.finish()).arguments()

    assert script(arguments, "i1i", "ip") == [f"{ip:x}" for ip in cpu.instructions[:2]]
    assert "1 where the code ran in a guest" in run_offperf("script", *arguments).stderr


def test_without_branch_tracing_only_the_events_remain(tmp_path):
    data = Cpu().packet(b"\x02\x92\x07\0\0\0").address(pt.FUP, APP["leaf"]).finish()
    arguments = TraceRecording(tmp_path, pt.TSC | 1).load(APP).trace(data).arguments()

    assert script(arguments, "i1ibwe", "synth,ip,sym") == [f"IP: 1 payload: 0x7 {APP['leaf']:x} leaf"]


def test_a_damaged_description_is_an_error_with_a_way_round(tmp_path):
    rec = TraceRecording(tmp_path).load(APP).trace(looping(1).finish())
    rec.records[1] = rec.record(R.AUXTRACE_INFO, rec.words([1, pt.PMU]))

    assert "pass --no-itrace" in run_offperf("script", *rec.arguments(), status=1).stderr
    assert run_offperf("script", "--no-itrace", *rec.arguments()).stdout == ""
