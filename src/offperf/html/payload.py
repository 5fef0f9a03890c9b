"""Call trees in the form that profile.js reads."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from offperf.analysis.flame import FRAME_KINDS, frame_kind
from offperf.model.call_tree import CallTree
from offperf.model.catalog import Catalog
from offperf.model.columns import I32, distinct_values

Columns: TypeAlias = dict[str, NDArray[Any]]


class Label(NamedTuple):
    """What boxes must share to be one."""

    name: str
    kind: str = "thread"
    binary: str = ""


_EVERYTHING = Label("all")


def function_labels(catalog: Catalog) -> list[Label]:
    return [Label(named.name, frame_kind(named), catalog.binaries[named.binary].name) for named in catalog.functions]


class Labels:
    """Numbers labels in the order of their names."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self.numbers = {label: number for number, label in enumerate(sorted({_EVERYTHING, *labels}))}

    def of(self, labels: Iterable[Label]) -> I32:
        return np.array([self.numbers[label] for label in labels], np.int32)

    def call_tree(self, tree: CallTree, stacks: I32) -> tuple[dict[str, object], Columns, I32]:
        """The data and columns of a tree of labels, and the node of each stack."""
        tree, stacks = tree.under(stacks, np.full(len(stacks), self.numbers[_EVERYTHING]))
        binaries, binary = distinct_values(label.binary for label in self.numbers)
        data: dict[str, object] = {
            "names": [label.name for label in self.numbers],
            "kinds": FRAME_KINDS,
            "binaries": binaries,
        }
        columns: Columns = {
            "kind": np.array([FRAME_KINDS.index(label.kind) for label in self.numbers]),
            "binary": binary,
            "parent": np.maximum(tree.parent, 0),
            "label": tree.frame,
        }
        return data, columns, stacks
