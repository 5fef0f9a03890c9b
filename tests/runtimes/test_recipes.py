"""Runs the recipes of the docs on real programs, in which `plantedCaller` calls the function that does the work."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.command import run_offperf
from support.naming import load
from support.paths import ROOT
from support.programs import require, run_tool, unavailable

PROGRAMS = Path(__file__).parent / "programs"


def recipe(title):
    return re.search(rf"## {re.escape(title)}\n\n```sh\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.DOTALL)[1]


def prepare_c(folder):
    require("cc")


def prepare_rust(folder):
    require("cargo")
    package = '[package]\nname = "app"\nversion = "0.1.0"\n[[bin]]\nname = "app"\npath = "app.rs"\n'
    (folder / "Cargo.toml").write_text(package)


def prepare_go(folder):
    require("go")


def prepare_java(folder):
    run_tool("javac", "App.java", cwd=folder)
    run_tool("jar", "cfe", "app.jar", "App", "App.class", cwd=folder)


def prepare_node(folder):
    require("node")


def prepare_python(folder):
    """A version manager may have a `python3.13` that does not run."""
    for python in filter(None, (shutil.which("python3.13", path=directory) for directory in os.get_exec_path())):
        found = subprocess.run([python, "-c", "import sys; print(sys.executable)"], capture_output=True, text=True)
        if found.returncode == 0:
            return (folder / "python3").symlink_to(found.stdout.strip())
    return unavailable("python3.13 is not installed")


def prepare_dotnet(folder):
    """The compiler is run directly, since `dotnet build` would want the network."""
    root = Path(require("dotnet")).resolve().parent
    compilers = sorted(root.glob("sdk/*/Roslyn/bincore/csc.dll")) or unavailable("the .NET SDK is not installed")
    libraries = max(root.glob("shared/Microsoft.NETCore.App/*"))
    references = (f"-r:{libraries}/System.{name}.dll" for name in ("Private.CoreLib", "Runtime", "Console"))
    run_tool("dotnet", compilers[-1], "-nologo", "-o+", "-out:app.dll", *references, "App.cs", cwd=folder)
    framework = {"name": "Microsoft.NETCore.App", "version": libraries.name}
    (folder / "app.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {"framework": framework}}))


PREPARE = {
    "C and C++": prepare_c,
    "Rust": prepare_rust,
    "Go": prepare_go,
    "Java": prepare_java,
    "Node.js": prepare_node,
    "Python": prepare_python,
    ".NET": prepare_dotnet,
}


@pytest.mark.parametrize("title", PREPARE)
def test_pack_alone_shows_the_planted_caller(tmp_path, monkeypatch, title):
    folder, pack = tmp_path / "machine", tmp_path / "profile.tar"
    shutil.copytree(PROGRAMS, folder)
    monkeypatch.setenv("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")
    probe = subprocess.run([require("perf"), "record", "-N", "-o", folder / "probe", "true"], capture_output=True)
    if probe.returncode:
        unavailable("perf cannot record here")
    PREPARE[title](folder)
    (folder / "config").write_text(f"[buildid]\ndir = {folder}/cache\n")
    monkeypatch.setenv("PERF_CONFIG", str(folder / "config"))
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    subprocess.run([require("sh"), "-ec", recipe(title)], cwd=folder, check=True, stdin=subprocess.DEVNULL)
    run_offperf("pack", "-i", folder / "perf.data", "-o", pack)
    for pid in set(load(pack).threads.pid.tolist()):
        for name in (f"perf-{pid}.map", f"perfinfo-{pid}.map", f"jit-{pid}.dump"):
            Path("/tmp", name).unlink(missing_ok=True)
    shutil.rmtree(folder)
    monkeypatch.setenv("PERF_CONFIG", os.devnull)

    samples = run_offperf("script", "-i", pack, "-F", "ip,sym", "--inline").stdout.split("\n\n")
    working = [stack for stack in samples if re.search(r"churn|lambda\$static|App\$\$Lambda", stack)]
    called = [stack for stack in working if "plantedCaller" in stack.strip().partition("\n")[2]]
    # A JIT compiler may inline the work, or get to the caller late.
    assert len(called) >= max(10, len(working) * (0.3 if title in ("Java", "Node.js") else 0.9))
