// Runs a function's call frame instructions up to one address.
#pragma once

#include "unwind/cfi_table.hpp"

namespace offperf {

// Throws Malformed.
FrameRules run_cfi_program(const Cie& cie, Cursor instructions, u64 function_vaddr, u64 wanted_vaddr,
                           u64 section_vaddr);

}  // namespace offperf
