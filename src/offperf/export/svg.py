"""A flame graph as a picture. It holds no script, so it shows wherever images do."""

import re
import zlib
from html import escape
from typing import IO

import numpy as np

from offperf.analysis.flame import flame_boxes, frame_kind
from offperf.model.aggregate import Aggregate
from offperf.model.catalog import EventName

_WIDTH, _MARGIN, _HEADER, _ROW = 1200, 12, 56, 18
_CHARACTER_WIDTH = 6.7
_NARROWEST_BOX = 0.25
_NOT_XML = re.compile(r"[\x00-\x1f\x7f\ufffe\uffff]")
_COLORS = {
    "user": ("#f6b87f", "#f4a977", "#f8c78c", "#f5bd9a"),
    "inlined": ("#a5d9c0", "#b4e0c4", "#9bd2bf"),
    "kernel": ("#a9c6ef", "#9dbbea", "#b7d0f2"),
    "unresolved": ("#d3d3d6",),
    "thread": ("#e4e1f0",),
}


def write(table: Aggregate, file: IO[bytes]) -> None:
    file.write(flame_svg(table).encode())


def flame_svg(table: Aggregate) -> str:
    """Draws a table that has one event."""
    catalog, (names, boxes) = table.catalog, flame_boxes(table)
    total, event = int(table.rows.period.sum()), catalog.events[0]
    scale = (_WIDTH - 2 * _MARGIN) / max(total, 1)
    shown = np.flatnonzero(boxes.period * scale >= _NARROWEST_BOX)
    height = _HEADER + (int(boxes.depth[shown].max(initial=0)) + 1) * _ROW + _MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}" '
        'font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="11" fill="#1c1d21">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{_MARGIN}" y="24" font-size="15" font-weight="bold">{_text(catalog.title)}</text>',
        f'<text x="{_MARGIN}" y="42" fill="#5d616b">{_amount(event, total, int(table.rows.count.sum()))}</text>',
        _legend(),
    ]
    for label, depth, left, period, samples in zip(*(column[shown].tolist() for column in boxes), strict=True):
        name, function = names[label], catalog.functions[label] if label < len(catalog.functions) else None
        kind = frame_kind(function) if function else "thread"
        where = (
            catalog.binaries[function.binary].name + (", inlined" if function.inlined else "") if function else "thread"
        )
        tip = f"{_text(name)} ({_text(where)})\n{period / total:.2%}: {_amount(event, period, samples)}"
        color = _COLORS[kind][zlib.crc32(name.encode()) % len(_COLORS[kind])]
        x, y = _MARGIN + left * scale, height - _MARGIN - (depth + 1) * _ROW
        parts.append(f"<g><title>{tip}</title>{_box(x, y, period * scale, color, name)}</g>")
    return "\n".join([*parts, "</svg>\n"])


def _box(x: float, y: int, width: float, color: str, name: str) -> str:
    drawn = width - 0.5 if width > 1.5 else width
    box = f'<rect x="{x:.2f}" y="{y}" width="{drawn:.2f}" height="{_ROW - 1}" rx="1.5" fill="{color}"/>'
    room = int((width - 6) / _CHARACTER_WIDTH)
    if room < 3:
        return box
    label = name if len(name) <= room else f"{name[: room - 1]}…"
    return f'{box}<text x="{x + 3:.2f}" y="{y + 12}">{_text(label)}</text>'


def _legend() -> str:
    parts, x = [], _WIDTH - _MARGIN
    for kind, colors in reversed(_COLORS.items()):
        x -= round(len(kind) * _CHARACTER_WIDTH) + 14
        parts.append(f'<rect x="{x}" y="33" width="10" height="10" rx="2" fill="{colors[0]}"/>')
        parts.append(f'<text x="{x + 14}" y="42" fill="#5d616b">{kind}</text>')
        x -= 14
    return "".join(parts)


def _amount(event: EventName, period: int, samples: int) -> str:
    return f"{period:,} {'ns of ' * event.is_clock}{_text(event.name)} in {samples:,} sample{'s' * (samples != 1)}"


def _text(name: str) -> str:
    return escape(_NOT_XML.sub(lambda found: ascii(found[0])[1:-1], name), quote=False)
