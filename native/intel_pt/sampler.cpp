#include "intel_pt/sampler.hpp"

namespace offperf::pt {
namespace {

// By Branch.
constexpr u32 kFlagsOfBranch[] = {
    0, 0, kIsBranch, kIsBranch | kIsCall, kIsBranch | kIsConditional, kIsBranch | kIsReturn, kIsBranch, kIsBranch | kIsCall,
    kIsBranch | kIsCall, kIsBranch | kIsReturn, kIsBranch | kIsCall | kIsInterrupt, kIsBranch | kIsReturn | kIsInterrupt,
    kIsBranch | kIsCall | kIsSyscall, kIsBranch | kIsReturn | kIsSyscall, kIsBranch | kIsCall | kEntersVm,
};
static_assert(std::size(kFlagsOfBranch) == static_cast<size_t>(Branch::kVmEntry) + 1);

// The bits of a recorded branch's third word.
constexpr u64 kBranchInTransaction = 4, kBranchAborted = 8;

u64 share_of(u64 amount, u64 part, u64 whole) {
    if (!part || part >= whole) return part ? amount : 0;
    return static_cast<u64>(static_cast<double>(std::min(amount, UINT64_MAX / 2)) * part / whole);
}

}  // namespace

Sampler::Sampler(const SampleSettings& settings, const CodeStore& code, Span<i32> cpu_of_lane, std::vector<Birth> births,
                 std::vector<Probe> probes)
    : settings_(settings), code_(code), tracks_stacks_(settings.tracks_depth || settings.most_callers),
      flags_of_interest_(settings.branch_filter | (tracks_stacks_ ? kIsCall | kIsReturn : 0) |
                         (settings.most_branches ? u32{kIsBranch} : 0)),
      lanes_(cpu_of_lane.size), births_(std::move(births)), probes_(std::move(probes)) {
    settings_.period = std::clamp<u64>(settings_.period, 1, UINT64_MAX / 4);
    std::sort(births_.begin(), births_.end());
    for (size_t number = 0; number < lanes_.size(); ++number) {
        Lane& lane = lanes_[number];
        lane.cpu = cpu_of_lane[number];
        lane.thread = &thread_of(-1, lane.cpu, 0);
        plan_sample(lane);
        turns_.push({0, number});
    }
}

void Sampler::feed(size_t number, Path path) {
    Lane& lane = lanes_.at(number);
    lane.path = std::move(path);
    lane.step = lane.note = 0;
    if (settings_.period_is_time) measure_stretch(lane);
}

Samples Sampler::take_samples() {
    ++batch_;
    return std::exchange(samples_, {});
}

i32 Sampler::run(size_t most_samples) {
    while (samples_.kind.size() < most_samples) {
        bool has_probe = next_probe_ < probes_.size();
        if (has_probe && (turns_.empty() || probes_[next_probe_].time_ns <= turns_.top().first)) {
            answer_probe();
            continue;
        }
        if (turns_.empty()) return kDone;
        size_t number = turns_.top().second;
        Lane& lane = lanes_[number];
        bool is_used_up = lane.step == lane.path.steps.size();
        if (is_used_up && !lane.is_closed) return static_cast<i32>(number);
        turns_.pop();
        if (is_used_up) {
            lane.path = {};
            continue;
        }
        u64 until_ns = turns_.empty() ? UINT64_MAX : turns_.top().first;
        if (has_probe) until_ns = std::min(until_ns, probes_[next_probe_].time_ns - 1);
        advance(lane, until_ns, most_samples);
        turns_.push({lane.time_ns, number});
    }
    return kFull;
}

inline void Sampler::run_instructions(Lane& lane, const Block& block, unsigned first, unsigned end, u64 target) {
    u64 before_block = lane.now.instructions - first, last = before_block + end;
    while (lane.next_sample <= last) {
        lane.now.instructions = lane.next_sample;
        auto at = static_cast<unsigned>(lane.now.instructions - before_block - 1);
        bool is_last = at + 1 == block.count;
        u32 flags = is_last ? kFlagsOfBranch[static_cast<u8>(block.branch)] | (lane.ends ? u32{kEndsTrace} : 0) : 0;
        sample_instruction(lane, block.address_of(at), is_last && target != kNotTaken ? target : 0, flags);
    }
    lane.now.instructions = last;
}

void Sampler::advance(Lane& lane, u64 until_ns, size_t most_samples) {
    Span<Step> steps = lane.path.steps.span();
    while (lane.step < steps.size && samples_.kind.size() < most_samples) {
        auto [block, target] = steps[lane.step++];
        if (!block) {
            apply(lane, lane.path.notes[lane.note++]);
            if (lane.time_ns > until_ns) return;
            continue;
        }
        run_instructions(lane, *block, lane.already_run, lane.part ? lane.part : block->count, target);
        u32 flags = kFlagsOfBranch[static_cast<u8>(block->branch)] | (lane.ends ? u32{kEndsTrace} : 0);
        if (flags & flags_of_interest_ && target != kNotTaken) branch(lane, block->last(), target, flags, block);
        lane.already_run = lane.part = 0, lane.ends = false;
    }
}

void Sampler::apply(Lane& lane, const Note& note) {
    switch (note.type) {
        case Note::kTimeAtBranch: {
            const Block& block = *lane.path.steps[lane.step].block;
            run_instructions(lane, block, 0, lane.already_run = block.count - 1, kNotTaken);
            return set_time(lane, note);
        }
        case Note::kTime: return set_time(lane, note);
        case Note::kContext:
            lane.pid = static_cast<i32>(note.a), lane.tid = static_cast<i32>(note.b), lane.epoch = static_cast<i32>(note.small);
            lane.thread->cpu_gaps = cpu_gaps_;
            lane.thread = &thread_of(lane.tid, lane.cpu, lane.epoch);
            // Any thread may have run in a CPU's gap, unless it was running elsewhere.
            if (lane.thread->cpu_gaps != cpu_gaps_) lane.thread->forget();
            return;
        case Note::kState: lane.state = note.small; return;
        case Note::kEnding: lane.ends = true; return;
        case Note::kPart: lane.part = note.small; return;
        case Note::kJump: return branch(lane, note.a, note.b, note.small, nullptr);
        case Note::kVisit:
            ++lane.now.instructions;
            return sample_instruction(lane, note.a, note.b, note.small);
        case Note::kGap:
            cpu_gaps_ += lane.cpu >= 0;
            return lane.thread->forget();
        case Note::kEvent:
            if (note.kind == Kind::kError) lane.thread->stack.doubt();
            if (note.kind == Kind::kCbr && std::exchange(lane.ratio, note.b) == note.b) return;
            if (!wants(note.kind)) return;
            if (note.kind == Kind::kTransaction) return add(lane, note.kind, note.a, 0, note.small);
            return add(lane, note.kind, note.a, note.b, 0, 1, {note.small, 0});
    }
}

void Sampler::set_time(Lane& lane, const Note& note) {
    lane.time_ns = std::max(lane.time_ns, note.a);
    lane.now.cycles += note.b;
    if (note.small) {
        lane.exact_cycles = lane.now.cycles;
        lane.exact_cycles_at = lane.now.instructions + (note.type == Note::kTimeAtBranch);
    }
    if (settings_.period_is_time) measure_stretch(lane);
}

// Between two known times, instructions are taken to run at an even pace.
void Sampler::measure_stretch(Lane& lane) {
    const Path& path = lane.path;
    size_t end_note = lane.note;
    while (end_note < path.notes.size() && path.notes[end_note].type > Note::kTimeAtBranch) ++end_note;
    if (!lane.due_ns && lane.time_ns) lane.due_ns = (lane.time_ns / settings_.period + 1) * settings_.period;
    lane.stretch_end_ns = std::max(lane.time_ns, end_note < path.notes.size() ? path.notes[end_note].a : 0);
    lane.stretch_start = lane.now.instructions;
    lane.stretch_instructions = 0;
    if (lane.due_ns <= lane.stretch_end_ns) {
        size_t step = lane.step, note = lane.note;
        for (; step < path.steps.size() && note <= end_note; ++step) {
            if (const Block* block = path.steps[step].block) lane.stretch_instructions += block->count;
            else ++note;
        }
        if (note > end_note && path.notes[end_note].type == Note::kTimeAtBranch)
            lane.stretch_instructions += path.steps[step].block->count - 1;
        lane.stretch_instructions -= std::min<u64>(lane.stretch_instructions, lane.already_run);
    }
    plan_sample(lane);
}

void Sampler::plan_sample(Lane& lane) {
    if (!wants(Kind::kInstruction) && !wants(Kind::kCycles)) return;
    if (!settings_.period_is_time) {
        lane.next_sample = lane.now.instructions + settings_.period;
    } else if (!lane.due_ns || lane.due_ns > lane.stretch_end_ns) {
        lane.next_sample = UINT64_MAX;
    } else {
        u64 until_due_ns = lane.due_ns - std::min(lane.due_ns, lane.time_ns);
        u64 before = share_of(lane.stretch_instructions, until_due_ns, lane.stretch_end_ns - lane.time_ns);
        lane.next_sample = 1 + std::max(lane.now.instructions, lane.stretch_start + before);
    }
}

void Sampler::sample_instruction(Lane& lane, u64 ip, u64 target, u32 flags) {
    Counts figure = figure_since(lane, lane.at_instruction_figure);
    if (wants(Kind::kInstruction))
        add(lane, Kind::kInstruction, ip, target, flags, lane.now.instructions - lane.at_sample.instructions, figure);
    if (wants(Kind::kCycles) && lane.now.cycles > lane.at_sample.cycles)
        add(lane, Kind::kCycles, ip, target, flags, lane.now.cycles - lane.at_sample.cycles, figure);
    lane.at_sample = lane.now;
    if (settings_.period_is_time) {
        u64 before = lane.now.instructions - lane.stretch_start - 1;
        u64 estimate_ns = lane.time_ns + share_of(lane.stretch_end_ns - lane.time_ns, before, lane.stretch_instructions + 1);
        lane.due_ns = (std::max(lane.due_ns, estimate_ns) / settings_.period + 1) * settings_.period;
    }
    plan_sample(lane);
}

// The instructions and cycles since `last`, if the cycles are known at this very instruction.
Sampler::Counts Sampler::figure_since(const Lane& lane, Counts& last) const {
    bool is_approximate = settings_.approximates_cycles;
    u64 cycles = is_approximate ? lane.now.cycles : lane.exact_cycles;
    if (cycles == last.cycles || !(is_approximate || lane.exact_cycles_at == lane.now.instructions)) return {};
    Counts since{lane.now.instructions - last.instructions, cycles - last.cycles};
    last = {lane.now.instructions, cycles};
    return since;
}

// `block` is null if no instruction made the branch.
inline void Sampler::branch(Lane& lane, u64 from, u64 to, u32 flags, const Block* block) {
    Thread& thread = *lane.thread;
    if (tracks_stacks_ && flags & (kIsCall | kIsReturn | kBeginsTrace) && to) {
        if (flags & kBeginsTrace) thread.stack.resume_at(to);
        else if (flags & kIsReturn) thread.stack.return_to(to, *block, code_);
        else if (!block) thread.stack.call({from, true, false});
        else if (to != block->end()) thread.stack.call({block->end(), false, (flags & kEndsTrace) != 0});
    }
    if (size_t most = settings_.most_branches) {
        u64 about = (lane.state & kInTransaction ? kBranchInTransaction : 0) | (flags & kAborts ? kBranchAborted : 0);
        thread.branches.resize(most);
        thread.branches[thread.branch_count++ % most] = {from, to, about};
    }
    if (flags & settings_.branch_filter) add(lane, Kind::kBranch, from, to, flags, 1, figure_since(lane, lane.at_branch_figure));
}

Sampler::Thread& Sampler::thread_of(i32 tid, i32 cpu, i32 epoch) {
    // Each CPU has an idle task of its own, and unknown threads are not one either.
    Thread& thread = threads_[tid > 0 ? tid : (i64{cpu} + 2) * (i64{1} << 32) + tid];
    size_t births = std::upper_bound(births_.begin(), births_.end(), Birth{tid, epoch}) - births_.begin();
    if (births > thread.births) thread.births = births, thread.stack.clear();
    return thread;
}

void Sampler::answer_probe() {
    const Probe& probe = probes_[next_probe_];
    Lane lane;
    lane.time_ns = probe.time_ns, lane.cpu = probe.cpu, lane.pid = probe.pid, lane.tid = probe.tid, lane.epoch = probe.epoch;
    lane.thread = &thread_of(probe.tid, probe.cpu, probe.epoch);
    add(lane, Kind::kProbe, 0, next_probe_++, 0);
}

void Sampler::add(const Lane& lane, Kind kind, u64 ip, u64 addr, u32 flags, u64 period, Counts figure) {
    Samples& out = samples_;
    bool has_history = (kind >= Kind::kInstruction && kind <= Kind::kTransaction) || kind == Kind::kPebs || kind == Kind::kProbe;
    if (settings_.most_callers) out.callers.push_back(has_history ? list_callers(*lane.thread) : -1);
    if (settings_.most_branches) list_branches(*lane.thread, has_history);
    out.time_ns.push_back(lane.time_ns), out.period.push_back(period), out.ip.push_back(ip), out.addr.push_back(addr);
    out.instructions.push_back(figure.instructions), out.cycles.push_back(figure.cycles);
    out.cpu.push_back(lane.cpu), out.pid.push_back(lane.pid), out.tid.push_back(lane.tid), out.epoch.push_back(lane.epoch);
    out.depth.push_back(static_cast<i32>(lane.thread->stack.frames().size()));
    out.flags.push_back(flags | lane.state), out.kind.push_back(static_cast<u8>(kind));
}

i32 Sampler::list_callers(Thread& thread) {
    if (thread.listed_version == thread.stack.version() && thread.listed_batch == batch_) return thread.listed;
    const std::vector<CallStack::Frame>& frames = thread.stack.frames();
    // The sample's own address is one of the frames that were asked for.
    for (size_t depth = frames.size(), left = settings_.most_callers - 1; depth && left; --depth, --left) {
        samples_.caller_addresses.push_back(frames[depth - 1].return_address);
        samples_.caller_is_interrupted.push_back(frames[depth - 1].is_interrupted);
    }
    thread.listed_version = thread.stack.version(), thread.listed_batch = batch_;
    thread.listed = static_cast<i32>(samples_.caller_ends.size());
    samples_.caller_ends.push_back(samples_.caller_addresses.size());
    samples_.caller_rows.push_back(samples_.kind.size());
    return thread.listed;
}

void Sampler::list_branches(const Thread& thread, bool is_wanted) {
    size_t most = settings_.most_branches, count = is_wanted ? std::min<u64>(most, thread.branch_count) : 0;
    u64* words = samples_.branches.extend(3 * most);
    std::fill_n(words, 3 * most, 0);
    for (size_t back = 1; back <= count; ++back, words += 3) {
        const LastBranch& one = thread.branches[(thread.branch_count - back) % most];
        words[0] = one.from, words[1] = one.to, words[2] = one.flags;
    }
    samples_.branch_count.push_back(static_cast<u32>(count));
}

}  // namespace offperf::pt
