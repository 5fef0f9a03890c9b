// Finds the start that belongs to each end. The codes are those of offperf/sources/spans/pairing.py.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "common/column.hpp"

namespace offperf {

enum class EdgeRole : u8 { kStart, kEnd, kEndOfAny, kBreak, kBreakOfAll, kEndIfOpen, kEndFrom };
enum class SecondStart : u8 { kNests, kReplaces, kIsIgnored };
enum class Seen : u8 { kWhole, kOnlyStart, kOnlyEnd };

// One row for each span, in the order in which they ended. A span that lacks its start has its end's row for both.
struct Pairs {
    Column<i64> start_row, end_row;
    Column<i32> depth;
    Column<u8> seen;
    // The starts that still wait for their ends, the outermost of each lane first.
    Column<i64> open_rows;
    // For each start that was opened, in order: its row, how many were open around it, and the row of the innermost.
    Column<i64> opened_row, opened_depth, opened_within;
};

// Each lane is a stack of open starts. An end closes the innermost one with its subject, and gives up those inside it.
inline Pairs pair_edges(Span<i32> lane, size_t lane_count, Span<u64> subject, Span<u8> role, SecondStart second_start) {
    // Ends that match nothing would otherwise cost time in proportion to the starts that never ended.
    constexpr size_t kFurthestSearch = 4096;
    Pairs pairs;
    std::vector<std::vector<i64>> stacks(lane_count);
    auto emit = [&](i64 start, i64 end, size_t depth, Seen seen) {
        pairs.start_row.push_back(start);
        pairs.end_row.push_back(end);
        pairs.depth.push_back(static_cast<i32>(depth));
        pairs.seen.push_back(static_cast<u8>(seen));
    };
    auto close_down_to = [&](std::vector<i64>& stack, size_t depth, i64 row, Seen seen) {
        for (; stack.size() > depth; stack.pop_back()) emit(stack.back(), row, stack.size() - 1, seen);
    };
    for (size_t at = 0; at < lane.size; ++at) {
        std::vector<i64>& stack = stacks.at(static_cast<size_t>(lane[at]));
        i64 row = static_cast<i64>(at);
        switch (EdgeRole edge = static_cast<EdgeRole>(role.at(at))) {
            case EdgeRole::kStart:
                if (second_start == SecondStart::kReplaces) close_down_to(stack, 0, row, Seen::kOnlyStart);
                if (second_start == SecondStart::kNests || stack.empty()) {
                    pairs.opened_row.push_back(row), pairs.opened_depth.push_back(static_cast<i64>(stack.size()));
                    pairs.opened_within.push_back(stack.empty() ? -1 : stack.back());
                    stack.push_back(row);
                }
                break;
            case EdgeRole::kEnd:
            case EdgeRole::kEndIfOpen:
            case EdgeRole::kEndOfAny: {
                size_t size = stack.size(), lowest = size - std::min(size, kFurthestSearch);
                while (edge != EdgeRole::kEndOfAny && size > lowest && subject.at(stack[size - 1]) != subject.at(at)) --size;
                if (size == lowest) {
                    if (edge != EdgeRole::kEndIfOpen) emit(row, row, stack.size(), Seen::kOnlyEnd);
                    break;
                }
                close_down_to(stack, size, row, edge == EdgeRole::kEndIfOpen ? Seen::kWhole : Seen::kOnlyStart);
                close_down_to(stack, size - 1, row, Seen::kWhole);
                break;
            }
            case EdgeRole::kEndFrom: {
                size_t size = stack.size();
                while (size && subject.at(stack[size - 1]) >= subject.at(at)) --size;
                close_down_to(stack, size, row, Seen::kWhole);
                break;
            }
            case EdgeRole::kBreak:
                close_down_to(stack, 0, row, Seen::kOnlyStart);
                break;
            case EdgeRole::kBreakOfAll:
                for (auto& each : stacks) close_down_to(each, 0, row, Seen::kOnlyStart);
                break;
            default:
                throw std::invalid_argument("unknown role of an edge");
        }
    }
    for (auto& stack : stacks) std::copy(stack.begin(), stack.end(), pairs.open_rows.extend(stack.size()));
    return pairs;
}

}  // namespace offperf
