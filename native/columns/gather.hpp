// Reads integers from scattered, unaligned places, which NumPy does through a slow path.
#pragma once

#include "common/column.hpp"

namespace offperf {

// The unsigned integer of `size` bytes at each offset plus `shift`.
inline Column<u64> integers_at(Cursor data, Span<u64> offsets, u64 shift, unsigned size) {
    Column<u64> values(offsets.size);
    for (size_t row = 0; row < offsets.size; ++row) values[row] = data.at(offsets[row] + shift).read_sized(size);
    return values;
}

}  // namespace offperf
