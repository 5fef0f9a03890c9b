// Merges the paths of all buffers in time order, keeps each thread's stack, and makes the samples that are asked for.
#pragma once

#include <queue>
#include <unordered_map>

#include "intel_pt/call_stack.hpp"

namespace offperf::pt {

struct SampleSettings {
    u32 kinds = 0;         // a bit for each Kind
    u32 branch_filter = 0;  // a branch needs one of these flags
    u64 period = 1;
    bool period_is_time = false, approximates_cycles = false, tracks_depth = false;
    u32 most_callers = 0, most_branches = 0;
};

// `SampleColumns` in offperf.sources.traces.intel_pt.decoding says what they hold.
struct Samples {
    Column<u64> time_ns, period, ip, addr, instructions, cycles;
    Column<i32> cpu, pid, tid, epoch, depth, callers;
    Column<u32> flags;
    Column<u8> kind;
    // The lists that `callers` indexes, innermost first, each with a sample that has it.
    Column<i64> caller_ends, caller_rows;
    Column<u64> caller_addresses;
    Column<u8> caller_is_interrupted;
    // For each sample `most_branches` of three words, as in a recorded branch stack, and how many are filled in.
    Column<u64> branches;
    Column<u32> branch_count;
};

// A moment at which a thread's stack and last branches are wanted, for a recorded sample.
struct Probe {
    u64 time_ns;
    i32 pid, tid, cpu, epoch;
};

// From this epoch on, the tid is another thread or runs another program.
struct Birth {
    i32 tid, epoch;

    bool operator<(const Birth& other) const { return std::pair(tid, epoch) < std::pair(other.tid, other.epoch); }
};

class Sampler {
public:
    static constexpr i32 kDone = -1, kFull = -2;

    // There is a lane for each buffer. Probes are in time order.
    Sampler(const SampleSettings& settings, const CodeStore& code, Span<i32> cpu_of_lane, std::vector<Birth> births,
            std::vector<Probe> probes);

    // Returns one of the above, or the lane whose path is used up. That must then be fed or closed.
    i32 run(size_t most_samples);
    void feed(size_t lane, Path path);
    void close(size_t lane) { lanes_.at(lane).is_closed = true; }
    Samples take_samples();

private:
    struct LastBranch {
        u64 from, to, flags;
    };
    struct Thread {
        CallStack stack;
        size_t births = 0, cpu_gaps = 0;  // how many it has been through
        std::vector<LastBranch> branches;  // a ring
        u64 branch_count = 0;
        // The list of callers that was last made for it.
        u64 listed_version = 0, listed_batch = 0;
        i32 listed = -1;

        void forget() { stack.clear(), branch_count = 0; }
    };
    // The instructions and cycles up to some sample.
    struct Counts {
        u64 instructions = 0, cycles = 0;
    };
    struct Lane {
        Path path;
        size_t step = 0, note = 0;
        bool is_closed = false;
        i32 cpu = -1, pid = -1, tid = -1, epoch = 0;
        Thread* thread = nullptr;
        u64 time_ns = 0, ratio = 0;
        u32 state = 0;
        // About the next step.
        unsigned already_run = 0, part = 0;
        bool ends = false;

        Counts now, at_branch_figure, at_instruction_figure, at_sample;
        u64 exact_cycles = 0, exact_cycles_at = 0;  // the latest count that is known to end at an instruction, and which
        u64 next_sample = UINT64_MAX;
        // For a period of time: when the next sample is due, and the stretch up to the next known time.
        u64 due_ns = 0, stretch_start = 0, stretch_instructions = 0, stretch_end_ns = 0;
    };

    bool wants(Kind kind) const { return settings_.kinds >> static_cast<unsigned>(kind) & 1; }
    void advance(Lane& lane, u64 until_ns, size_t most_samples);
    void apply(Lane& lane, const Note& note);
    void set_time(Lane& lane, const Note& note);
    void run_instructions(Lane& lane, const Block& block, unsigned first, unsigned end, u64 target);
    void sample_instruction(Lane& lane, u64 ip, u64 target, u32 flags);
    void measure_stretch(Lane& lane);
    void plan_sample(Lane& lane);
    void branch(Lane& lane, u64 from, u64 to, u32 flags, const Block* block);
    Thread& thread_of(i32 tid, i32 cpu, i32 epoch);
    void answer_probe();
    void add(const Lane& lane, Kind kind, u64 ip, u64 addr, u32 flags, u64 period = 1, Counts figure = {0, 0});
    Counts figure_since(const Lane& lane, Counts& last) const;
    i32 list_callers(Thread& thread);
    void list_branches(const Thread& thread, bool is_wanted);

    SampleSettings settings_;
    const CodeStore& code_;
    bool tracks_stacks_;
    u32 flags_of_interest_;  // a branch that has none of them changes nothing
    std::vector<Lane> lanes_;
    using Turn = std::pair<u64, size_t>;  // a lane and its time
    std::priority_queue<Turn, std::vector<Turn>, std::greater<Turn>> turns_;
    std::unordered_map<i64, Thread> threads_;
    std::vector<Birth> births_;
    std::vector<Probe> probes_;
    size_t next_probe_ = 0, cpu_gaps_ = 0;
    Samples samples_;
    u64 batch_ = 1;
};

}  // namespace offperf::pt
