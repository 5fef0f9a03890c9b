// What a walker makes of packets, and a sampler makes samples of: the blocks that ran, with notes between them.
#pragma once

#include "intel_pt/code.hpp"

namespace offperf::pt {

// What a sample is of. `Kind` in offperf.sources.traces.intel_pt.events has the same order.
enum class Kind : u8 {
    kBranch, kInstruction, kCycles, kTransaction, kPtwrite, kCbr, kPsb, kMwait, kPowerEntry, kExecutionStop, kPowerExit,
    kEvent, kInterruptFlag, kPebs, kError, kProbe,
};

// Why the path is not known for a while. `Trouble` in offperf.model.traces explains them.
enum Trouble : u8 { kBadPacket, kNoCode, kMismatch, kOverflow, kLostData, kEndlessLoop, kUnknownReturn, kInGuest };

// A branch's flags, which are perf's.
enum Flag : u32 {
    kIsBranch = 1, kIsCall = 2, kIsReturn = 4, kIsConditional = 8, kIsSyscall = 16, kIsAsync = 32, kIsInterrupt = 64,
    kAborts = 128, kBeginsTrace = 256, kEndsTrace = 512, kInTransaction = 1024, kEntersVm = 2048, kInterruptsOff = 8192,
};

constexpr u64 kNotTaken = ~u64{0};

struct Step {
    const Block* block;  // null stands for the next note
    u64 target;          // of its last instruction
};

struct Note {
    enum Type : u8 {
        kTime,          // a: ns, b: cycles since the last; small: whether they are exact here
        kTimeAtBranch,  // the same, from the last instruction of the next step on
        kContext,       // a: pid, b: tid, small: epoch
        kState,         // small: the flags that all samples have from here on
        kEnding,        // the next step ends the trace
        kPart,          // small: how many instructions of the next step ran
        kJump,          // no instruction made it. a: from, b: to, small: flags
        kVisit,         // in quick mode, an instruction at a; b and small are as for a jump
        kEvent,         // of `kind`, at a; b and small say more
        kGap,           // data is missing, so no stack is known
    };

    Type type;
    Kind kind = Kind::kBranch;
    u32 small = 0;
    u64 a = 0, b = 0;
};

struct Path {
    Column<Step> steps;
    Column<Note> notes;

    void add(const Note& note) {
        steps.push_back({nullptr, 0});
        notes.push_back(note);
    }
};

}  // namespace offperf::pt
