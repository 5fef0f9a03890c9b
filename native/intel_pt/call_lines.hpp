// The two things about a list of calls that depend on the line before, and so are no column operations.
#pragma once

#include "common/column.hpp"

namespace offperf::pt {

// perf pads a call's name to a width that grows at once and shrinks only when it is far too much.
inline Column<i32> steady_widths(Span<i32> lengths, i32 width) {
    constexpr i32 kStep = 32, kMargin = 4, kMostSlack = 52;
    Column<i32> widths(lengths.size);
    for (size_t row = 0; row < lengths.size; ++row) {
        i32 length = lengths[row];
        if (length > width || (length && length < width - kMostSlack)) width = (length + kMargin + kStep - 1) / kStep * kStep;
        widths[row] = width;
    }
    return widths;
}

// Which rows lie within a call that some row `enters`, at that depth, or else has -1 there. A row's `level` is the depth
// of the code that it comes from. `open_depth` holds, by thread, the depth of the call that is under way, or -1.
inline Column<u8> within_calls(Span<i32> thread, Span<i32> level, Span<i32> enters, i32* open_depth, size_t threads) {
    Column<u8> is_within(thread.size);
    for (size_t row = 0; row < thread.size; ++row) {
        if (static_cast<size_t>(thread[row]) >= threads) throw std::out_of_range("no such thread");
        i32& open = open_depth[thread[row]];
        if (open < 0 || level.at(row) < open) open = enters.at(row);
        is_within[row] = open >= 0;
    }
    return is_within;
}

}  // namespace offperf::pt
