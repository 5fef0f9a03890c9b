// The address ranges of entries, and the wanted addresses that fall in them.
#pragma once

#include <algorithm>

#include "dwarf/unit.hpp"

namespace offperf::dwarf {

struct Range {
    u64 start, end;
};

// Replaces the contents of `ranges`.
void read_ranges(const Unit& unit, const Entry& entry, std::vector<Range>& ranges);

// Ascending addresses to look up. Tables are streamed past them, so nothing is indexed or kept.
struct Wanted {
    Span<u64> addresses;
    // Linkers move the debug information of discarded code to address 0, where it can overlap real code.
    u64 code_start;

    size_t size() const { return addresses.size; }
    size_t first_from(u64 address) const {
        return std::lower_bound(addresses.begin(), addresses.end(), address) - addresses.begin();
    }
    // Calls `visit` with the index of each address in the range.
    template <class Visit>
    void each_in(Range range, Budget& budget, Visit visit) const {
        if (range.start < code_start) return;
        for (size_t index = first_from(range.start); index < size() && addresses[index] < range.end; ++index) {
            budget.spend();
            visit(index);
        }
    }
};

}  // namespace offperf::dwarf
