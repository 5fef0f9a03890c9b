// Lays stacks of the tree out as runs of frames.
#pragma once

#include "common/column.hpp"

namespace offperf {

struct StackRuns {
    Column<i64> starts{1, 0};
    Column<i32> frames;
};

// A node stands for the frames frame_starts[entry] up to frame_starts[entry + 1] of its entry. Each entry belongs to
// one of two counters, and each counter lets `budget` nodes of a stack through.
inline StackRuns walk_stacks(Span<i32> leaves, Span<i32> parents, Span<i32> entries, Span<u8> counter_of_entry,
                             u32 budget, Span<i64> frame_starts) {
    StackRuns runs;
    for (i32 node : leaves) {
        u32 used[2] = {0, 0};
        while (node >= 0) {
            i32 entry = entries.at(node), parent = parents.at(node);
            if (parent >= node) throw std::invalid_argument("parents must precede their children");
            if (used[counter_of_entry.at(entry) & 1]++ < budget)
                for (i64 frame = frame_starts.at(entry), end = frame_starts.at(entry + 1); frame < end; ++frame)
                    runs.frames.push_back(static_cast<i32>(frame));
            node = parent;
        }
        runs.starts.push_back(runs.frames.size());
    }
    return runs;
}

// Each node from the leaves up to the roots, once.
inline Column<i32> nodes_above(Span<i32> leaves, Span<i32> parents) {
    Column<u8> reached(parents.size, 0);
    Column<i32> nodes;
    for (i32 leaf : leaves)
        for (i32 node = leaf; node >= 0 && !reached.span().at(node); node = parents[node]) {
            reached[node] = 1;
            nodes.push_back(node);
        }
    return nodes;
}

}  // namespace offperf
