// A stretch of time in which one thread did one thing. sources/scheduling/machine.py mirrors these types.
#pragma once

#include <tuple>

#include "common/column.hpp"

namespace offperf {

enum class State : u8 {
    kRunning,
    kPreempted,
    kRunnable,
    kSleeping,
    kDiskWait,
    kTick,    // no stretch but a sample of running code, with its period for a length
    kUnborn,  // all the time before a thread was made; the waker is its maker
    kExited,
    kUnknown,
};

enum class WokenBy : u8 { kNothingRecorded, kThread, kInterrupt, kExit };

// Where a thread was. -1 when that is not known.
struct Site {
    i32 location = -1, stack = -1;
};

struct Waker {
    i32 pid = -1, tid = -1, epoch = 0;
    Site site;
};

struct Stretch {
    u64 end_ns, length_ns;
    u64 known_ns;  // when the records showed that it had ended; stretches come in this order
    u64 count;     // more than 1 only if sums were asked for
    i32 pid, tid, epoch, cpu;
    Site site;
    Waker waker;
    State state;
    WokenBy woken_by;
    u8 cpu_mode;
    bool awaits_work;  // a kernel thread that has nothing to do

    u64 start_ns() const { return end_ns - std::min(end_ns, length_ns); }
};
static_assert(sizeof(Stretch) == 80);

// Whether they differ in nothing but their times and counts.
inline bool are_alike(const Stretch& one, const Stretch& other) {
    auto facts = [](const Stretch& of) {
        return std::tie(of.tid, of.pid, of.epoch, of.cpu, of.site.location, of.site.stack, of.waker.pid, of.waker.tid, of.waker.epoch,
                        of.waker.site.location, of.waker.site.stack, of.state, of.woken_by, of.cpu_mode, of.awaits_work);
    };
    return facts(one) == facts(other);
}

}  // namespace offperf
