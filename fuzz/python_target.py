"""Runs one of the Python targets under Atheris: `python_target.py EXTENSION TARGET [LIBFUZZER ARGUMENTS]`."""

import contextlib
import importlib.util
import random
import sys
import warnings

import atheris
from mutations import anywhere

_SHARE_OF_PLAIN_MUTATIONS = 0.2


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
    # The whole run is within this, so that modules which are imported on demand are covered too.
    with atheris.instrument_imports(include=["offperf"]):
        from offperf.model.errors import OffperfError

        target = importlib.import_module(f"targets.{name}")

        def run_one(data: bytes) -> None:
            with contextlib.suppress(OffperfError):
                target.read(data)

        def mutate(data: bytes, max_size: int, seed: int) -> bytes:
            chance = random.Random(seed)
            if data and chance.random() > _SHARE_OF_PLAIN_MUTATIONS:
                return bytes(target.mutate(data, max_size, chance))[:max_size]
            return anywhere(data, max_size)

        atheris.Setup([program, *arguments], run_one, custom_mutator=mutate if hasattr(target, "mutate") else None)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
