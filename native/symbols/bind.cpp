#include "common/python.hpp"
#include "symbols/demangle.hpp"
#include "symbols/ranges.hpp"
#include "symbols/symbol_lists.hpp"

namespace offperf {

void bind_symbols(nb::module_& module) {
    module.def("demangle_cxx", [](nb::bytes name) {
        std::string text = demangle_cxx({name.c_str(), name.size()});
        return nb::bytes(text.data(), text.size());
    });
    module.def("parse_kallsyms", [](InArray<u8> text) {
        SymbolList list = without_gil([&] { return parse_kallsyms(span_of(text)); });
        return nb::make_tuple(to_numpy(std::move(list.address)), to_numpy(std::move(list.type)),
                              to_numpy(std::move(list.name)), to_numpy(std::move(list.module)),
                              to_numpy(std::move(list.module_name)), to_numpy(std::move(list.names)),
                              list.skipped_lines);
    });
    module.def("parse_jit_map", [](InArray<u8> text) {
        SymbolList list = without_gil([&] { return parse_jit_map(span_of(text)); });
        return nb::make_tuple(to_numpy(std::move(list.address)), to_numpy(std::move(list.size)),
                              to_numpy(std::move(list.name)), to_numpy(std::move(list.names)),
                              list.skipped_lines);
    });
    module.def("flatten_ranges", [](InArray<u64> start, InArray<u64> end) {
        Pieces pieces = without_gil([&] { return flatten_ranges(span_of(start), span_of(end)); });
        return nb::make_tuple(to_numpy(std::move(pieces.start)), to_numpy(std::move(pieces.owner)));
    });
}

}  // namespace offperf
