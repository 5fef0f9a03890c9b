#include "calltree/passes.hpp"

#include <vector>

namespace offperf {
namespace {

// Where a frame goes under `caller`: there, or in the place of an earlier call of the same function.
i32 caller_without_repeats(const TreeBuilder& tree, i32 caller, i32 key, Span<i32> repeat_key) {
    for (i32 node = caller; key >= 0 && node >= 0; node = tree.parent[node])
        if (repeat_key[tree.frame[node]] == key) return tree.parent[node];
    return caller;
}

}  // namespace

MappedTree replace_frames(TreeView tree, const FrameRuns& runs) {
    MappedTree mapped{{}, Column<i32>(tree.size())};
    Column<u8> is_rooted(tree.size());
    for (i32 old = 0; size_t(old) < tree.size(); ++old) {
        i32 caller = tree.parent(old), first = runs.first.at(tree.frames.at(old));
        i32 node = caller < 0 ? -1 : mapped.nodes[caller];
        bool rooted = runs.is_root.empty() || (caller >= 0 && is_rooted[caller]);
        for (i32 frame = first + runs.count.at(tree.frames[old]); frame-- > first;) {
            if (!rooted && runs.is_root.at(frame)) rooted = true, node = -1;
            if (!runs.repeat_key.empty()) node = caller_without_repeats(mapped.tree, node, runs.repeat_key.at(frame), runs.repeat_key);
            node = mapped.tree.child(node, frame);
        }
        mapped.nodes[old] = node, is_rooted[old] = rooted;
    }
    return mapped;
}

MappedTree copy_stacks(TreeView tree, Span<i32> leaves, Span<i32> roots) {
    MappedTree mapped{{}, Column<i32>(leaves.size)};
    // A node's latest copy. Most nodes belong under one root, and the others are found again by walking on.
    struct Copy {
        i32 under, node;
    };
    Column<Copy> copies(tree.size(), {-2, -1});
    std::vector<i32> path;
    for (size_t row = 0; row < leaves.size; ++row) {
        i32 root = roots.empty() ? -1 : mapped.tree.child(-1, roots.at(row)), old = leaves[row];
        for (; old >= 0 && copies.span().at(old).under != root; old = tree.parent(old)) path.push_back(old);
        i32 node = old < 0 ? root : copies[old].node;
        for (; !path.empty(); path.pop_back()) {
            node = mapped.tree.child(node, tree.frames.at(path.back()));
            copies[path.back()] = {root, node};
        }
        mapped.nodes[row] = node;
    }
    return mapped;
}

MappedTree limit_depth(TreeView tree, Span<i32> leaves, Span<u8> kind_of_frame, u32 limit) {
    constexpr i32 kNotYet = -2;
    MappedTree mapped{{}, Column<i32>(leaves.size)};
    Column<i32> new_leaf(tree.size(), kNotYet);
    std::vector<i32> kept;
    for (size_t row = 0; row < leaves.size; ++row) {
        i32 leaf = leaves[row];
        if (leaf >= 0 && new_leaf.span().at(leaf) == kNotYet) {
            u32 used[2] = {0, 0};
            for (i32 old = leaf; old >= 0; old = tree.parent(old)) {
                u8 kind = kind_of_frame.at(tree.frames.at(old));
                if (used[kind & 1] < limit) kept.push_back(tree.frames[old]);
                used[kind & 1] += !(kind & 2);
            }
            for (new_leaf[leaf] = -1; !kept.empty(); kept.pop_back()) new_leaf[leaf] = mapped.tree.child(new_leaf[leaf], kept.back());
        }
        mapped.nodes[row] = leaf < 0 ? -1 : new_leaf[leaf];
    }
    return mapped;
}

Column<i32> nearest_marked(TreeView tree, Span<u8> is_marked) {
    Column<i32> nearest(tree.size());
    for (i32 node = 0; size_t(node) < tree.size(); ++node) {
        i32 caller = tree.parent(node);
        nearest[node] = is_marked.at(node) ? node : caller < 0 ? -1 : nearest[caller];
    }
    return nearest;
}

Column<u64> sum_from_roots(TreeView tree, Span<u64> values) {
    Column<u64> sums(tree.size());
    for (i32 node = 0; size_t(node) < tree.size(); ++node) {
        i32 caller = tree.parent(node);
        sums[node] = values.at(node) + (caller < 0 ? 0 : sums[caller]);
    }
    return sums;
}

Column<u64> sum_from_leaves(TreeView tree, Span<u64> values) {
    Column<u64> sums(tree.size(), 0);
    for (i32 node = static_cast<i32>(tree.size()); node--;) {
        sums[node] += values.at(node);
        if (i32 caller = tree.parent(node); caller >= 0) sums[caller] += sums[node];
    }
    return sums;
}

FlatStacks flatten(TreeView tree, Span<i32> leaves, bool outermost_first) {
    FlatStacks flat;
    for (i32 node : leaves) {
        size_t start = flat.frames.size();
        for (; node >= 0; node = tree.parent(node)) flat.frames.push_back(tree.frames.at(node));
        if (outermost_first) std::reverse(flat.frames.data() + start, flat.frames.data() + flat.frames.size());
        flat.starts.push_back(static_cast<i64>(flat.frames.size()));
    }
    return flat;
}

}  // namespace offperf
