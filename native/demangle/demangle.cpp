#include "demangle/demangle.hpp"

#include "demangle/parser.hpp"
#include "demangle/printer.hpp"

namespace offperf {

std::string demangle_cxx(std::string_view name) {
    using namespace demangle;
    for (Dialect dialect : {Dialect::Standard, Dialect::OldGcc}) {
        Parser parser(name, dialect);
        try {
            return print(parser.symbol());
        } catch (const Unreadable&) {
            if (!parser.dialect_mattered()) break;
        }
    }
    return {};
}

}  // namespace offperf
