"""The processed format, against the types that the Firefox Profiler publishes in src/types/profile.js."""

import json
from collections import Counter

import pytest

import offperf
from support.command import run_offperf
from support.firefox_profiles import stacks
from support.named_stacks import CLOCK, FAULTS, unequal_periods
from support.paths import KALLSYMS, SYMBOL_FLAGS, SYMFS, recording

# A column holds indexes into another table, or else values of a type. A trailing ? allows null.
COLUMNS = {
    "samples": {"stack": "stackTable", "time": "float", "weight": "float"},
    "stackTable": {"prefix": "stackTable?", "frame": "frameTable", "category": "categories", "subcategory": "int"},
    "frameTable": {
        "address": "int",
        "inlineDepth": "int",
        "category": "categories",
        "subcategory": "int",
        "func": "funcTable",
        "nativeSymbol": "nativeSymbols?",
        "innerWindowID": "int?",
        "implementation": "stringArray?",
        "line": "int?",
        "column": "int?",
    },
    "funcTable": {
        "name": "stringArray",
        "isJS": "bool",
        "relevantForJS": "bool",
        "resource": "resourceTable",
        "fileName": "stringArray?",
        "lineNumber": "int?",
        "columnNumber": "int?",
    },
    "resourceTable": {"lib": "libs", "name": "stringArray", "host": "stringArray?", "type": "int"},
    "nativeSymbols": {"libIndex": "libs", "address": "int", "name": "stringArray", "functionSize": "int?"},
}
TYPES = {"int": int, "float": int | float, "bool": bool}


def exported(*options):
    return json.loads(run_offperf("export", "--format", "firefox", *options).stdout)


@pytest.fixture(scope="module")
def threaded():
    return exported("-i", recording("fp"), *SYMBOL_FLAGS, "--inline", "--debuginfod", "")


def test_tables_have_the_published_columns_and_valid_indexes(threaded):
    for thread in threaded["threads"]:
        sizes = {name: thread[name]["length"] for name in COLUMNS} | {"stringArray": len(thread["stringArray"])}
        sizes |= {"libs": len(threaded["libs"]), "categories": len(threaded["meta"]["categories"])}
        for table, columns in COLUMNS.items():
            for column, kind in columns.items():
                values, target = thread[table][column], kind.rstrip("?")
                present = [value for value in values if value is not None or kind == target]
                assert len(values) == sizes[table]
                assert all(isinstance(v, TYPES[target]) if target in TYPES else 0 <= v < sizes[target] for v in present)
        assert all(prefix is None or prefix < node for node, prefix in enumerate(thread["stackTable"]["prefix"]))
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
    assert len({thread["tid"] for thread in threaded["threads"]}) == len(threaded["threads"])
    assert "grey" in [category["color"] for category in threaded["meta"]["categories"]]


def test_threads_have_the_names_and_periods_of_report(threaded):
    milliseconds = Counter()
    for thread in threaded["threads"]:
        milliseconds[thread["name"]] += sum(thread["samples"]["weight"])

    report = offperf.open(recording("fp"), symfs=SYMFS, kallsyms=KALLSYMS).report("comm", children=False)
    assert milliseconds == pytest.approx({row.comm: row.period / 1e6 for row in report})


def test_inlined_frames_count_their_depth(threaded):
    starts = {tuple(stack[:4]) for thread in threaded["threads"] for _, stack in stacks(thread)}

    assert (("rotate", 3), ("mix", 2), ("hash_entry", 1), ("hash_entries", 0)) in starts


def test_each_event_is_a_track_weighted_by_period(tmp_path):
    options = unequal_periods((CLOCK, FAULTS)).add("main", "often", event=1, period=5).write(tmp_path)

    clock, faults = exported(*options)["threads"]

    assert (clock["name"], clock["samples"]["weightType"]) == ("app [cpu-clock]", "tracing-ms")
    assert [(weight, stack[0][0]) for weight, stack in stacks(clock)] == [(1e-6, "often")] * 9 + [(91e-6, "once")]
    assert (faults["name"], list(stacks(faults))) == ("app [page-faults]", [(5, [("often", 0), ("main", 0)])])
