// The input is a mangled C++ name.
#include "demangle/demangle.hpp"

#include <cstdint>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
    offperf::demangle_cxx({reinterpret_cast<const char*>(data), size});
    return 0;
}
