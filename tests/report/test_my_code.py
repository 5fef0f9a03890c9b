"""`--my-code`, and the sort key `function`."""

import pytest

from offperf.model.tables import Binary, BinaryKind
from offperf.query.my_code import is_my_code
from support.command import run_offperf
from support.line_samples import Program
from support.sketches import Sketch

SORTING = """\
#include <algorithm>
#include <vector>
__attribute__((noinline)) long look_for(const std::vector<long>& values, long wanted) {
    return std::find(values.begin(), values.end(), wanted) - values.begin();
}
__attribute__((noinline)) void arrange(std::vector<long>& values) {
    std::sort(values.begin(), values.end(), [](long a, long b) {
        return a % 1000 < b % 1000;
    });
}
int main(int count, char**) {
    std::vector<long> values(count);
    arrange(values);
    return look_for(values, 3);
}
"""


def file_at(path):
    return Binary(BinaryKind.USER, path, path.rpartition("/")[2])


APP, JIT = file_at("/srv/app"), Binary(BinaryKind.JIT, "/tmp/perf-7.map", "[JIT] tid 7")


@pytest.mark.parametrize(
    ("binary", "source", "function"),
    [
        (APP, None, None),
        (file_at("/usr/local/bin/server"), "/build/src/core/time.c", "time.cold"),
        (file_at("/usr/lib/postgresql/15/bin/postgres"), None, "sort.constprop.0"),
        (file_at("/opt/shop/libmodel.so"), None, "std::vector<int> shop::load<int>(std::string)"),
        (APP, "/src/key.h", "std::hash<Key>::operator()(Key const&) const"),
        (APP, None, "<shop::Cart as core::fmt::Display>::fmt"),
        (APP, None, "<alloc::vec::Vec<T> as shop::Priced>::price"),
        (APP, "/home/me/go/src/shop/main.go", "main.run"),
        (APP, "example.com/shop/sort/sort.go", "example.com/shop/sort.Items"),
        (JIT, None, "JS:*render /srv/app.js:12:3"),
        (JIT, None, "JS:~ /srv/my app/index.js:1:1"),
        (JIT, None, "java.lang.String shop.Cart.name(java.util.List)"),
        (JIT, None, "py::price:/srv/shop.py"),
        (JIT, None, "instance class [System.Runtime]System.String [Shop] Shop.Cart::Name()[OptimizedTier1]"),
    ],
)
def test_own_code(binary, source, function):
    assert is_my_code(binary, source, function)


@pytest.mark.parametrize(
    ("binary", "source", "function"),
    [
        (None, None, None),
        (Binary(BinaryKind.MODULE, "/home/me/x.ko", "[x]"), None, "probe"),
        (file_at("/usr/lib/x86_64-linux-gnu/libz.so.1.2.13"), "./deflate.c", "deflate"),
        (file_at("/home/me/.nvm/v20/bin/node"), None, "v8::internal::Heap::Scavenge()"),
        (file_at("/opt/jdk/lib/server/libjvm.so"), None, None),
        (file_at("/srv/.venv/lib/python3.12/site-packages/numpy/_core/_umath.so"), None, "add"),
        (APP, "/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/bits/stl_algo.h", "__find_if"),
        (APP, "/src/build/_deps/fmt-src/include/fmt/core.h", "fmt::format"),
        (APP, "/rustc/5980/library/core/src/slice/iter/macros.rs", "next"),
        (APP, "/home/me/.cargo/registry/src/index/serde-1.0.1/src/de.rs", "serde::de::visit"),
        (APP, "/opt/toolchain/src/runtime/malloc.go", "runtime.mallocgc"),
        (APP, "example.com/yaml@v1.2.0/parse.go", "example.com/yaml.Parse"),
        (APP, None, "encoding/json.(*decodeState).value"),
        (APP, None, "void std::__introsort_loop<long*, long>(long*, long*, long) [clone .isra.0]"),
        (APP, None, "<alloc::vec::Vec<T> as core::clone::Clone>::clone"),
        (APP, None, "memcpy@plt"),
        (JIT, None, "JS:*parse /srv/node_modules/yaml/index.js:3:1"),
        (JIT, None, "LazyCompile:~ node:internal/main/run_main_module:1:1"),
        (JIT, None, "Builtin:ArrayMap"),
        (JIT, None, "int java.util.HashMap.hash(java.lang.Object)"),
        (JIT, None, "Ljava/util/HashMap;::get"),
        (JIT, None, "Interpreter"),
        (JIT, None, "py::loads:/usr/lib/python3.12/json/__init__.py"),
        (JIT, None, "void [System.Private.CoreLib] System.Array::Sort()[OptimizedTier1]"),
    ],
)
def test_code_of_others(binary, source, function):
    assert not is_my_code(binary, source, function)


def test_cost_of_library_code_lands_on_the_own_line(tmp_path):
    program = Program(tmp_path, SORTING, source="app.cpp", command="g++ -O2 -g -fPIE -pie")
    sorting = "main:arrange(values) > arrange:std::sort > __introsort_loop"
    stacks = {"main:return look_for > look_for:std::find": 5, sorting: 3, f"{sorting}:a % 1000": 2}
    report = ("report", "--stdio", "-i", program.record(stacks), "--no-children", "-g", "none", "-s", "srcline")

    assert not any("app.cpp:4" in line for line in run_offperf(*report, "-q").lines)
    assert run_offperf(*report, "-q", "--my-code").lines == ["50.00% app.cpp:4", "30.00% app.cpp:7", "20.00% app.cpp:8"]
    assert "--my-code hides /usr/include/ (standard libraries)" in run_offperf(*report, "--my-code", "-v").stderr


def test_sample_without_an_own_frame_still_counts(tmp_path):
    sketch = Sketch(tmp_path).stack(["JS:*main /srv/app.js:1:1", "Builtin:ArrayMap"], 3).stack(["Builtin:Call"])
    rows = sketch.rows("--my-code", "--no-children", "-g", "none", "-s", "sym")
    assert rows == ["75.00% [.] JS:*main /srv/app.js:1:1", "25.00% [.] [hidden]"]


def test_function_is_one_row_for_all_its_versions(tmp_path):
    sketch = Sketch(tmp_path)
    for name in ("JS:~f a.js:1:2", "JS:^f a.js:1:2", "JS:*f a.js:1:2", "JS:*f a.js:9:2", "g", "g.cold"):
        sketch.stack([name])
    sketch.stack("g g.part.0").stack("g.constprop.0")
    rows = sketch.rows("--children", "-g", "none", "-s", "function")
    assert rows == ["50.00% 50.00% [.] g", "37.50% 37.50% [.] JS:f a.js:1:2", "12.50% 12.50% [.] JS:f a.js:9:2"]
