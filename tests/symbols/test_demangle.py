import random
from pathlib import Path

import pytest

from offperf.objfile.demangle import demangle
from support.programs import run_tool


@pytest.mark.parametrize(
    ("mangled", "readable"),
    [
        ("_ZN12_GLOBAL__N_11fE", "(anonymous namespace)::f"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
        ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"),
        ("_ZN36_$LT$T$u20$as$u20$core..any..Any$GT$7type_id17h0123456789abcdefE", "<T as core::any::Any>::type_id"),
        ("_RNvCs1234_5hello4main", "hello::main"),
        ("_ZNSt6vectorIiSaIiEE5clearEv", "std::vector<int, std::allocator<int> >::clear()"),
        ("camlStdlib__list__map_90", "Stdlib.list.map_90"),
        ("camlStdlib__List.map_334", "Stdlib.List.map_334"),
        ("camlLwt__$3e$3e$3d_12", "Lwt.>>=_12"),
        ("camlMenu.caf$c3$a9_7", "Menu.café_7"),
        ("_Dmain", "D main"),
        ("_D4test3Foo3barMFiZi.part.0", "test.Foo.bar(int).part.0"),
        ("_D3app__T4ringVki8ZQkFNaKG8kZv", "app.ring!(8u).ring(ref uint[8])"),
        ("$s4main5PointV4move2byySi_tF", "main.Point.move(by: Swift.Int) -> ()"),
        ("$s4main3fooyyFyycfU_TA.12", "partial apply forwarder for closure #1 () -> () in main.foo() -> ().12"),
        ("_GLOBAL__I__Z1fv", "global constructors keyed to f()"),
        ("_Z1fv.isra.0.cold", "f() [clone .isra.0] [clone .cold]"),
        ("_ZNSsC1Ev", "std::basic_string<char, std::char_traits<char>, std::allocator<char> >::basic_string()"),
        ("_ZNKSs4sizeEv", "std::string::size() const"),
        # Newer than the compilers that the tests run.
        ("_ZNH1S1fERS_", "S::f(S&)"),
        ("_ZW4shop3payi", "pay@shop(int)"),
        ("_Z1fITk8IntegraliEvT_Q5SmallIS0_E", "void f<int>(int)"),
        ("_Z1fITnDaLi3EEvv", "void f<3>()"),
        ("_ZZ1fvENKUlTyT_E_clIiEEDaS_", "auto f()::{lambda<typename $T0>($T0)#1}::operator()<int>(int) const"),
        ("_Z1fDF16_DB7_", "f(_Float16, _BitInt(7))"),
    ],
)
def test_each_language_gets_its_own_demangler(mangled, readable):
    assert demangle(mangled) == readable


@pytest.mark.parametrize(
    "name",
    [
        "main",
        "i",
        "f",
        "_Z",
        "_Reset",
        "_RNvfoo",
        "camel",
        "_ZN1\udcffE9",
        "_Z" + "P" * 10**6,
        "_Z1f" + "P" * 60_000 + "i",
        "_Z1fT_",
        "_Z1fS0_",
        "_Z1fIT_EvT_",
        "_DYNAMIC",
        "_D3",
        "$d",
        "$x.1",
        "$s10Foundation4DataV5couyFySivg",
        "$sSi" + "Sg" * 20_000 + "D",
    ],
    ids=lambda name: ascii(name[:30]),
)
def test_other_names_stay_as_they_are(name):
    assert demangle(name) == name


def test_name_that_would_expand_without_end_is_left_mangled():
    def doubling(times):
        return "_Z1f1P1A" + "".join(
            f"S_IS{digit}_S{digit}_E" for digit in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:times]
        )

    assert demangle(doubling(1)) == "f(P, A, P<A, A>)"
    assert demangle(doubling(36)) == doubling(36)


def test_swift_name_that_would_expand_without_end_is_left_mangled():
    def doubling(times):
        return "$sSiSg" + "".join(f"_A{letter}tSg" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:times]) + "D"

    assert demangle(doubling(1)) == "(Swift.Int?, Swift.Int?)?"
    assert demangle(doubling(26)) == doubling(26)


@pytest.fixture(scope="module", params=["g++", "clang++"])
def compiled_names(request, tmp_path_factory):
    compiled = tmp_path_factory.mktemp("manglings") / "manglings.o"
    run_tool(request.param, "-std=c++20", "-w", "-c", Path(__file__).parent / "programs/manglings.cpp", "-o", compiled)
    return [name for name in run_tool("nm", "-j", compiled).split() if name.startswith("_Z")]


def test_cxx_is_spelled_as_gnu_spells_it(compiled_names):
    expected = run_tool("c++filt", "--no-verbose", *compiled_names).splitlines()

    assert len(compiled_names) > 50
    assert [demangle(name) for name in compiled_names] == expected


def test_name_cut_short_or_damaged_gives_text(compiled_names):
    chance = random.Random(1)
    for name in compiled_names:
        for end in range(2, len(name)):
            damaged = name[:end] + chance.choice(compiled_names)[chance.randrange(2, 20) :]
            assert demangle(name[:end]) and demangle(damaged)


def test_back_reference_to_a_parameter_means_that_of_the_function_at_hand():
    # GNU's demangler gives outer's T here, and prints `take<...>(int&)`.
    lambda_type = "outer<int>(int&)::{lambda()#1}"
    assert demangle("_Z4takeIZ5outerIiEvRT_EUlvE_EvS2_") == f"void take<{lambda_type}>({lambda_type}&)"


def test_long_cxx_name_is_demangled():
    # GNU's demangler gives up past 1,024 bytes.
    assert demangle("_Z1f" + "Pi" * 600) == f"f({', '.join(['int*'] * 600)})"


def test_deeply_generic_rust_v0_name_is_demangled_in_full(tmp_path):
    nested = "u8"
    for _ in range(60):
        nested = f"Wrap<({nested}, i32)>"
    (tmp_path / "deep.rs").write_text(
        "#![no_std]\npub struct Wrap<T>(T);\n#[inline(never)] pub fn work<T>() -> usize { core::mem::size_of::<T>() }\n"
        f"pub fn run() -> usize {{ work::<{nested}>() }}"
    )
    run_tool("rustc", "--crate-type=lib", "--emit=obj", "-Csymbol-mangling-version=v0", "deep.rs", cwd=tmp_path)
    mangled = next(name for name in run_tool("llvm-nm", "-j", tmp_path / "deep.o").split() if "4work" in name)

    assert demangle(mangled) == f"deep::work::<{nested.replace('Wrap', 'deep::Wrap')}>"
