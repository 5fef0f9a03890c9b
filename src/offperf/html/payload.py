"""Stack tables in the form that profile.js reads."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from offperf.analysis.flame import FRAME_KINDS, frame_kind
from offperf.analysis.stack_table import StackTable
from offperf.model.columns import I32, distinct_values
from offperf.model.runs import Runs

Columns: TypeAlias = dict[str, NDArray[Any]]


class Label(NamedTuple):
    """What boxes must share to be one."""

    name: str
    kind: str = "thread"
    binary: str = ""


_EVERYTHING = Label("all")


def function_labels(table: StackTable) -> list[Label]:
    return [Label(named.name, frame_kind(named), table.binaries[named.binary].name) for named in table.functions]


class Labels:
    """Numbers labels in the order of their names."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self.numbers = {label: number for number, label in enumerate(sorted({_EVERYTHING, *labels}))}

    def of(self, labels: Iterable[Label]) -> I32:
        return np.array([self.numbers[label] for label in labels], np.int32)

    def call_tree(self, stacks: Runs) -> tuple[dict[str, object], Columns, I32]:
        """The data and columns of the tree of these stacks of labels, and the node of each stack."""
        tree = stacks.ending_in(np.full(stacks.size, self.numbers[_EVERYTHING])).tree()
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
            "label": tree.label,
        }
        return data, columns, tree.node_of_run
