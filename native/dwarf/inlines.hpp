// Finds the inlined calls around addresses, in one walk over a unit's entries.
#pragma once

#include "dwarf/lines.hpp"

namespace offperf::dwarf {

struct InlinedCall {
    // Its entry in .debug_info.
    u64 offset;
    SourceLine site;
    // The call that it was inlined into; -1 when that is a real function.
    i32 caller;
};

struct Inlines {
    std::vector<InlinedCall> calls;
    // For each wanted address, the innermost call, or -1.
    std::vector<i32> innermost;
};

Inlines find_inlines(Unit& unit, const Wanted& wanted);

// The linkage name of the function that an entry is a copy of, or else its plain name, or else nothing.
std::string_view function_name(Unit& unit, u64 entry_offset);

}  // namespace offperf::dwarf
