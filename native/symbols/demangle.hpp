// The C++ runtime's demangler.
#pragma once

#include <string>

namespace offperf {

// Empty when the name is not a mangled C++ name, or the runtime has no Itanium demangler.
std::string demangle_cxx(const std::string& name);

}  // namespace offperf
