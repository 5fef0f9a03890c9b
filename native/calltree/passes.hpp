// The passes over a call tree that offperf.model.call_tree is made of. Each visits a node once.
#pragma once

#include "calltree/builder.hpp"

namespace offperf {

struct TreeView {
    Span<i32> parents, frames;

    size_t size() const { return parents.size; }
    i32 parent(i32 node) const {
        i32 caller = parents.at(node);
        if (caller >= node || caller < -1) throw std::invalid_argument("parents must precede their children");
        return caller;
    }
};

// A new tree, and where some nodes of the old one went.
struct MappedTree {
    TreeBuilder tree;
    Column<i32> nodes;
};

// Frame f becomes the `count[f]` frames from `first[f]` on, the innermost first.
struct FrameRuns {
    Span<i32> first, count;
    // Both by new frame, and empty when not wanted.
    Span<u8> is_root;     // a stack starts at the outermost such frame
    Span<i32> repeat_key;  // a frame takes the place of a caller with the same key, unless that is -1
};

MappedTree replace_frames(TreeView tree, const FrameRuns& runs);
// Only the stacks of `leaves`, each put under its own frame of `roots` unless that is empty.
MappedTree copy_stacks(TreeView tree, Span<i32> leaves, Span<i32> roots);
// Keeps the innermost frames. Each frame belongs to one of two limits (bit 0) and counts towards it unless bit 1 is set.
MappedTree limit_depth(TreeView tree, Span<i32> leaves, Span<u8> kind_of_frame, u32 limit);

// For each node, itself or its nearest caller that is marked; -1 if there is none.
Column<i32> nearest_marked(TreeView tree, Span<u8> is_marked);
Column<u64> sum_from_roots(TreeView tree, Span<u64> values);
Column<u64> sum_from_leaves(TreeView tree, Span<u64> values);

struct FlatStacks {
    Column<i64> starts{1, 0};
    Column<i32> frames;
};
FlatStacks flatten(TreeView tree, Span<i32> leaves, bool outermost_first);

}  // namespace offperf
