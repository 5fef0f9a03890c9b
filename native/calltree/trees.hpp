// Builds the call trees of chosen rows from the top down, so that a branch under the threshold costs nothing.
#pragma once

#include "calltree/chains.hpp"

namespace offperf {

struct TreeRequest {
    Span<i32> context;  // Per chosen row, as is `key`.
    Span<i32> key;
    Span<i32> node_of_frame;  // Frames with equal values merge; equally heavy branches are in this order.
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

Trees grow_trees(const Items& items, const TreeRequest& request);

}  // namespace offperf
