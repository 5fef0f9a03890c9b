"""Each required package is used, and a server that only packs can do without those that serve other commands."""

import re
import subprocess
import sys
import tomllib

import pytest

from support.command import run_offperf
from support.paths import ROOT, SYMBOL_FLAGS, recording

NOT_FOR_PACKING = ("capstone", "shtab", "textual", "pyarrow", "distributed")


def run_lean(*arguments):
    code = f"import sys; sys.modules |= dict.fromkeys({NOT_FOR_PACKING}); import offperf.__main__ as m; m.start()"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_required_packages_are_those_that_the_source_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = {re.match(r"[\w-]+", line)[0].replace("-", "_") for line in project["dependencies"]}
    source = "\n".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    imported = set(re.findall(r"^ *(?:from|import) (\w+)[\w.]*(?: import .*| as \w+)?$", source, re.MULTILINE))

    assert imported - sys.stdlib_module_names - {"offperf", "pyarrow", "distributed"} == required


@pytest.mark.parametrize("name", ["before", "dwarf", "jit", "textpoke", "zstd"])
def test_pack_runs_without_the_packages_of_other_commands(tmp_path, name):
    assert run_lean("pack", "-i", recording(name), *SYMBOL_FLAGS, "-o", tmp_path / "out.tar.zst").returncode == 0

    packed = run_offperf("script", "-i", tmp_path / "out.tar.zst").stdout
    assert packed == run_offperf("script", "-i", recording(name), *SYMBOL_FLAGS).stdout


def test_package_that_was_left_out_is_named():
    result = run_lean("annotate", "--stdio", "-i", recording("before"), *SYMBOL_FLAGS)
    assert result.stderr.startswith("offperf: error: this needs the Python package capstone, which is not installed\n")
