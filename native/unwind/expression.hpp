// The DWARF expressions that call frame information may hold.
#pragma once

#include "unwind/frame_rules.hpp"

namespace offperf {

// Empty when a register or stack word is not in the sample. Throws Malformed for a bad or endless expression.
std::optional<u64> evaluate_frame_expression(Cursor code, std::optional<u64> pushed, const Registers& registers,
                                             StackDump& dump, unsigned word_size);

}  // namespace offperf
