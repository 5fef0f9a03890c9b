from pathlib import Path

import pytest

from support.programs import require, unavailable


@pytest.fixture
def libpython():
    require("llvm-symbolizer")
    found = sorted(Path("/usr/lib").glob("*/libpython3*d.so.1.0"))
    return found[0] if found else unavailable("libpython3-dbg is not installed")
