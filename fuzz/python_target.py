"""Runs one of the Python targets under Atheris: `python_target.py EXTENSION TARGET [LIBFUZZER ARGUMENTS]`."""

import contextlib
import importlib.util
import sys
import warnings

import atheris


def load_sanitized_extension(path: str) -> None:
    """Puts it in the place of the installed one, before anything imports that."""
    spec = importlib.util.spec_from_file_location("offperf._native", path)
    assert spec and spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


def main() -> None:
    program, extension, name, *arguments = sys.argv
    load_sanitized_extension(extension)
    # NumPy's warnings about overflow would reach the user's terminal.
    warnings.simplefilter("error", RuntimeWarning)
    with atheris.instrument_imports(include=["offperf"]):
        from offperf.model.errors import OffperfError

        target = importlib.import_module(f"targets.{name}")

    def run_one(data: bytes) -> None:
        with contextlib.suppress(OffperfError):
            target.read(data)

    atheris.Setup([program, *arguments], run_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
