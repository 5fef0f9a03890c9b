"""Keeps CPython busy with varied standard-library work for the given number of CPU seconds."""

import argparse
import ast
import difflib
import inspect
import json
import pickle
import re
import sys
import time
from collections import Counter
from fractions import Fraction


def work(source: str) -> None:
    tree = ast.parse(source)
    compile(tree, "<benchmark>", "exec")
    rewritten = ast.unparse(tree)
    words = Counter(re.findall(r"\w+", source))
    json.loads(json.dumps(sorted(words.items(), key=lambda item: (-item[1], item[0]))))
    pickle.loads(pickle.dumps(tree))
    difflib.SequenceMatcher(None, source.split()[:1500], rewritten.split()[:1500]).ratio()
    sum(Fraction(1, count) for count in words.values())


if __name__ == "__main__":
    sources = [inspect.getsource(module) for module in (json, re, ast, difflib, pickle, argparse)]
    while time.process_time() < float(sys.argv[1]):
        sources.append(sources.pop(0))
        work(sources[-1])
