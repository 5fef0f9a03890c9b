#include "symbols/ranges.hpp"

#include <numeric>
#include <queue>
#include <vector>

namespace offperf {

Pieces flatten_ranges(Span<u64> start, Span<u64> end) {
    if (start.size != end.size || start.size > INT32_MAX) throw std::invalid_argument("not a table of ranges");
    std::vector<i32> order(start.size);
    std::iota(order.begin(), order.end(), 0);
    if (!std::is_sorted(start.begin(), start.end()))
        std::stable_sort(order.begin(), order.end(), [&](i32 a, i32 b) { return start[a] < start[b]; });

    Pieces pieces;
    pieces.start.reserve(2 * start.size + 1);
    pieces.owner.reserve(2 * start.size + 1);
    std::priority_queue<i32> open;
    size_t next = 0;
    for (u64 at = 0;;) {
        while (!open.empty() && end[open.top()] <= at) open.pop();
        for (; next < order.size() && start[order[next]] <= at; ++next)
            if (end[order[next]] > at) open.push(order[next]);
        i32 owner = open.empty() ? -1 : open.top();
        if (pieces.owner.size() == 0 || pieces.owner[pieces.owner.size() - 1] != owner) {
            pieces.start.push_back(at);
            pieces.owner.push_back(owner);
        }
        if (owner < 0 && next == order.size()) return pieces;
        at = std::min(owner < 0 ? UINT64_MAX : end[owner], next < order.size() ? start[order[next]] : UINT64_MAX);
    }
}

}  // namespace offperf
