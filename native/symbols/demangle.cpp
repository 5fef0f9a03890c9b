#include "symbols/demangle.hpp"

#include <cstdlib>
#include <memory>

#if __has_include(<cxxabi.h>)
#include <cxxabi.h>
#endif

namespace offperf {

std::string demangle_cxx([[maybe_unused]] const std::string& name) {
#if __has_include(<cxxabi.h>)
    int status = 0;
    std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, &status), std::free);
    if (text) return text.get();
#endif
    return {};
}

}  // namespace offperf
