// Lays stretches of time out in rows, so that those in one row do not overlap.
#pragma once

#include <map>
#include <unordered_map>

#include "common/column.hpp"

namespace offperf {

class RowPacker {
public:
    // Each group has rows of its own, from 0. The fewest are used when stretches come in the order of their ends.
    Column<i32> place(Span<i32> group, Span<u64> start, Span<u64> end) {
        Column<i32> placed;
        for (size_t at = 0; at < group.size; ++at) {
            std::multimap<u64, i32>& rows = rows_by_end_[group[at]];
            auto fitting = rows.upper_bound(start.at(at));
            i32 row = static_cast<i32>(rows.size());
            if (fitting != rows.begin()) {
                row = (--fitting)->second;
                rows.erase(fitting);
            }
            rows.emplace(end.at(at), row);
            placed.push_back(row);
        }
        return placed;
    }

private:
    std::unordered_map<i32, std::multimap<u64, i32>> rows_by_end_;
};

}  // namespace offperf
