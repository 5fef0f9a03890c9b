"""Real programs with something wrong: the doctor names the cause, and its remedy, followed as printed, mends it."""

import json
import os
import platform
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support.command import run_offperf
from support.debuginfod import serving
from support.paths import KALLSYMS, SYMFS, recording
from support.programs import require, run_tool, unavailable

SPIN = """
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#define APART __attribute__((noinline))
volatile long sink;
APART void spin(void) { for (volatile long i = 0; i < 40000000; i++) sink += i; }
"""
ON_AN_ALTERNATE_STACK = """
APART void handler(int number) { spin(); sink++; }
APART void planted(void) { raise(SIGUSR1); sink++; }
APART void outer(void) { planted(); sink++; }
int main(void) {
    char local[65536];
    stack_t stack = {.ss_sp = PLACE, .ss_size = 65536};
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    memset(stack.ss_sp, 1, 65536);
    sigaltstack(&stack, 0);
    sigaction(SIGUSR1, &action, 0);
    outer();
}
"""
IN_A_FIBRE = """
ucontext_t home, fibre;
APART void planted(void) { spin(); sink++; }
int main(void) {
    getcontext(&fibre);
    fibre.uc_stack = (stack_t){.ss_sp = memset(malloc(65536), 1, 65536), .ss_size = 65536};
    fibre.uc_link = &home;
    makecontext(&fibre, planted, 0);
    return swapcontext(&home, &fibre);
}
"""
ON_A_GROWN_STACK = """
void call_on(void (*function)(void), char *top);
asm("call_on: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16; mov %rsp, %rbp;"
    ".cfi_def_cfa_register %rbp; mov %rsi, %rsp; call *%rdi; leave; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc");
APART void planted(void) { call_on(spin, (char *)memset(malloc(65536), 1, 65536) + 65536); sink++; }
int main(void) { planted(); }
"""
# As Boost.Context does, it jumps to the fibre's function with the address after that jump on the new stack.
IN_A_BARE_FIBRE = """
void start_on(void (*function)(void), char *top);
asm("start_on: mov %rdi, %rbx; mov %rsi, %rsp; lea 1f(%rip), %rbp; push %rbp; jmp *%rbx;"
    "1: xor %edi, %edi; call _exit@PLT; .size start_on, . - start_on; .type start_on, @function");
APART void planted(void) { spin(); sink++; }
int main(void) { start_on(planted, (char *)memset(malloc(65536), 1, 65536) + 32768); }
"""
IN_THE_C_LIBRARY = """
char text[1 << 16];
APART void planted(void) { for (int i = 0; i < 40000; i++) sink += memchr(text + sink, 1, 60000) != 0; }
int main(void) { planted(); }
"""
IN_A_LEAF = """
APART void leaf(void) { for (long i = 0; i < 40000000; i++) sink += i; }
APART void planted(void) { leaf(); sink++; }
int main(void) { planted(); }
"""
JAVA = """
public class App {
    static long sink;
    static long leaf(long x) { for (int i = 0; i < 2000; i++) x = x * 31 + (x >>> 7); return x; }
    static long planted(int n) { long s = 0; for (int i = 0; i < n; i++) s += leaf(i + s); return s; }
    public static void main(String[] a) { for (int k = 0; k < 2000; k++) sink += planted(100); }
}
"""
GO = """
package main
import "runtime"
//go:noinline
func planted() { for i, text := 0, make([]byte, 4096); i < 30000; i++ { runtime.Stack(text, false) } }
func main() { planted() }
"""
PYTHON = """
def leaf(n):
    while n: n -= 1
def planted():
    for _ in range(100): leaf(100000)
planted()
"""
RUBY = """
def leaf(n)
  n -= 1 while n > 0
end
60000.times { leaf(5000) }
"""
ERLANG = """
-module(p).
-export([main/0]).
leaf(0) -> 0;
leaf(N) -> leaf(N - 1).
main() -> leaf(1500000000), halt().
"""
RECORD = "perf record -N -q -e cpu-clock:u -F 999 -o perf.data"


@pytest.fixture(autouse=True)
def in_a_directory_of_its_own(tmp_path, monkeypatch):
    if platform.machine() != "x86_64":
        pytest.skip("what these programs lose depends on the architecture")
    monkeypatch.chdir(tmp_path)
    yield
    # Runtimes leave their maps and dumps in /tmp, and perf keeps the recording before the last.
    for data in tmp_path.glob("perf.data*"):
        for pid in set(run_offperf("script", "-i", data, "-F", "pid").stdout.split()):
            for name in (f"perf-{pid}.map", f"jit-{pid}.dump"):
                Path("/tmp", name).unlink(missing_ok=True)


def run(command):
    require("perf")
    done = subprocess.run(shlex.split(command), capture_output=True, text=True, check=False)
    if done.returncode:
        unavailable(f"perf cannot record here: {done.stderr.strip()[:200]}")


def build(source, *flags):
    Path("p.c").write_text(SPIN + source)
    run_tool("gcc", "-O1", "-g", "-w", "-fno-omit-frame-pointer", *flags, "p.c", "-o", "p")


def findings(*flags):
    return json.loads(run_offperf("doctor", "--json", *flags).stdout)["findings"]


def serious_problems(*flags):
    return [found for found in findings("--percent-limit", "25", *flags) if found["is_problem"]]


def share_with(caller):
    stacks = [line.rpartition(" ") for line in run_offperf("export", "--format", "folded").stdout.splitlines()]
    return sum(int(weight) for stack, _, weight in stacks if caller in stack) / sum(int(it[2]) for it in stacks)


def assert_the_remedy_finds(caller, kind):
    (problem,) = serious_problems()
    assert problem["kind"] == kind
    assert share_with(caller) < 0.5

    run(*problem["commands"])

    assert share_with(caller) > 0.5
    assert serious_problems() == []
    return problem


@pytest.mark.parametrize("place", ["malloc(65536)", "local"])
def test_a_handler_on_an_alternate_stack(place):
    build(ON_AN_ALTERNATE_STACK, f"-DPLACE={place}", "-O0")
    run(f"{RECORD} --call-graph dwarf ./p")
    (problem,) = serious_problems()
    assert (problem["kind"], share_with("outer")) == ("stack-other-stack", 0)
    assert problem["commands"] == [f"{RECORD} --call-graph fp ./p"]

    run(*problem["commands"])

    assert serious_problems() == []
    assert share_with("handler") > 0.5


def test_a_function_that_switches_stacks():
    build(ON_A_GROWN_STACK, "-O0")
    run(f"{RECORD} --call-graph dwarf ./p")

    assert_the_remedy_finds("planted", "stack-other-stack")


def test_gos_switch_to_the_system_stack():
    Path("p.go").write_text(GO)
    run_tool("go", "build", "-o", "p", "p.go")
    run(f"{RECORD} --call-graph dwarf ./p")

    assert_the_remedy_finds("main.main", "stack-other-stack")


@pytest.mark.parametrize("source", [IN_A_FIBRE, IN_A_BARE_FIBRE], ids=["makecontext", "bare"])
def test_a_fibres_root_is_a_proper_end(source):
    build(source)
    run(f"{RECORD} --call-graph dwarf ./p")

    assert serious_problems() == []
    assert share_with(";planted;spin") > 0.5
    assert all(found["percent"] < 25 for found in findings() if found["kind"].startswith("stack-"))


def test_a_caller_that_the_c_library_loses_in_every_stack():
    build(IN_THE_C_LIBRARY)
    run(f"{RECORD} -g ./p")

    assert "-fno-omit" not in assert_the_remedy_finds("planted", "no-frame-pointers")["remedy"]


def test_a_caller_that_a_leaf_loses_in_every_stack():
    build(IN_A_LEAF, "-momit-leaf-frame-pointer")
    run(f"{RECORD} -g ./p")

    assert_the_remedy_finds("planted", "frameless-leaves")


def test_a_leaf_of_go_gets_no_advice_about_c():
    leaf = "//go:noinline\nfunc leaf() (n int) { for i := 0; i < 3e8; i++ { n += i }; return }"
    Path("p.go").write_text(
        f"package main\n{leaf}\n//go:noinline\nfunc planted() {{ leaf() }}\nfunc main() {{ planted() }}"
    )
    run_tool("go", "build", "-o", "p", "p.go")
    run(f"{RECORD} -g ./p")

    assert "Go has no option" in assert_the_remedy_finds("main.planted", "frameless-leaves")["remedy"]


def test_a_program_without_frame_pointers():
    build(IN_A_LEAF, "-fomit-frame-pointer")
    run(f"{RECORD} -g ./p")

    assert_the_remedy_finds("planted", "no-frame-pointers")


def test_a_depth_that_the_command_line_limited():
    build(IN_A_LEAF, "-O0")
    run(f"{RECORD} --call-graph fp,2 ./p")

    assert_the_remedy_finds("main", "stack-kernel-limit")


def test_java_without_frame_pointers():
    Path("App.java").write_text(JAVA)
    run_tool("javac", "App.java")
    options = "-XX:CompileCommand=dontinline,App::* -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
    run(f"{RECORD} -g java {options} App")

    problem = assert_the_remedy_finds("planted", "jit-no-frame-pointers")

    assert problem["remedy"] == "Run it with -XX:+PreserveFramePointer."


def test_python_without_frame_pointers():
    Path("p.py").write_text(PYTHON)
    run(f"{RECORD} -g {require('python3.13')} -X perf p.py")

    assert_the_remedy_finds("py::planted", "no-frame-pointers")


def test_a_stripped_program_and_an_unverified_one():
    build(IN_A_LEAF, "-O0", "-Wl,--build-id")
    os.mkdir("kept")
    run_tool("objcopy", "--only-keep-debug", "p", "kept/any name")
    run_tool("objcopy", "--strip-all", "p")
    run(f"{RECORD} -B ./p")
    (unverified,) = (it for it in findings() if it["kind"] == "unverified-binary" and it["subject"].endswith("/p"))

    run(*unverified["commands"])

    assert "unverified-binary" not in [found["kind"] for found in findings()]
    (stripped,) = serious_problems()
    search, _, group = (shlex.split(command)[1:] for command in stripped["commands"])
    assert serious_problems(*search[1:]) == []
    assert "0x0000" not in run_offperf(*group, "--stdio", "--dsos", "p").stdout


def test_a_debug_file_that_only_a_server_has(tmp_path, tmp_path_factory, monkeypatch):
    build_id, kept = "ab" * 20, tmp_path_factory.mktemp("kept")
    build(IN_A_LEAF, "-O0", f"-Wl,--build-id=0x{build_id}")
    run_tool("objcopy", "--only-keep-debug", "p", kept / "p.debug")
    run_tool("objcopy", "--strip-all", "p")
    run(f"{RECORD} --buildid-mmap ./p")
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    with serving(kept, build_id, "debuginfo") as url:
        monkeypatch.setattr("offperf.analysis.doctor.commands._PUBLIC_DEBUGINFOD", url)
        (stripped,) = serious_problems()
        (download,) = (command for command in stripped["commands"] if url in command)

        assert serious_problems(*shlex.split(download)[2:]) == []


def test_samples_lost_for_want_of_room():
    """The program stops its recorder for a while, as a busy machine would."""
    build("int main(void) { kill(getppid(), SIGSTOP); spin(); kill(getppid(), SIGCONT); spin(); }")
    run(f"{RECORD} -m 8 --call-graph dwarf,4096 ./p")
    (lost,) = (found for found in findings() if found["kind"] == "samples-lost")

    run(*lost["commands"])

    assert "samples-lost" not in [found["kind"] for found in findings()]


def test_code_without_cfi_or_debug_information():
    build(IN_A_LEAF, "-g0", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables")
    run(f"{RECORD} --call-graph dwarf ./p")
    (problem,) = serious_problems()
    (note,) = (found for found in findings() if found["kind"] == "no-debug-info" and found["self_percent"] != 0)
    advised = re.findall(r"uild it with (-[\w-]+)", problem["remedy"] + note["remedy"])

    build(IN_A_LEAF, "-g0", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables", *advised)
    run(f"{RECORD} --call-graph dwarf ./p")

    assert (problem["kind"], serious_problems()) == ("stack-no-cfi", [])
    assert (note["kind"], note["subject"]) not in [(found["kind"], found["subject"]) for found in findings()]


def test_node_without_a_map():
    Path("p.js").write_text("function planted(n) { return n < 2 ? n : planted(n - 1) + planted(n - 2) } planted(37)")
    run(f"{RECORD} {require('node')} p.js")
    (problem,) = (found for found in serious_problems() if found["kind"].startswith("jit-"))

    run(f"{RECORD} node {re.search(r'run with (--[a-z-]+)', problem['remedy'])[1]} p.js")

    assert share_with("planted") > 0.25


@pytest.mark.parametrize(
    ("name", "source", "program", "arguments"),
    [("p.rb", RUBY, "ruby", "--yjit p.rb"), ("p.erl", ERLANG, "erl", "-noshell -s c c p -s p main")],
    ids=["ruby", "erlang"],
)
def test_other_runtimes_without_a_map(name, source, program, arguments):
    Path(name).write_text(source)
    run(f"{RECORD} -g {require(program)} {arguments}")
    remedies = [found["remedy"] for found in findings() if found["kind"] == "jit-map-missing"]
    (remedy,) = remedies or unavailable(f"{program} was built without its JIT compiler")

    run(f"{RECORD} -g {program} {re.search(r'run with (.*?)[.] ', remedy)[1]} {arguments}")

    assert share_with("leaf") > 0.25
    assert [found for found in serious_problems() if found["kind"].startswith("jit-")] == []


def test_a_binary_that_only_the_recorded_machine_has():
    build(IN_A_LEAF, "-O0")
    run(f"{RECORD} --buildid-mmap ./p")
    os.mkdir("elsewhere")
    (missing,) = serious_problems("--symfs", "elsewhere")
    assert "offperf pack" in missing["remedy"]

    run_offperf("pack", "-o", "profile.tar")
    os.remove("p")

    assert serious_problems("-i", "profile.tar") == []


@pytest.mark.parametrize(
    ("kind", "subject"), [("binary-missing", "/opt/demo/v1/ledger"), ("kallsyms-missing", "[kernel.kallsyms]")]
)
def test_files_left_on_the_recorded_machine(kind, subject):
    """Shell functions stand in for that machine, with the example's own files."""
    for program in ("mkdir", "cp", "cat"):
        require(program)
    machine = f'scp() {{ cp "{SYMFS}${{1#*:}}" "$2"; }}; ssh() {{ cat "{KALLSYMS}"; }}; '
    os.mkdir("empty")
    before = findings("-i", recording("before"), "--symfs", "empty")
    ((copy, check),) = (found["commands"] for found in before if (found["kind"], found["subject"]) == (kind, subject))

    subprocess.run([require("sh"), "-c", machine + copy], check=True)

    after = findings(*shlex.split(check)[2:])
    assert (kind, subject) not in [(found["kind"], found["subject"]) for found in after]
