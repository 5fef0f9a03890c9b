"""Builds the fuzz targets with ASan and UBSan and runs them, one after another. See docs/fuzzing.md."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from seeds import ROOT, SEEDS, compile_programs

FUZZ = ROOT / "fuzz"
BUILD = ROOT / "build/fuzz"
LIMITS = ("-timeout=20", "-rss_limit_mb=4096")
SEARCH = ("-entropic_scale_per_exec_time=1",)
"""Favours the inputs that are quick to run. A seeded run does without, since it must not depend on the clock."""


def build(targets: list[str]) -> None:
    import nanobind

    settings = ["-DCMAKE_CXX_COMPILER=clang++", f"-DPython_EXECUTABLE={sys.executable}"]
    settings.append(f"-Dnanobind_DIR={nanobind.cmake_dir()}")
    subprocess.run(["cmake", "-S", FUZZ, "-B", BUILD, *settings], check=True, stdout=subprocess.DEVNULL)
    goals = sorted({target if is_native(target) else "_native" for target in targets})
    command = ["cmake", "--build", str(BUILD), "--parallel", str(os.cpu_count() or 1), "--target", *goals]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def is_native(target: str) -> bool:
    return (FUZZ / f"targets/{target}.cpp").exists()


def launcher(target: str) -> tuple[list[str | Path], dict[str, str]]:
    """The command that takes libFuzzer's arguments, and its environment."""
    if is_native(target):
        return [BUILD / target], dict(os.environ)
    import atheris

    environment = {
        # ASan finds the C++ runtime's `throw` only if that is loaded from the start.
        "LD_PRELOAD": f"{atheris.path()}/asan_with_fuzzer.so libstdc++.so.6",
        # CPython does not free everything at exit, and allocates too often for a stack to be noted each time.
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=16",
        "PYTHONHASHSEED": "0",
        "OPENBLAS_NUM_THREADS": "1",
    }
    return [
        sys.executable,
        FUZZ / "python_target.py",
        next(BUILD.glob("_native*.so")),
        target,
    ], os.environ | environment


def fuzz(target: str, programs: Path, corpus: Path, arguments: list[str]) -> bool:
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target](programs)):
        (corpus / f"seed-{number}").write_bytes(seed)
    command, environment = launcher(target)
    log = BUILD / f"{target}.log"
    with log.open("wb") as output:
        command += [*LIMITS, *arguments, f"-artifact_prefix={BUILD}/{target}-", corpus]
        status = subprocess.run(command, env=environment, stdout=output, stderr=output).returncode
    text = log.read_text(errors="replace")
    done = re.search(r"Done \d+ runs in \d+ second", text)
    print(
        f"{target}: {done[0]}s" if done and not status else f"{text[-6000:]}\n{target}: FAILED; see {log}", flush=True
    )
    return bool(done) and not status


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(SEEDS)} (default: all)")
    parser.add_argument("--seconds", type=int, default=600, help="for each target (default: %(default)s)")
    parser.add_argument("--runs", type=int, help="instead, this many inputs from a fixed seed and a fresh corpus")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="instead, run one input that was found earlier")
    options = parser.parse_args()
    targets = options.targets or list(SEEDS)
    if unknown := set(targets) - set(SEEDS):
        parser.error(f"unknown target {min(unknown)}")
    build(targets)
    if options.replay:
        command, environment = launcher(targets[0])
        return subprocess.run([*command, *LIMITS, options.replay], env=environment).returncode
    with tempfile.TemporaryDirectory() as scratch:
        programs = Path(scratch, "programs")
        programs.mkdir()
        compile_programs(programs)
        corpora = Path(scratch) if options.runs else BUILD / "corpus"
        timed = [*SEARCH, f"-max_total_time={options.seconds}"]
        arguments = ["-seed=1", f"-runs={options.runs}"] if options.runs else timed
        passed = [fuzz(target, programs, corpora / target, arguments) for target in targets]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
