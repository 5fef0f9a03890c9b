// Finds the rows of a report and credits each item once to every row on its stack.
#pragma once

#include "calltree/chains.hpp"

namespace offperf {

struct Rows {
    Column<i32> of_item;         // The item's own row, or -1.
    Column<i32> first_item;      // Per row, as are all below: the item that made it.
    Column<i64> first_position;  // The frame that made it; -1 when it was the item's own address.
    Column<i32> depth;           // The longest chain from the row onwards.
    Column<u64> children;        // `events` sums for each row.
};

Rows credit_rows(const Items& items, bool outermost_first, Span<i32> event_of_item, size_t events);

}  // namespace offperf
