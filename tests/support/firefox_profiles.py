"""Reads the Firefox Profiler's processed format."""


def stacks(thread):
    """Each sample's weight and its frames' names and inline depths, innermost first."""
    table, frames = thread["stackTable"], thread["frameTable"]
    for node, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"], strict=True):
        stack = []
        while node is not None:
            frame, node = table["frame"][node], table["prefix"][node]
            name = thread["stringArray"][thread["funcTable"]["name"][frames["func"][frame]]]
            stack.append((name, frames["inlineDepth"][frame]))
        yield weight, stack
