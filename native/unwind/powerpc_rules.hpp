// How to leave a running PowerPC frame, by its instructions.
//
// Every frame begins with its caller's stack pointer, so two things are all that vary: whether the frame exists just
// now, and where the return address is. Clang's CFI is wrong about both in prologues and epilogues.
#pragma once

#include "unwind/binary_code.hpp"

namespace offperf {

// For a return address: makecontext takes that of its root with a branch over it, of a kind that no call uses.
bool is_powerpc_fibre_root(const BinaryCode& code, u64 file_offset);

// Nothing where the instructions do not tell, or where CFI knows as much.
std::optional<FrameRules> powerpc_rules(const UnwindAbi& abi, const BinaryCode& code, u64 file_offset, bool has_cfi);

}  // namespace offperf
