"""Stacks in the form that profile.js reads: a tree of places, each place being a symbol with what is inlined there."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from offperf.analysis.explore.stacks import WholeStacks
from offperf.analysis.flame import FRAME_KINDS, frame_kind
from offperf.analysis.function_names import whole_function
from offperf.model.call_tree import CallTree
from offperf.model.catalog import UNKNOWN_BINARY, Catalog
from offperf.model.columns import I32, NO_ID, distinct_values, group_rows, look_up
from offperf.query.patterns import compiled
from offperf.query.query import Query
from offperf.query.short_names import short_name

Columns: TypeAlias = dict[str, NDArray[Any]]


class Label(NamedTuple):
    """What boxes must share to be one."""

    name: str
    kind: str = "thread"
    binary: str = ""
    is_symbol: bool = False
    """Or else the name is made up, and no pattern is matched with it."""

    def shortened(self) -> "Label":
        return self._replace(name=short_name(self.name)) if self.is_symbol else self

    def function(self) -> tuple[str, str | None]:
        """Equal for all the inlined copies and compiled versions of one function."""
        return (whole_function(self.name), self.binary) if self.kind != "thread" else (self.name, None)


_EVERYTHING, _NO_FRAME_LEFT = Label("all"), Label("[hidden]", "unresolved", UNKNOWN_BINARY.name)


def function_labels(catalog: Catalog) -> list[Label]:
    return [
        Label(named.name, frame_kind(named), catalog.binaries[named.binary].name, named.resolved)
        for named in catalog.functions
    ]


class Payload:
    """The stacks of one recording, or of all the runs of a comparison. Labels are numbered in the order of names."""

    def __init__(
        self, parts: Sequence[WholeStacks], functions: Sequence[list[Label]], others: Iterable[Label] = ()
    ) -> None:
        """`functions` has a label for each function of each part."""
        named = {_EVERYTHING, _NO_FRAME_LEFT, *others, *(label for own in functions for label in own)}
        self._short = {label: label.shortened() for label in named}
        self.numbers = {label: number for number, label in enumerate(sorted({*named, *self._short.values()}))}
        self._paths = {"": 0}
        self._frames = [self._frame_columns(part, own) for part, own in zip(parts, functions, strict=True)]
        self._parts = parts

    def labels(self, labels: Iterable[Label]) -> I32:
        return np.array([self.numbers[label] for label in labels], np.int32)

    def label_and_file(self, frame: int) -> tuple[int, int]:
        """Of a frame of the first part."""
        return self._frames[0]["frameLabel"].item(frame), self._frames[0]["frameFile"].item(frame)

    def packed(self, stacks: Sequence[I32], query: Query) -> tuple[dict[str, object], Columns, I32]:
        """The data and columns, and the node of each part's stacks. Ids that may be missing count from 1."""
        frames = {name: np.concatenate([own[name] for own in self._frames]) for name in self._frames[0]}
        alike, first, trees = group_rows(*frames.values()), 0, []
        begins_place = []
        for part, own in zip(self._parts, stacks, strict=True):
            known = part.table.catalog.frames
            tree, own = part.table.tree.only(own)
            begins_place.append((known.function == known.symbol)[tree.frame] | (tree.parent < 0))
            trees.append((tree._replace(frame=alike.of_row[tree.frame + first]), own))
            first += len(known)
        tree, nodes = CallTree.side_by_side(trees)
        begins = np.concatenate(begins_place)
        within = CallTree(np.where(begins, np.int32(NO_ID), tree.parent), tree.frame)
        places, place = within.relabelled(np.arange(tree.size, dtype=np.int32), np.arange(alike.size))
        calls, nodes = CallTree(tree.parent[tree.nearest(begins)], place).only(nodes)
        calls, nodes = calls.relabelled(nodes, np.arange(places.size))
        columns = {name: column[alike.first_row[places.frame]] for name, column in frames.items()}
        columns |= {"frameHost": places.parent + 1, "caller": calls.parent + 1, "place": calls.frame}
        data, of_labels = self._label_table()
        return data | {"paths": list(self._paths), "given": self._given(query)}, columns | of_labels, nodes

    def _frame_columns(self, part: WholeStacks, functions: list[Label]) -> Columns:
        catalog, frames = part.table.catalog, part.table.catalog.frames
        binaries = self._path_ids("" if binary == UNKNOWN_BINARY else binary.path for binary in catalog.binaries)
        binary_of_function = binaries[[function.binary for function in catalog.functions]]
        return {
            "frameLabel": self.labels(functions)[frames.function],
            "frameBinary": binary_of_function[frames.function],
            "frameFile": look_up(self._path_ids(catalog.source_files), frames.file, 0),
            "frameLine": frames.line,
            "frameIsMine": part.is_mine,
            "frameIsUnwound": part.is_unwound,
        }

    def _path_ids(self, paths: Iterable[str]) -> I32:
        return np.array([self._paths.setdefault(path, len(self._paths)) for path in paths], np.int32)

    def _label_table(self) -> tuple[dict[str, object], Columns]:
        labels = list(self.numbers)
        binaries, binary = distinct_values(label.binary for label in labels)
        data: dict[str, object] = {
            "names": [label.name for label in labels],
            "kinds": FRAME_KINDS,
            "binaries": binaries,
            "everything": self.numbers[_EVERYTHING],
            "noFrameLeft": self.numbers[_NO_FRAME_LEFT],
        }
        return data, {
            "kind": np.array([FRAME_KINDS.index(label.kind) for label in labels]),
            "binary": binary,
            "hasSymbol": np.array([label.is_symbol for label in labels]),
            "shortLabel": self.labels(self._short.get(label, label) for label in labels),
            "functionOf": distinct_values(label.function() for label in labels)[1],
        }

    def _given(self, query: Query) -> dict[str, object]:
        """The transforms that the page opens with. Python matches their patterns, whose syntax a browser may lack."""
        transforms = query.transforms
        patterns = {
            "hide-frames": transforms.hide_frames,
            "only-frames": transforms.only_frames,
            "root-at": transforms.root_at,
        }
        switches = {
            "my-code": transforms.my_code,
            "fold-recursion": transforms.fold_recursion,
            "short-names": transforms.short_names,
        }
        matches = []
        for text in dict.fromkeys(text for texts in patterns.values() for text in texts):
            search = compiled("a transform", text).search
            labels = [number for label, number in self.numbers.items() if label.is_symbol and search(label.name)]
            matches.append((text, labels, [number for path, number in self._paths.items() if path and search(path)]))
        return {
            "transforms": [
                *((option, text) for option, texts in patterns.items() for text in texts),
                *((option, "") for option, is_on in switches.items() if is_on),
            ],
            "matches": matches,
            "inline": query.inline,
            "maxStack": query.max_stack,
        }
