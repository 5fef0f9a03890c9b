// .ARM.exidx and .ARM.extab, as the Exception Handling ABI for the Arm Architecture defines them.
//
// They are made for exceptions, so they describe a function only as it is during its calls.
#pragma once

#include "unwind/arm_frame.hpp"
#include "unwind/binary_code.hpp"

namespace offperf {

// `frame` is the state at the call that holds the address. Nothing if no entry describes it. Throws Malformed.
std::optional<FrameRules> exidx_rules(const BinaryCode& code, u64 elf_vaddr, ArmFrame frame);

}  // namespace offperf
