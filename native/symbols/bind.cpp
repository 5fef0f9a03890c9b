#include "common/python.hpp"
#include "symbols/demangle.hpp"

namespace offperf {

void bind_symbols(nb::module_& module) {
    module.def("demangle_cxx", [](nb::bytes name) {
        std::string text = demangle_cxx({name.c_str(), name.size()});
        return nb::bytes(text.data(), text.size());
    });
}

}  // namespace offperf
