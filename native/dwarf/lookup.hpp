// Addresses in; inline stacks with names, files and lines out.
#pragma once

#include <functional>

#include "dwarf/ranges.hpp"

namespace offperf::dwarf {

struct SplitUnitName {
    std::string_view path, directory;
    u64 id;
};

struct Query {
    // Lines are looked up if there is a line section.
    Sections sections;
    std::optional<Sections> supplement;
    Wanted wanted;
    bool with_inlines;
    // The sections that hold a split unit. They must stay valid until the next call.
    std::function<std::optional<Sections>(const SplitUnitName&)> open_split_unit;
};

struct Damage {
    u64 unit_offset;
    std::string cause;
};

// The frames of address i are starts[i]:starts[i + 1], innermost first. The last is the real function and has no name.
struct Answer {
    std::vector<i64> starts;
    std::vector<i32> name, file, line;
    std::vector<std::string> names, files;
    std::vector<Damage> damage;
    // The ids of split units that were not in the sections given for them.
    std::vector<u64> stale_split_units;
};

// Bad input does not throw: a damaged unit is listed and loses its lines, its inlines or both.
Answer look_up(const Query& query);

}  // namespace offperf::dwarf
