// What one Arm or Thumb instruction does to a frame, and where it leads.
//
// Only moves, additions of constants, and loads and stores on the stack are followed. Other instructions may be
// ignored, since a function puts back whatever it changes of the registers that its caller relies on.
#pragma once

#include "unwind/arm_frame.hpp"

namespace offperf {

struct ArmStep {
    enum Flow : u8 {
        kNext,
        kCall,
        kBranch,     // To `target`.
        kReturn,     // To the frame's pc.
        kTailCall,   // Out of the function, as a linker's stub does.
        kComputed,   // Through a register: a tail call, or a jump within the function.
        kDeadEnd,
    } flow = kNext;
    u32 size = 4;
    bool is_conditional = false;
    // How many of the next instructions it makes conditional.
    u32 governs = 0;
    // A place is a file offset, made odd for Thumb code.
    u64 target = 0;
};

// Throws Malformed beyond the end of the code.
ArmStep step_arm(const Cursor& code, u64 place, ArmFrame& frame);

}  // namespace offperf
