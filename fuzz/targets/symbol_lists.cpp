// The input is the text of a kallsyms or of a JIT map, and is read as both.
#include "symbols/symbol_lists.hpp"

#include <vector>

#include "symbols/ranges.hpp"

using namespace offperf;

static void check_names(const SymbolList& list) {
    if (list.name.size() != list.address.size()) std::abort();
    for (i64 name : list.name.span())
        if (static_cast<size_t>(name) >= list.names.size() || list.names[list.names.size() - 1]) std::abort();
}

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    check_names(parse_kallsyms({data, size}));
    SymbolList map = parse_jit_map({data, size});
    check_names(map);

    std::vector<u64> end;
    for (size_t row = 0; row < map.size.size(); ++row) end.push_back(map.address[row] + map.size[row]);
    Pieces pieces = flatten_ranges(map.address.span(), {end.data(), end.size()});
    for (size_t piece = 0; piece < pieces.start.size(); ++piece) {
        u64 start = pieces.start[piece];
        i32 owner = pieces.owner[piece];
        if (piece && start <= pieces.start[piece - 1]) std::abort();
        if (owner >= 0 && (start < map.address[owner] || start >= end[owner])) std::abort();
    }
    return 0;
}
