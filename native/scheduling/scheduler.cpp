#include "scheduling/scheduler.hpp"

namespace offperf {
namespace {

constexpr u64 kMiscPreempted = 1 << 14;
// The kernel takes up to about this long to get a thread off its CPU, and samples and wake-ups can fall within it.
constexpr u64 kSwitchTakesNs = 100'000;
// A thread's records end before it wakes the one that joins it, by up to about this long.
constexpr u64 kExitTakesNs = 10'000'000;

bool is_asleep(State state) { return state == State::kSleeping || state == State::kDiskWait; }
bool is_waiting(State state) { return state >= State::kPreempted && state <= State::kDiskWait; }
u64 time_between(u64 start_ns, u64 end_ns) { return start_ns && start_ns < end_ns ? end_ns - start_ns : 0; }

}  // namespace

[[gnu::flatten]] void Scheduler::feed(const Records& records, Span<EventRole> roles, const SampleSpans& samples, const SideSpans& side) {
    if (options_.wanted_states && !options_.wants_sums) stretches.reserve(samples.event.size);
    for_each_moment(records, roles, samples, side, [&](const Moment& moment) { take(moment); });
}

void Scheduler::take(const Moment& moment) {
    if (moment.happening == Happening::kNamed) {
        if (Thread* named = thread(moment.other_tid)) named->pid = moment.other_pid;
        if (!moment.time_ns) return;
    }
    now_ns_ = std::max(now_ns_, moment.time_ns);
    if (moment.happening == Happening::kLoss) return on_loss(moment);
    Thread* current = current_thread(moment);
    switch (moment.happening) {
        case Happening::kSwitch: on_switch(current, moment); break;
        case Happening::kWake:
        case Happening::kWakeNew: on_wake(current, moment); break;
        case Happening::kFork: on_fork(current, moment); break;
        case Happening::kExit: on_exit(moment); break;
        case Happening::kSwitchOut:
        case Happening::kSwitchIn:
            if (current) on_switch_record(*current, moment);
            break;
        case Happening::kRuntime:
            if (Thread* charged = by_host_tid(moment.other_tid); charged && counts(moment.cpu)) charged->accounted_ns += moment.value;
            break;
        case Happening::kMigrate:
            if (Thread* moved = by_host_tid(moment.other_tid)) {
                moved->moved_ns = now_ns_;
                if (options_.wants_turns) add_turn(moment, current, moved);
            }
            break;
        default:
            if (current) on_sample(*current, moment);
    }
    cpu(moment.cpu).latest_ns = now_ns_;
    if (options_.wants_parallelism && moment.row >= 0)
        while (parallelism.size() <= static_cast<size_t>(moment.row)) parallelism.push_back(running_);
}

void Scheduler::finish() {
    // CPUs start and stop recording one after another, which parts a few switches from their counterparts.
    if (findings.contradictions <= 2 * cpus_.size()) findings.contradictions = 0;
    for (Thread& own : threads_) {
        if (is_asleep(own.state)) own.woken_by = WokenBy::kNothingRecorded;
        bool was_displaced = own.state == State::kRunning && own.cpu >= 0 && cpu(own.cpu).current != &own;
        change(own, State::kUnknown, now_ns_, !was_displaced);
    }
}

Column<ThreadTotals> Scheduler::totals() const {
    Column<ThreadTotals> all;
    for (const Thread& own : threads_)
        if (own.is_recorded || sees_all_threads_) all.push_back(own);
    return all;
}

[[gnu::noinline]] Scheduler::Thread* Scheduler::find_thread(i32 tid) {
    size_t id = thread_ids_.intern(tid, 0);
    if (id == threads_.size()) threads_.emplace_back().tid = tid, threads_.back().pid = tid;
    return &threads_[id];
}

Scheduler::Thread* Scheduler::current_thread(const Moment& moment) {
    if (moment.host_tid > 0 && moment.tid > 0 && (moment.host_tid != moment.tid || host_ids_.size())) {
        size_t id = host_ids_.intern(moment.host_tid, 0);
        tid_of_host_id_.resize(host_ids_.size());
        tid_of_host_id_[id] = moment.tid;
    }
    Thread* found = moment.tid < 0 ? by_host_tid(moment.host_tid) : thread(moment.tid);
    if (!found) return nullptr;
    if (moment.pid > 0) found->pid = moment.pid;
    found->is_recorded = true;
    return found;
}

Scheduler::Thread* Scheduler::by_host_tid(i32 host_tid) {
    if (!host_ids_.size()) return thread(host_tid);
    i32 id = host_ids_.find(host_tid, 0);
    return id < 0 ? nullptr : thread(tid_of_host_id_[id]);
}

[[gnu::noinline]] Scheduler::Cpu* Scheduler::find_cpu(i32 number) {
    size_t id = cpu_ids_.intern(static_cast<u32>(number), 0);
    if (id == cpus_.size()) cpus_.emplace_back().number = number;
    return &cpus_[id];
}

void Scheduler::on_sample(Thread& own, const Moment& moment) {
    // A counter's interrupt can hit a thread that has been reported as leaving, or not yet as arriving.
    bool is_in_a_switch = is_waiting(own.state) && (sees_returns() ? losses_.empty() || losses_.back().end_ns < own.since_ns
                                                                    : now_ns_ - own.out_ns < kSwitchTakesNs && !own.ready_ns);
    if (!is_in_a_switch && own.state != State::kExited) seen_running(own, moment);
    if (moment.row < 0) return;
    Site left_at = std::exchange(own.site, moment.site);
    u8 left_in_mode = std::exchange(own.cpu_mode, moment.cpu_mode);
    if (moment.happening == Happening::kTick) {
        emit(own, State::kTick, now_ns_, moment.value, false);
        own.ran_since_tick_ns = own.since_ns - now_ns_;  // wraps, until the whole stretch is added
    }
    if (is_in_a_switch) own.site = left_at, own.cpu_mode = left_in_mode;
}

void Scheduler::on_switch(Thread* leaving, const Moment& moment) {
    Cpu& here = cpu(moment.cpu);
    Thread* next = by_host_tid(moment.other_tid);
    if (moment.host_tid == 0) sees_all_threads_ = true, findings.inferred_returns = 0;
    if (leaving) seen_running(*leaving, moment);
    if (options_.wants_turns) {
        Turn& turn = add_turn(moment, leaving, next);
        if (leaving) {
            turn.waited_ns = time_between(leaving->out_ns, leaving->in_ns);
            turn.delay_ns = time_between(leaving->ready_ns, leaving->in_ns);
            if (leaving->moved_ns < leaving->in_ns) turn.delay_before_move_ns = time_between(leaving->ready_ns, leaving->moved_ns);
            const std::vector<Loss>& losses = losses_on(moment.cpu);
            bool is_whole = losses.empty() || losses.back().end_ns <= leaving->in_ns;
            turn.ran_ns = is_whole ? time_between(leaving->in_ns, now_ns_) : 0;
            turn.priority_on_arrival = leaving->in_ns ? leaving->priority : kNoPriority;
            turn.state_before = leaving->left_in;
            turn.has_moved = leaving->left_cpu >= 0 && leaving->left_cpu != moment.cpu;
        } else if (moment.host_tid == 0) {
            turn.waited_ns = turn.delay_ns = time_between(here.idle_out_ns, here.idle_in_ns);
            turn.ran_ns = time_between(here.idle_in_ns, now_ns_);
        }
    }
    if (moment.host_tid == 0) here.idle_out_ns = now_ns_;
    here.idle_in_ns = moment.other_tid == 0 ? now_ns_ : 0;
    if (leaving) {
        u64 bits = moment.value;
        leaving->site = moment.site;
        leaving->left_cpu = moment.cpu;
        leaving->cpu_mode = moment.cpu_mode;
        leaving->awaits_work = bits & options_.awaits_work_bits;
        bool is_on_disk = bits & options_.disk_bits && !leaving->awaits_work;
        leave(*leaving, bits & options_.dead_bits      ? State::kUnknown
                        : is_on_disk                   ? State::kDiskWait
                        : bits & options_.asleep_bits  ? State::kSleeping
                                                       : State::kPreempted);
    }
    here.current = nullptr;
    if (!next) return;
    arrive(*next, moment, now_ns_);
    next->priority = moment.priority;
    next->awaits_switch_record = options_.has_switch_records;
}

// Where there is also sched_switch, that has just told of the same switch.
void Scheduler::on_switch_record(Thread& own, const Moment& moment) {
    bool is_repeat = std::exchange(own.awaits_switch_record, false);
    if (own.state == State::kExited) return;
    if (moment.happening == Happening::kSwitchIn) {
        if (!is_repeat || own.state != State::kRunning) arrive(own, moment, now_ns_);
    } else if (!is_repeat || own.state == State::kRunning) {
        seen_running(own, moment);
        // The sample of this switch was lost, and an earlier one would pass for the exact place.
        if (options_.has_switch_samples) own.site = {};
        leave(own, moment.value & kMiscPreempted ? State::kPreempted : State::kSleeping);
        own.awaits_switch_record = false;
    }
}

void Scheduler::on_wake(Thread* waking, const Moment& moment) {
    if (waking && !(is_waiting(waking->state) && sees_returns())) seen_running(*waking, moment);
    Thread* woken = by_host_tid(moment.other_tid);
    if (options_.wants_turns) add_turn(moment, waking, woken);
    if (!woken || woken->state == State::kPreempted) return;
    if (woken->state == State::kRunnable) {
        if (!woken->ready_ns) woken->ready_ns = now_ns_;
        return;
    }
    bool by_thread = !moment.in_interrupt && moment.tid != 0;
    woken->woken_by = by_thread ? WokenBy::kThread : WokenBy::kInterrupt;
    woken->waker = {waking && by_thread ? waking->pid : -1, waking && by_thread ? waking->tid : -1, moment.epoch, moment.site};
    if (woken->state == State::kRunning) {
        woken->early_wake_ns = now_ns_;
        return;
    }
    if (!is_asleep(woken->state)) woken->epoch = moment.epoch;
    change(*woken, State::kRunnable, now_ns_);
    woken->ready_ns = now_ns_;
}

[[gnu::noinline]] void Scheduler::on_fork(Thread* maker, Moment moment) {
    if (maker && !(is_waiting(maker->state) && sees_returns())) seen_running(*maker, moment);
    Thread* made = thread(moment.other_tid);
    if (!made || made == maker) return;
    change(*made, State::kUnknown, now_ns_, false);
    ThreadTotals of_earlier_threads = *made;
    *made = Thread{};
    static_cast<ThreadTotals&>(*made) = of_earlier_threads;
    made->pid = moment.other_pid;
    made->epoch = moment.epoch;
    made->is_recorded = true;
    made->maker_tid = moment.tid;
    made->waker = {moment.pid, moment.tid, moment.epoch, {}};
    made->woken_by = WokenBy::kThread;
    emit(*made, State::kUnborn, now_ns_, now_ns_, true);
    change(*made, State::kRunnable, now_ns_);
}

[[gnu::noinline]] void Scheduler::on_exit(Moment moment) {
    Thread* ended = thread(moment.other_tid);
    if (!ended) return;
    seen_running(*ended, moment);
    change(*ended, State::kExited, now_ns_);
    if (Thread* maker = thread(ended->maker_tid)) {
        maker->ended_child = {ended->pid, ended->tid, moment.epoch, {}};
        maker->child_ended_ns = now_ns_;
    }
}

// Each CPU has its own buffer, which was full from its last record until now.
[[gnu::noinline]] void Scheduler::on_loss(Moment moment) {
    Cpu& here = cpu(moment.cpu);
    Loss loss{moment.cpu < 0 ? 0 : here.latest_ns, now_ns_};
    here.losses.push_back(loss);
    // Losses that overlap become one, so that the list is in order by both ends.
    for (; !losses_.empty() && losses_.back().end_ns >= loss.start_ns && moment.cpu >= 0; losses_.pop_back())
        loss.start_ns = std::min(loss.start_ns, losses_.back().start_ns);
    losses_.push_back(loss);
    here.idle_in_ns = here.idle_out_ns = 0;
    has_unplaced_loss_ |= moment.cpu < 0;
    ++findings.losses;
}

void Scheduler::seen_running(Thread& own, const Moment& moment) {
    if (own.state == State::kExited) {
        change(own, State::kRunning, own.since_ns);
    } else if (own.state != State::kRunning) {
        bool was_lost = sees_returns() || (!losses_.empty() && losses_.back().end_ns >= own.since_ns);
        if (is_waiting(own.state) && !was_lost) {
            ++findings.inferred_returns;
            arrive(own, moment, inferred_return(own, moment), false);
        } else {
            findings.contradictions += is_waiting(own.state);
            change(own, State::kRunning, now_ns_, false);
            own.in_ns = 0;
        }
    }
    own.seen_ns = now_ns_;
    own.epoch = moment.epoch;
    if (moment.cpu >= 0) own.cpu = moment.cpu, cpu(moment.cpu).current = &own;
}

// Had the thread run for longer than the time between two samples, there would have been one.
u64 Scheduler::inferred_return(const Thread& own, const Moment& moment) const {
    bool was_ready = !is_asleep(own.state);
    if (!options_.tick_ns) return own.state == State::kRunnable ? own.since_ns : now_ns_;
    if (!was_ready && moment.happening != Happening::kTick) return now_ns_;
    u64 unsampled_ns = options_.tick_ns - std::min(options_.tick_ns, own.ran_since_tick_ns);
    return now_ns_ - std::min(unsampled_ns, now_ns_ - own.since_ns);
}

void Scheduler::leave(Thread& own, State state) {
    if (now_ns_ - own.early_wake_ns > kSwitchTakesNs || !is_asleep(state)) own.early_wake_ns = 0;
    change(own, state, now_ns_);
    own.woken_by = own.early_wake_ns ? own.woken_by : WokenBy::kNothingRecorded;
    own.awaits_switch_record = options_.has_switch_records;
    own.out_ns = now_ns_;
    own.ready_ns = state == State::kPreempted ? now_ns_ : 0;
    own.left_in = state;
}

void Scheduler::arrive(Thread& own, const Moment& moment, u64 at_ns, bool was_seen) {
    if (is_asleep(own.state)) explain_wake(own, at_ns);
    bool is_expected = own.state != State::kRunning;
    findings.contradictions += !is_expected && own.is_recorded;
    if (!is_expected || (!losses_.empty() && losses_.back().end_ns > own.out_ns)) own.out_ns = 0;
    if (!is_expected || (!losses_.empty() && losses_.back().end_ns > own.ready_ns)) own.ready_ns = 0;
    // A thread that has never run waits for the CPU that it then gets.
    if (own.cpu < 0) own.cpu = moment.cpu;
    change(own, State::kRunning, at_ns, is_expected);
    if (was_seen && own.ready_ns && own.ready_ns <= at_ns && counts(moment.cpu)) {
        u64 delay_ns = at_ns - own.ready_ns;
        ++own.delays;
        own.delay_ns += delay_ns;
        if (delay_ns > own.longest_delay_ns) own.longest_delay_ns = delay_ns, own.longest_delay_end_ns = at_ns;
    }
    own.seen_ns = at_ns;
    own.in_ns = was_seen ? at_ns : 0;
    own.priority = kNoPriority;
    own.early_wake_ns = 0;
    own.epoch = moment.epoch;
    own.cpu = moment.cpu;
    cpu(moment.cpu).current = &own;
}

// For a thread that runs again although no wake-up was recorded while it slept.
[[gnu::noinline]] void Scheduler::explain_wake(Thread& own, u64 at_ns) {
    if (own.early_wake_ns && (sees_all_threads_ || at_ns - own.since_ns < kExitTakesNs / 10))
        return change(own, State::kRunnable, own.since_ns);
    own.woken_by = WokenBy::kNothingRecorded;
    u64 ended_ns = own.child_ended_ns;
    if (!options_.has_wake_ups || sees_all_threads_ || ended_ns <= own.since_ns || ended_ns > at_ns) return;
    if (sees_returns() && at_ns - ended_ns > std::max(kExitTakesNs, (at_ns - own.since_ns) / 10)) return;
    own.waker = own.ended_child;
    own.woken_by = WokenBy::kExit;
    change(own, State::kRunnable, ended_ns);
}

// Ends a thread's stretch. Unless the new state follows from the old one, only the part that was seen is given out.
void Scheduler::change(Thread& own, State state, u64 at_ns, bool is_vouched_for) {
    if (own.state <= State::kDiskWait) {
        bool was_running = own.state == State::kRunning;
        const std::vector<Loss>& losses = losses_on(was_running ? own.cpu : -1);
        u64 start_ns = own.since_ns, end_ns = is_vouched_for ? at_ns : was_running ? own.seen_ns : start_ns;
        if (!losses.empty() && losses.back().end_ns > start_ns) {
            auto first = std::partition_point(losses.begin(), losses.end(), [&](const Loss& loss) { return loss.end_ns <= start_ns; });
            u64 cut_ns = std::min(first->start_ns, at_ns);
            if (cut_ns > start_ns) emit(own, own.state, cut_ns, cut_ns - start_ns, false);
            start_ns = losses.back().end_ns;
            // It may have run meanwhile, and be waiting somewhere else.
            if (!was_running) own.site = {};
        }
        if (end_ns > start_ns) emit(own, own.state, end_ns, end_ns - start_ns, !was_running && own.state != State::kPreempted);
        if (was_running) own.ran_since_tick_ns += at_ns - own.since_ns;
    }
    bool is_counted = state == State::kRunning && (own.is_recorded || sees_all_threads_);
    running_ += is_counted - std::exchange(own.is_counted, is_counted);
    own.state = state;
    own.since_ns = at_ns;
}

void Scheduler::emit(Thread& own, State state, u64 end_ns, u64 length_ns, bool with_waker) {
    if (!own.is_recorded && !sees_all_threads_) return;
    if (state == State::kRunning && counts(own.cpu)) own.running_ns += length_ns;
    if (is_waiting(state)) own.waiting_ns += length_ns;
    if (!(options_.wanted_states >> static_cast<u8>(state) & 1)) return;
    with_waker &= own.woken_by != WokenBy::kNothingRecorded;
    const Stretch stretch{end_ns, length_ns, now_ns_, 1, own.pid, own.tid, own.epoch, own.cpu, state == State::kRunning ? Site{} : own.site,
                    with_waker ? own.waker : Waker{}, state, with_waker ? own.woken_by : WokenBy::kNothingRecorded,
                    own.cpu_mode, own.awaits_work && is_asleep(state)};
    if (!options_.wants_sums || !add_to_alike(stretch)) stretches.push_back(stretch);
}

// The first row stays as it is, so that the range of the rows' times is that of the stretches.
bool Scheduler::add_to_alike(const Stretch& stretch) {
    u32 hash = static_cast<u32>(stretch.state);
    for (i32 part : {stretch.tid, stretch.cpu, stretch.site.stack, stretch.waker.tid, stretch.waker.site.stack})
        hash = hash * 61 + static_cast<u32>(part);
    u32& row = recent_stretches_[hash * 0x9e3779b1 >> 16 & (kRecent - 1)];
    if (!row || row >= stretches.size() || !are_alike(stretches[row], stretch)) {
        row = static_cast<u32>(stretches.size());
        return false;
    }
    stretches[row].end_ns = stretch.end_ns;
    stretches[row].length_ns += stretch.length_ns;
    ++stretches[row].count;
    return true;
}

Turn& Scheduler::add_turn(const Moment& moment, const Thread* current, const Thread* other) {
    Turn& turn = *turns.extend(1) = {};
    turn.row = moment.row;
    turn.epoch = moment.epoch;
    turn.priority_on_arrival = kNoPriority;
    turn.happening = static_cast<u8>(moment.happening);
    turn.state_before = State::kUnknown;
    turn.pid = current ? current->pid : moment.pid;
    turn.tid = current ? current->tid : moment.tid;
    turn.other_pid = other ? other->pid : moment.other_tid;
    turn.other_tid = other ? other->tid : moment.other_tid;
    return turn;
}

}  // namespace offperf
