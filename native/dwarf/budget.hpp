// Bounds the work of a lookup. Tables may be shared, so a small file could otherwise ask for quadratic work.
#pragma once

#include "common/cursor.hpp"

namespace offperf::dwarf {

class Budget {
public:
    void allow_for_bytes(u64 bytes) { steps_ += bytes * kStepsPerByte; }
    void allow_for_addresses(u64 addresses) { steps_ += addresses * kStepsPerAddress; }
    void spend(u64 steps = 1) {
        if (steps > steps_) {
            steps_ = 0;
            throw Malformed("the tables repeat more often than in any real file", 0);
        }
        steps_ -= steps;
    }

private:
    static constexpr u64 kStepsPerByte = 16;
    static constexpr u64 kStepsPerAddress = 4096;
    u64 steps_ = 1 << 20;
};

}  // namespace offperf::dwarf
