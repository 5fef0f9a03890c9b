// Flattens address ranges that overlap.
#pragma once

#include "common/column.hpp"

namespace offperf {

// From start[i] up to start[i + 1], the addresses belong to range owner[i], or to none if that is -1.
struct Pieces {
    Column<u64> start;
    Column<i32> owner;
};

// Where ranges overlap, the last one listed wins. The first piece starts at 0.
Pieces flatten_ranges(Span<u64> start, Span<u64> end);

}  // namespace offperf
