// The call trees of a report's rows. All stacks are first merged into one trie, which is far smaller than they are;
// a row's tree is then grown from the top down, so that a branch under the threshold costs nothing.
#pragma once

#include <vector>

#include "calltree/chains.hpp"
#include "common/id_table.hpp"

namespace offperf {

// Sums wrap, so a negated weight takes samples out again.
struct Weight {
    u64 period = 0;
    u64 count = 0;

    Weight& operator+=(Weight other) { return *this = {period + other.period, count + other.count}; }
    Weight operator-() const { return {0 - period, 0 - count}; }
};

struct TreeRequest {
    Span<i32> context;  // Per chosen row, as is `key`.
    Span<i32> key;
    bool outermost_first;
    u64 min_period;
    double min_share;  // Of what goes on below the parent.
    bool rooted;       // Start at the row's frame even in the row's own samples.
};

// A node is a run of frames that neither forks nor ends. Each row has a root with no frames, and nodes are in
// preorder, with the heaviest child first.
struct Trees {
    Column<i32> parent;
    Column<u64> period;  // With all that is below, whether pruned or not.
    Column<u64> count;
    Column<u64> own_period;  // Of the chains that end here.
    Column<u64> own_count;
    Column<i64> frame_starts;
    Column<i32> frames;
};

class StackTrie {
public:
    // Frames of one `kind_of_frame` have the same key and name. Frames of one `label_of_frame` merge in a tree, where
    // equally heavy branches are in that order.
    StackTrie(const Items& items, Span<i32> kind_of_frame, Span<i32> label_of_frame);

    Trees grow(const TreeRequest& request);

private:
    friend class TreeGrower;

    // Callers come before their callees.
    struct Node {
        i32 caller, first_callee, next_sibling;
        i32 frame, label, first_item;
        i32 row;
        i32 outer;  // The nearest caller with the same row.
        Weight weight;
    };
    struct OwnStack {
        i32 leaf, item;
        Weight weight;
    };
    struct Row {
        std::vector<i32> nodes;
        std::vector<OwnStack> own_stacks;
    };

    i32 row_of(i32 context, i32 key);
    void link_recursion();

    std::vector<Node> nodes_;
    std::vector<Row> rows_;
    IdTable row_ids_;
    size_t label_count_;
};

}  // namespace offperf
