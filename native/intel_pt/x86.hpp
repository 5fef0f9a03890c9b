// All that following a trace needs of an x86 instruction: its length, and how it branches.
#pragma once

#include "common/cursor.hpp"

namespace offperf::pt {

enum class Branch : u8 {
    kNone, kPtwrite,
    // The code says where these go.
    kJump, kCall, kConditional,
    // Only the trace does.
    kReturn, kIndirectJump, kIndirectCall, kFarCall, kFarReturn, kInterrupt, kInterruptReturn, kSyscall, kSysret,
    kVmEntry,
};

// As in a MODE.Exec packet.
enum Width : u8 { k16Bit, k64Bit, k32Bit };

constexpr size_t kLongestInstruction = 15;

struct Instruction {
    u8 size = 0;  // 0 if the bytes are no instruction, or too few
    Branch branch = Branch::kNone;
    u64 target = 0;
};

Instruction decode_instruction(Bytes code, u64 address, Width width);

}  // namespace offperf::pt
