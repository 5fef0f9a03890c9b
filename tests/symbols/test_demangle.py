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
    ],
)
def test_each_language_gets_its_own_demangler(mangled, readable):
    assert demangle(mangled) == readable


@pytest.mark.parametrize(
    "name", ["main", "i", "f", "_Z", "_Reset", "_RNvfoo", "camel", "_ZN1\udcffE9", "_Z" + "P" * 10**6]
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
