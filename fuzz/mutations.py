"""Mutations that keep an input well-formed enough to get past its first checks.

A Python target that has a function `mutate(data, max_size, chance)` gets it used for most inputs.
"""

from random import Random

_WINDOW_SIZES = (8, 32, 256)


def anywhere(data: bytes, max_size: int) -> bytes:
    """libFuzzer's own, which also inserts and removes bytes."""
    import atheris

    return bytes(atheris.Mutate(data, max_size))


def in_place(data: bytes, _max_size: int, chance: Random) -> bytes:
    """Changes a few neighbouring bytes and moves none, so the offsets and sizes elsewhere in a file stay right."""
    start = chance.randrange(len(data))
    window = data[start : start + chance.choice(_WINDOW_SIZES)]
    changed = anywhere(window, len(window))
    return data[:start] + changed + data[start + len(changed) :]
