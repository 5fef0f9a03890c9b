// Groups equal rows of integer columns by hashing; NumPy can only do so by sorting.
#pragma once

#include <deque>
#include <vector>

#include "common/id_table.hpp"

namespace offperf {

struct IntegerColumn {
    const u8* data;
    unsigned item_size;
};

struct Groups {
    Column<i32> of_row;
    Column<i64> first_row;
};

// Rows may come a part at a time, and an equal row then gets the id that it had before.
class RowGrouper {
public:
    RowGrouper() = default;
    RowGrouper(const RowGrouper&) = delete;

    // `first_row` lists only the groups that are new.
    Groups add(const std::vector<IntegerColumn>& columns, size_t rows);

private:
    std::deque<IdTable> ids_;
};

// Exact 64-bit sums, where numpy.bincount would round through doubles. Without `values`, it counts the rows.
void add_by_group(u64* sums, size_t groups, Span<i32> group, const u64* values);

}  // namespace offperf
