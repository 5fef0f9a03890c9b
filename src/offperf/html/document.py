"""Puts the assets and a profile's data into one file."""

import gzip
import hashlib
import json
import struct
from base64 import b64encode
from collections.abc import Mapping
from importlib.resources import files
from string import Template
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

_STYLES = ("theme", "layout")
_SCRIPTS = (
    *("dom", "names", "profile", "stacks", "sums", "address", "command", "boxes", "box_style", "flame", "tracks"),
    *("timeline", "waits", "transforms", "table", "changes", "listing", "code", "findings", "main"),
)
"""They become one module, so each sees what those before it define."""


def write_document(data: Mapping[str, object], columns: Mapping[str, NDArray[Any]], file: IO[bytes]) -> None:
    """The data is only ever base64 in the file, so no name can become markup."""
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    document = Template(_asset("page.html")).substitute(
        style="\n".join(_asset(f"{name}.css") for name in _STYLES),
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        profile=b64encode(_packed(data, columns)).decode(),
    )
    file.write(document.encode())


def _asset(name: str) -> str:
    return (files("offperf.html") / "assets" / name).read_text(encoding="utf-8")


def _packed(data: Mapping[str, object], columns: Mapping[str, NDArray[Any]]) -> bytes:
    """The length of some JSON, the JSON, and the columns that it lists, each at a multiple of 8 bytes."""
    narrow = {name: _narrowed(column) for name, column in columns.items()}
    listed = [(name, column.dtype.name, len(column)) for name, column in narrow.items()]
    text = json.dumps({**data, "columns": listed}, separators=(",", ":")).encode()
    parts = [struct.pack("<Q", len(text)), text, *(column.tobytes() for column in narrow.values())]
    return gzip.compress(b"".join(part + bytes(-len(part) % 8) for part in parts), compresslevel=4, mtime=0)


def _narrowed(column: NDArray[Any]) -> NDArray[Any]:
    """No value is negative."""
    largest = column.max(initial=0)
    fitting = [dtype for dtype in ("<u1", "<u2", "<u4") if largest <= np.iinfo(dtype).max and column.dtype.kind != "f"]
    return column.astype(fitting[0] if fitting else "<f8")
