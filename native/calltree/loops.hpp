// Finds the loops in recorded branches, so that histories which differ only in how often they went round are one.
#pragma once

#include <vector>

#include "common/column.hpp"

namespace offperf {

// For each branch: whether it stays and, if it closes a loop, how many more rounds there were and their cycles.
struct FoldedLoops {
    Column<u8> is_kept;
    Column<u64> rounds, round_cycles;
};

// Sample i has the branches starts[i]:starts[i + 1]. Equal branches have equal ids.
inline FoldedLoops fold_loops(Span<i64> starts, Span<i32> branch, Span<u64> cycles) {
    constexpr size_t kLongestLoop = 64;
    struct Kept {
        size_t row;
        u64 cycles;  // with those of the rounds that it stands for
        size_t loop_size = 0;
    };
    FoldedLoops folded;
    for (size_t row = 0; row < branch.size; ++row)
        folded.is_kept.push_back(0), folded.rounds.push_back(0), folded.round_cycles.push_back(0);
    std::vector<Kept> kept;
    auto ends_in_repeat = [&](size_t size) {
        for (size_t at = kept.size() - size; at < kept.size(); ++at)
            if (branch[kept[at].row] != branch[kept[at - size].row]) return false;
        return true;
    };
    for (size_t sample = 0; sample + 1 < starts.size; ++sample) {
        kept.clear();
        for (auto row = static_cast<size_t>(starts[sample]); row < static_cast<size_t>(starts[sample + 1]); ++row) {
            branch.at(row);
            kept.push_back({row, cycles.at(row)});
            for (size_t size = 1; size <= kLongestLoop && 2 * size <= kept.size(); ++size) {
                if (!ends_in_repeat(size)) continue;
                u64 round_cycles = 0;
                for (size_t left = size; left--; kept.pop_back()) round_cycles += kept.back().cycles;
                // A branch that closes an inner loop keeps that loop's figures.
                size_t closer = kept.size() - 1;
                while (closer > kept.size() - size && kept[closer].loop_size && kept[closer].loop_size != size) --closer;
                kept[closer].loop_size = size;
                kept[closer].cycles += round_cycles;
                folded.rounds[kept[closer].row] += 1;
                folded.round_cycles[kept[closer].row] += round_cycles;
                break;
            }
        }
        for (const Kept& own : kept) folded.is_kept[own.row] = 1;
    }
    return folded;
}

}  // namespace offperf
