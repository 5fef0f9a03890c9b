// How to get from one frame's registers to its caller's.
#pragma once

#include <optional>
#include <vector>

#include "common/cursor.hpp"

namespace offperf {

// Higher DWARF numbers are mostly vector registers, which no frame address depends on. Two have slots of their own:
// PowerPC's link register, and any other that holds the return address.
constexpr u32 kLowRegisters = 48, kHighLinkSlot = 48, kHighReturnSlot = 49, kRegisterCount = 50;

class Registers {
public:
    bool has(u64 number) const { return number < kRegisterCount && known_ >> number & 1; }
    // 0 when it is not known.
    u64 value(u64 number) const { return has(number) ? values_[number] : 0; }
    std::optional<u64> get(u64 number) const { return has(number) ? std::optional(values_[number]) : std::nullopt; }
    void set(u32 number, u64 value, bool known = true) {
        if (number >= kRegisterCount) return;
        known_ = (known_ & ~(u64{1} << number)) | u64{known} << number;
        values_[number] = value;
    }

private:
    u64 values_[kRegisterCount] = {};
    u64 known_ = 0;
};

// The top of a thread's stack, as a sample copied it.
class StackDump {
public:
    StackDump(Bytes bytes, u64 start, bool big_endian) : bytes_(bytes, big_endian), start_(start) {}

    u64 start() const { return start_; }
    u64 size() const { return bytes_.end(); }
    // The last address asked for that the dump does not hold; 0 when there was none.
    u64 missed() const { return missed_; }
    void forget_miss() { missed_ = 0; }

    bool read(u64 address, unsigned width, u64& value) {
        u64 offset = address - start_;
        bool is_held = offset < size() && width <= size() - offset;
        if (!is_held) missed_ = address;
        else value = width == 8 ? bytes_.at(offset).read<u64>() : bytes_.at(offset).read_sized(width);
        return is_held;
    }

private:
    Cursor bytes_;
    u64 start_;
    u64 missed_ = 0;
};

// CFA is the canonical frame address: the stack pointer at the call.
struct Rule {
    enum Kind : u8 {
        kUnchanged, kUndefined, kAtCfaOffset, kCfaOffset, kAtRegisterOffset, kRegisterOffset, kAtExpression, kExpression,
    };
    Kind kind = kUnchanged;
    u32 source = 0;
    i64 offset = 0;
    Cursor expression = {};
};

struct RegisterRule {
    u32 number;
    Rule rule;
};

struct FrameRules {
    Rule cfa;
    Rule return_address;
    std::vector<RegisterRule> changed;
    // The caller was interrupted by a signal, so its address is that of an instruction yet to run.
    bool signal_frame = false;
    // No table vouches for these rules, so the caller that they give must lie in a mapping.
    bool is_inferred = false;
};

}  // namespace offperf
