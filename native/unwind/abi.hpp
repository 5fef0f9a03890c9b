// An architecture's conventions, as offperf.arch.unwind_abi states them.
#pragma once

#include <vector>

#include "common/cursor.hpp"

namespace offperf {

// As in offperf.model.diagnostics.StackEnd.
enum class StackEnd : u8 {
    kComplete, kDumpTooSmall, kBinaryMissing, kNoCfi, kNoMapping, kBadCfi, kNoUserState, kUnsupportedArch, kDepthLimit,
    kOtherStack = 11,
};

struct SignalTrampoline {
    std::string code;
    i64 pc_offset;
    std::vector<i64> register_offsets;
};

struct UnwindAbi {
    u32 word_size;
    i32 pc_bit;
    std::vector<i32> mask_bits;
    u32 stack_pointer, frame_pointer;
    i32 link_register;
    i64 frame_record_offset;
    bool frame_record_floats, marks_cut;
    std::vector<u32> address_widths;
    std::vector<SignalTrampoline> trampolines;
    bool has_thumb, always_chains;
    u32 frame_address_bias, chain_link_offset;

    bool can_unwind() const { return !mask_bits.empty(); }
    bool has_link_register() const { return link_register >= 0; }
};

}  // namespace offperf
