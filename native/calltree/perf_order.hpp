// The two places where perf's output depends on the order in which it filled a search tree.
#pragma once

#include <vector>

#include "calltree/chains.hpp"

namespace offperf {

// Rows are given in the order of their keys. Equal Children go by `depth` within a thread, and otherwise by `rank`.
std::vector<i32> order_by_children(Span<u64> children, Span<i32> thread, Span<i32> depth, Span<i64> rank);

// One sort key's part in comparing two entries. The columns are indexed by item, or by place.
struct Comparison {
    bool of_place;
    bool only_equality;  // Any difference counts as "greater".
    Span<i64> rank;
    Span<u8> unresolved;  // May be empty. Two unresolved places compare by `address` alone.
    Span<i64> address;
};

// A variant is an item for as long as its lookups keep finding the same rows.
struct Variants {
    Column<i32> of_sample;
    Column<i32> item;
    Column<i32> own_row;
    Column<i32> frame_rows;  // The rows of each variant's frames, innermost first, end to end.
};

// In `items`, the keys are places and `row_key_of_place` says which of them belong in one row.
// With `collapse`, the rows then pass through a second tree.
Variants search_rows(const Items& items, bool outermost_first, Span<i32> item_of_sample, Span<i32> row_key_of_place,
                     const std::vector<Comparison>& comparisons, bool collapse);

}  // namespace offperf
