// The walker's way through the code, up to the instruction that a packet is about.
//
// Each of these returns false when it needs code, and is then called again with nothing lost.
#include "intel_pt/walker.hpp"

namespace offperf::pt {

bool Walker::pursue() {
    switch (goal_) {
        case Goal::kBits: return follow_bits();
        case Goal::kFup: case Goal::kPsb: return follow_to_address();
        case Goal::kResume: {
            const Block* block = block_here();
            if (!block) return false;
            goal_ = Goal::kNone;
            if (block->count || missing_mapping_ != block->mapping) begin(ip_);
            return true;
        }
        default: return follow_to_branch();
    }
}

inline const Block* Walker::block_here() {
    if (ip_ - place_.start >= place_.size) find_place();
    // Without times, all that can be said is that the code was as the last poke left it.
    u64 time_ns = time_ns_ ? time_ns_ : UINT64_MAX - 1;
    BlockHint* hint = ip_ == hinted_ip_ ? hint_ : nullptr;
    return code_.block_at(place_.mapping, ip_, mode_.width, time_ns, place_.start + place_.size, hint);
}

void Walker::find_place() {
    if (mode_.in_guest) {
        place_ = {0, UINT64_MAX, kGuest};
    } else if (code_.is_in_kernel(ip_)) {
        place_ = context_.kernel_place(ip_);
    } else {
        if (context_.user_place(ip_).mapping < 0 && context_.await_mapping(ip_, context_time() + slack_ns_)) note_context();
        place_ = context_.user_place(ip_);
    }
}

inline void Walker::take(const Block& block, u64 target) {
    path_.steps.push_back({&block, target});
    ip_ = target == kNotTaken ? block.end() : target;
    hinted_ip_ = target == kNotTaken ? block.end() : block.target;
    hint_ = target == kNotTaken ? &block.at_end : &block.at_target;
    // A call to the next instruction only fetches its address, and the processor does not count it either.
    if (block.branch == Branch::kIndirectCall || (block.branch == Branch::kCall && target != block.end())) {
        callers_[return_top_++ % kReturns] = &block;
        return_count_ += return_count_ < kReturns;
    } else if (block.branch == Branch::kReturn && return_count_) {
        const Block& caller = *callers_[--return_top_ % kReturns];
        --return_count_, hinted_ip_ = caller.end(), hint_ = &caller.at_end;
    }
    if (ip_ == switch_address_ && ip_) {
        const Switch* next = context_.next_switch();
        if (next && next->out_ns <= time_ns_ + slack_ns_) context_.take_next_switch(), note_context();
    }
    if (time_ns_ >= context_.lasts_until() && context_.advance(context_time())) note_context();
}

// Goes through a block if that needs no packet. Otherwise the goal is given up if the block has no code.
inline bool Walker::pass(const Block& block) {
    if (block.branch >= Branch::kConditional) return false;
    if (!block.count) {
        missing_mapping_ = block.mapping;
        if (block.is_undecodable) mismatch();
        else lose(block.mapping == kGuest ? kInGuest : kNoCode);
    } else if (blocks_unaccounted_ && ip_ == landmark_) {
        mismatch(kEndlessLoop);
    } else {
        if (!(blocks_unaccounted_ & (blocks_unaccounted_ + 1))) landmark_ = ip_;
        ++blocks_unaccounted_;
        take(block, block.branch >= Branch::kJump ? block.target : kNotTaken);
    }
    return true;
}

bool Walker::follow_bits() {
    while (goal_ == Goal::kBits) {
        const Block* block = block_here();
        if (!block) return false;
        if (pass(*block)) continue;
        blocks_unaccounted_ = 0;
        bool is_taken = packet_.value >> (packet_.count - 1) & 1;
        u64 target = is_taken ? block->target : kNotTaken;
        if (block->branch == Branch::kReturn && settings_.compresses_returns) {
            if (is_taken && !return_count_ && !knows_all_returns_) return lose(kUnknownReturn), true;
            if (!is_taken || !return_count_) return mismatch(), true;
            target = callers_[(return_top_ - 1) % kReturns]->end();
        } else if (block->branch != Branch::kConditional) {
            // The processor may fill a TNT before it writes the TIPs of the branches in between.
            Packet tip = next_steering();
            if (tip.type != PacketType::kTip) {
                unread_ = tip;
                bool is_cut = tip.type == PacketType::kOverflow || tip.type == PacketType::kEnd || tip.type == PacketType::kBad;
                if (is_cut) goal_ = Goal::kNone;
                else mismatch();
                return true;
            }
            // Code that does not fit looks the same, so that is only believed once the walk has gone on well.
            take_tip(*block, tip);
            may_defer_tips_ = true;
            continue;
        }
        if (time_has_moved_) note_time(Note::kTimeAtBranch, is_taken);
        take(*block, target);
        if (!--packet_.count) goal_ = Goal::kNone;
    }
    return true;
}

void Walker::take_tip(const Block& block, const Packet& tip) {
    bool ends = tip.type == PacketType::kTipDisable || !tip.has_ip;
    if (ends) path_.add({Note::kEnding});
    note_time(Note::kTimeAtBranch);
    take(block, tip.value);
    if (ends) flow_ = Flow::kOff, goal_ = Goal::kNone, resume_ip_ = block.end();
    else apply_mode();
}

// For a TIP, a TIP.PGD or a PTW.
bool Walker::follow_to_branch() {
    for (Goal goal = goal_; goal_ == goal;) {
        const Block* block = block_here();
        if (!block) return false;
        // With an address filter, any way out of the range ends the trace, and the packet says where it led.
        bool leaves_range = goal == Goal::kDisable && packet_.has_ip;
        u64 to = packet_.value;
        bool is_direct = block->branch >= Branch::kJump && block->branch <= Branch::kConditional;
        if (goal == Goal::kPtwrite && block->branch == Branch::kPtwrite) {
            note_time(Note::kTimeAtBranch);
            take(*block, kNotTaken);
            path_.add({Note::kEvent, Kind::kPtwrite, 0, block->last(), to});
        } else if (leaves_range && is_direct && to == block->target) {
            take_tip(*block, packet_);
        } else if (leaves_range && block->branch <= Branch::kConditional && to > ip_ && to <= block->end()) {
            take_part(*block, to);
            if (goal_ != goal) break;
            path_.add({Note::kJump, {}, kIsBranch | kEndsTrace, to, to});
            flow_ = Flow::kOff, resume_ip_ = 0;
        } else if (pass(*block)) {
            continue;
        } else if (goal == Goal::kPtwrite || (block->branch == Branch::kConditional && (goal == Goal::kTip || leaves_range))) {
            return mismatch(), true;
        } else {
            take_tip(*block, packet_);
        }
        goal_ = Goal::kNone;
        defers_tips_ |= may_defer_tips_;
        confirm();
    }
    return true;
}

// Up to the instruction at `end`, which is in the block or just after it, and does not run.
void Walker::take_part(const Block& block, u64 end) {
    if (end != block.end()) {
        const u8* offset = std::find(block.offsets, block.offsets + block.count, end - block.address);
        if (offset == block.offsets + block.count) return mismatch();
        path_.add({Note::kPart, {}, static_cast<u32>(offset - block.offsets)});
    }
    path_.steps.push_back({&block, kNotTaken});
    ip_ = end;
}

// For a FUP, whether in a PSB or not.
bool Walker::follow_to_address() {
    for (Goal goal = goal_; goal_ == goal;) {
        if (ip_ == packet_.value) return goal == Goal::kPsb ? arrive_at_psb() : arrive_at_fup(), true;
        const Block* block = block_here();
        if (!block) return false;
        if (packet_.value - ip_ < block->size) take_part(*block, packet_.value);
        else if (!pass(*block)) mismatch();
    }
    return true;
}

void Walker::confirm() { confirmed_steps_ = path_.steps.size(), confirmed_notes_ = path_.notes.size(); }

// The code is not what ran, and there is no telling where the walk went astray.
void Walker::mismatch(Trouble trouble) {
    u64 cycles = 0;
    for (size_t note = confirmed_notes_; note < path_.notes.size(); ++note)
        if (path_.notes[note].type <= Note::kTimeAtBranch) cycles += path_.notes[note].b;
    path_.steps.truncate(confirmed_steps_);
    path_.notes.truncate(confirmed_notes_);
    path_.add({Note::kTime, {}, 0, time_ns_, cycles});
    path_.add({Note::kState, {}, state_flags()});
    note_context();
    may_defer_tips_ = false;
    lose(trouble);
}

}  // namespace offperf::pt
