// Writes a parsed name as C++.
#pragma once

#include <string>

#include "demangle/tree.hpp"

namespace offperf::demangle {

// Throws Unreadable if the name mentions a template argument that it lacks, or expands beyond the limits.
std::string print(const Node* symbol);

}  // namespace offperf::demangle
