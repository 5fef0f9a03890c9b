// Symbol lists in text form: kallsyms, System.map and perf-PID.map.
#pragma once

#include "common/column.hpp"

namespace offperf {

// One row per line that holds a symbol. Names are offsets into `names`, where each ends in a NUL.
struct SymbolList {
    Column<u64> address;
    Column<i64> name;
    Column<u8> names;
    Column<u64> size;         // JIT maps only.
    Column<u8> type;          // kallsyms only, as are the next two.
    Column<i32> module;       // -1 for the kernel itself; a new id wherever the module changes.
    Column<i64> module_name;  // For each module id.
    u64 skipped_lines = 0;    // Those that are neither blank nor a symbol.
};

// Lines of "ADDRESS TYPE NAME [MODULE]".
SymbolList parse_kallsyms(Bytes text);

// Lines of "ADDRESS SIZE NAME".
SymbolList parse_jit_map(Bytes text);

}  // namespace offperf
