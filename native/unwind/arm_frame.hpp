// The registers of 32-bit Arm code at some later moment, in terms of the registers and stack that a frame has now.
//
// Unwinding instructions and machine instructions both move it on. Once it has reached the function's return, it is
// the rule for leaving that frame.
#pragma once

#include <array>

#include "unwind/frame_rules.hpp"

namespace offperf {

constexpr u32 kArmIp = 12, kArmSp = 13, kArmLr = 14, kArmPc = 15;

struct ArmValue {
    // kSum is a present register plus the offset, and kLoaded the word at that address.
    enum Kind : u8 { kUnknown, kSum, kLoaded } kind = kUnknown;
    u8 base = 0;
    u32 offset = 0;

    ArmValue plus(u32 amount) const { return kind == kSum ? ArmValue{kSum, base, offset + amount} : ArmValue{}; }
    bool operator==(const ArmValue& other) const {
        return kind == other.kind && base == other.base && offset == other.offset;
    }
};

class ArmFrame {
public:
    ArmFrame();

    ArmValue& operator[](u32 number) { return registers_[number % 16]; }
    ArmValue load(ArmValue address) const;
    void store(ArmValue address, ArmValue value);
    // Bit N of the list stands for register N.
    void pop(u32 list);
    // Nothing if the stack pointer or the return address has been lost track of.
    std::optional<FrameRules> returning_to(ArmValue address, bool from_signal = false) const;
    // For a frame that began at its function's start and has run the prologue: the rules that undo that.
    std::optional<FrameRules> undoing_prologue() const;

private:
    std::array<ArmValue, 16> registers_;
    std::vector<std::pair<ArmValue, ArmValue>> stored_;
};

}  // namespace offperf
