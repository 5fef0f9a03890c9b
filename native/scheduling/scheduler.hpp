// Follows the state of every thread through a recording, and gives out each stretch when it ends.
//
// Recordings differ in what they show. One of all CPUs has every switch. One of a single process has sched_switch only
// when its own threads leave a CPU, so unless it has switch records too, a thread's return must be inferred from the
// next thing that it does. Time for which the records do not vouch is left out, never guessed: that before a thread is
// first seen, and that in which records were lost.
#pragma once

#include <deque>

#include "scheduling/moments.hpp"

namespace offperf {

struct SchedulerOptions {
    // Bits of sched_switch's prev_state, which differ between kernels.
    u64 asleep_bits, disk_bits, awaits_work_bits, dead_bits;
    u64 tick_ns;  // about how long a thread runs between two samples; 0 without such samples
    bool has_switch_records, has_switch_samples, has_wake_ups;
    u32 wanted_states;  // a bit for each State whose stretches are given out
    bool wants_sums;    // stretches that are alike may be given out as one
    bool wants_turns, wants_parallelism;
    i32 only_cpu;  // for the totals; -1 for all
};

// A scheduler tracepoint. For a switch, the times are those of the turn on the CPU that ends with it.
struct Turn {
    u64 waited_ns, delay_ns, delay_before_move_ns, ran_ns;
    i32 row, epoch, pid, tid, other_pid, other_tid;
    i32 priority_on_arrival;
    u8 happening;
    State state_before;  // what the thread left in, before it waited
    u16 has_moved;
};
static_assert(sizeof(Turn) == 64);

struct ThreadTotals {
    u64 running_ns = 0, waiting_ns = 0;
    u64 accounted_ns = 0;  // running time as sched_stat_runtime gives it
    // A delay lasts from being ready to run until running.
    u64 delays = 0, delay_ns = 0, longest_delay_ns = 0, longest_delay_end_ns = 0;
    i32 pid = -1, tid = -1;
};

struct SchedulerFindings {
    u64 losses = 0, contradictions = 0, inferred_returns = 0;
};

class Scheduler {
public:
    explicit Scheduler(const SchedulerOptions& options) : options_(options) {}

    void feed(const Records& records, Span<EventRole> roles, const SampleSpans& samples, const SideSpans& side);
    // Says that whole CPUs were recorded. Otherwise that is only known once an idle task is seen to leave one.
    void expect_all_threads() { sees_all_threads_ = true; }
    // Ends all stretches at the time of the last record.
    void finish();
    // Of the threads whose switches were recorded.
    Column<ThreadTotals> totals() const;
    // How many CPUs have had all their threads recorded so far.
    size_t whole_cpus() const { return sees_all_threads_ ? cpus_.size() : 0; }

    Column<Stretch> stretches;
    Column<Turn> turns;
    Column<i32> parallelism;  // for each sample, how many threads were running
    SchedulerFindings findings;

private:
    static constexpr u32 kRecent = 4096;

    struct Thread : ThreadTotals {
        State state = State::kUnknown;
        u64 since_ns = 0, seen_ns = 0, ran_since_tick_ns = 0;
        i32 cpu = -1, epoch = 0;
        Site site;  // of its latest sample, which for a waiting thread is where it left
        u8 cpu_mode = 0;
        bool is_recorded = false;  // otherwise other threads' records only mention it
        bool awaits_work = false, awaits_switch_record = false, is_counted = false;
        Waker waker;
        WokenBy woken_by = WokenBy::kNothingRecorded;
        u64 early_wake_ns = 0;  // of a wake-up that came while it was still on its way out
        i32 maker_tid = -1;
        Waker ended_child;
        u64 child_ended_ns = 0;
        // For turns; 0 when not known.
        u64 in_ns = 0, out_ns = 0, ready_ns = 0, moved_ns = 0;
        i32 priority = kNoPriority;
        State left_in = State::kUnknown;
        i32 left_cpu = -1;
    };
    struct Loss {
        u64 start_ns, end_ns;
    };
    struct Cpu {
        i32 number = -1;
        u64 latest_ns = 0, idle_in_ns = 0, idle_out_ns = 0;
        Thread* current = nullptr;
        std::vector<Loss> losses;
    };

    void take(const Moment& moment);
    // Null for the idle tasks, which all have the id 0, and for a thread so far gone that it has none.
    Thread* thread(i32 tid) {
        if (tid <= 0) return nullptr;
        Thread*& recent = recent_threads_[static_cast<u32>(tid) % kRecent];
        return recent && recent->tid == tid ? recent : recent = find_thread(tid);
    }
    Thread* find_thread(i32 tid);
    Thread* current_thread(const Moment& moment);
    Thread* by_host_tid(i32 host_tid);
    Cpu& cpu(i32 number) {
        Cpu*& recent = recent_cpus_[static_cast<u32>(number) % kRecent];
        return *(recent && recent->number == number ? recent : recent = find_cpu(number));
    }
    Cpu* find_cpu(i32 number);
    bool sees_returns() const { return options_.has_switch_records || sees_all_threads_; }
    // Those that can hide what happened on a CPU. Records do not always say which CPU they are from.
    const std::vector<Loss>& losses_on(i32 number) { return number < 0 || has_unplaced_loss_ ? losses_ : cpu(number).losses; }
    bool counts(i32 cpu) const { return options_.only_cpu < 0 || cpu == options_.only_cpu; }

    void on_sample(Thread& thread, const Moment& moment);
    void on_switch(Thread* leaving, const Moment& moment);
    void on_switch_record(Thread& thread, const Moment& moment);
    void on_wake(Thread* waking, const Moment& moment);
    void on_fork(Thread* maker, Moment moment);
    void on_exit(Moment moment);
    void on_loss(Moment moment);

    void seen_running(Thread& thread, const Moment& moment);
    u64 inferred_return(const Thread& thread, const Moment& moment) const;
    void leave(Thread& thread, State state);
    void arrive(Thread& thread, const Moment& moment, u64 at_ns, bool was_seen = true);
    void explain_wake(Thread& thread, u64 at_ns);
    void change(Thread& thread, State state, u64 at_ns, bool is_vouched_for = true);
    void emit(Thread& thread, State state, u64 end_ns, u64 length_ns, bool with_waker);
    bool add_to_alike(const Stretch& stretch);
    Turn& add_turn(const Moment& moment, const Thread* current, const Thread* other);

    const SchedulerOptions options_;
    std::deque<Thread> threads_;
    IdTable thread_ids_, cpu_ids_, host_ids_;
    std::deque<Cpu> cpus_;
    Thread* recent_threads_[kRecent] = {};
    Cpu* recent_cpus_[kRecent] = {};
    u32 recent_stretches_[kRecent] = {};  // rows, which may have been given out since
    std::vector<i32> tid_of_host_id_;
    std::vector<Loss> losses_;
    u64 now_ns_ = 0;
    i32 running_ = 0;
    bool sees_all_threads_ = false, has_unplaced_loss_ = false;
};

}  // namespace offperf
