// Turns a mangled C++ name into the text that perf prints, which is the spelling of GNU's C++ runtime.
//
// The host's runtime cannot do that: Microsoft's has no such demangler, and LLVM's spells lambdas, clones and nested
// templates otherwise. So the name is parsed here, by chapter 5.1 of the Itanium C++ ABI, and then printed.
#pragma once

#include <string>
#include <string_view>

namespace offperf {

// Empty when the name is not a mangled C++ name, or would expand beyond reason.
std::string demangle_cxx(std::string_view name);

}  // namespace offperf
