// How to leave a frame of 32-bit Arm code that DWARF does not describe.
//
// A sample may fall in a prologue or an epilogue, where .ARM.exidx is wrong, and much C code has no entry there at all.
// So the instructions are followed from the frame's address to the nearest place where the answer is known: the
// function's return, or a call that the table covers.
#pragma once

#include "unwind/binary_code.hpp"

namespace offperf {

// Samples do not say which instruction set was running. Nothing where no symbol says so either.
std::optional<bool> is_thumb_by_symbol(const BinaryCode& code, u64 elf_vaddr);
bool looks_like_thumb(const BinaryCode& code, u64 file_offset);
// For a return address: the code to which the GNU C library's makecontext makes a fibre return.
bool is_arm_fibre_root(const BinaryCode& code, u64 file_offset);

// A place is a file offset in the segment, made odd for Thumb code. These throw Malformed if the table is damaged.
std::optional<FrameRules> arm_rules(const BinaryCode& code, const FileRange& segment, u64 place, bool running);
// Only where the function returns with no further call.
std::optional<FrameRules> arm_epilogue_rules(const BinaryCode& code, const FileRange& segment, u64 place);

}  // namespace offperf
