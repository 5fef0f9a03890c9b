// Groups equal rows of integer columns by hashing; NumPy can only do so by sorting.
#pragma once

#include <vector>

#include "common/column.hpp"

namespace offperf {

struct IntegerColumn {
    const u8* data;
    unsigned item_size;
};

struct Groups {
    Column<i32> of_row;
    Column<i64> first_row;
};

Groups group_rows(const std::vector<IntegerColumn>& columns, size_t rows);

// Exact 64-bit sums, where numpy.bincount would round through doubles.
Column<u64> sum_by_group(Span<i32> group, Span<u64> values, size_t groups);

// numpy.bincount would first copy the ids to 64 bits.
Column<i64> count_by_group(Span<i32> group, size_t groups);

}  // namespace offperf
