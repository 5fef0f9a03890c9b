// A call tree whose nodes are tied to the rows of a report.
//
// A row is a context (the columns that describe a sample, such as comm) and a key (those that describe an
// address, such as symbol). Children is summed from the nodes, never from single stacks. A row's call graph is grown
// from the top down, so that a branch under the threshold costs nothing.
#pragma once

#include <vector>

#include "calltree/passes.hpp"

namespace offperf {

// Sums wrap, so a negated weight takes samples out again.
struct Weight {
    u64 period = 0;
    u64 count = 0;

    Weight& operator+=(Weight other) { return *this = {period + other.period, count + other.count}; }
    Weight operator-() const { return {0 - period, 0 - count}; }
};

// Samples that a report cannot tell apart.
struct Items {
    Span<i32> stack;  // -1: none
    Span<i32> context;
    Span<i32> own_key;  // -1: the item has no row of its own
};

// Rows are numbered as the items meet them.
struct RowFacts {
    Column<i32> of_item;     // the item's own row, or -1
    Column<i32> first_item;  // per row, as are all below
    Column<i32> first_node;  // of the given tree, in that item's stack; -1 when it was the item's own address
    Column<i32> height;      // the most frames from the row inwards
    Column<i32> depth;       // and outwards
};

struct GraphRequest {
    Span<i32> rows;
    bool outermost_first;
    u64 min_period;
    double min_share;  // Of what goes on below the parent.
    bool rooted;       // Start at the row's frame even in the row's own samples.
};

// A node is a run of frames that neither forks nor ends. Each row has a root with no frames, and nodes are in
// preorder, with the heaviest child first.
struct Graphs {
    Column<i32> parent;
    Column<u64> period;  // With all that is below, whether pruned or not.
    Column<u64> count;
    Column<u64> own_period;  // Of the chains that end here.
    Column<u64> own_count;
    Column<i64> frame_starts;
    Column<i32> frames;
};

class RowTree {
public:
    // `key_of_frame` is -1 where a frame has no row. Frames of one `kind_of_frame` have the same key and name.
    RowTree(TreeView tree, const Items& items, Span<i32> key_of_frame, Span<i32> kind_of_frame);

    RowFacts take_facts() { return std::move(facts_); }
    // For each row, the amounts of the items that have it on their stack or as their own, each counted once.
    Column<u64> credit(Span<u64> amount_of_item) const;
    // Frames of one label merge in a graph, where equally heavy branches are in the labels' order.
    void weigh(Span<u64> period_of_item, Span<u64> count_of_item, Span<i32> label_of_frame);
    Graphs grow(const GraphRequest& request) const;

private:
    friend class GraphGrower;

    // Callers come before their callees.
    struct Node {
        i32 caller, first_callee, next_sibling;
        i32 frame, label, first_item;
        i32 row;
        i32 outer;  // The nearest caller with the same row.
        Weight weight;
    };
    struct Item {
        i32 leaf, row;
        i32 innermost;  // The nearest node of its stack that has its own row.
        Weight weight;
    };
    // Chains through `next`, which are in ascending order.
    struct Lists {
        std::vector<i32> first, next;
        template <class Owner>
        Lists(size_t owners, size_t members, Owner&& owner_of) : first(owners, -1), next(members, -1) {
            for (i32 member = static_cast<i32>(members); member--;)
                if (i32 owner = owner_of(member); owner >= 0) next[member] = std::exchange(first[owner], member);
        }
        Lists() = default;
    };

    void link_recursion();

    std::vector<Node> nodes_;
    std::vector<Item> items_;
    size_t row_count_ = 0, label_count_ = 0;
    Lists nodes_of_row_, items_of_row_;
    RowFacts facts_;
};

}  // namespace offperf
