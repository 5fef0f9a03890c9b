// The walker's reading of packets. Each one that steers becomes a goal, which walker_code.cpp pursues.
#include "intel_pt/walker.hpp"

namespace offperf::pt {

Walker::Walker(const WalkSettings& settings, CodeStore& code, const Schedule& schedule, const AddressSpaces& spaces,
               const Segment& segment)
    : settings_(settings), code_(code), segment_(segment), reader_(segment.bytes), clock_(settings.clock, segment.nearby_tsc),
      context_(schedule, spaces), switch_address_(schedule.switch_address),
      slack_ns_(settings.has_times ? settings.clock.slack_ns() : UINT64_MAX / 4), is_silent_(segment.start == Segment::kContinues) {
    reader_.seek_psb(0);
}

Walker::Status Walker::walk(size_t most_steps) {
    path_.steps.reserve(std::min<size_t>(most_steps, 3 * segment_.bytes.size));
    path_.notes.reserve(std::min<size_t>(most_steps, segment_.bytes.size / 2));
    // Steps that have been handed over cannot be taken back, so a path rather ends where the trace has confirmed it.
    while (path_.steps.size() < (confirmed_steps_ == path_.steps.size() ? most_steps : 2 * most_steps)) {
        if (goal_ != Goal::kNone) {
            if (!pursue()) return kNeedsCode;
        } else if (is_last_goal_) {
            return kDone;
        } else {
            read_next();
        }
    }
    return kFull;
}

Path Walker::take_path() {
    confirmed_steps_ = confirmed_notes_ = 0;
    return std::exchange(path_, {});
}

Packet Walker::next_steering() {
    if (unread_) return *std::exchange(unread_, std::nullopt);
    for (follows_cyc_ = false;;) {
        Packet packet = reader_.next();
        if (packet.steers()) return packet;
        if (packet.type == PacketType::kCyc) clock_.read(packet, flow_ != Flow::kOff), time_has_moved_ = follows_cyc_ = true;
        else read_aside(packet);
    }
}

Packet Walker::peek_steering() const {
    if (unread_) return *unread_;
    for (PacketReader ahead = reader_;;)
        if (Packet packet = ahead.next(); packet.steers()) return packet;
}

void Walker::read_aside(const Packet& packet) {
    switch (packet.type) {
        case PacketType::kCbr:
            follows_cyc_ = false;
            if (is_in_psb_) psb_ratio_ = packet.value & 0xff;
            else note_event(Kind::kCbr, packet.value & 0xff, 0, false);
            [[fallthrough]];
        case PacketType::kTsc: case PacketType::kTma: case PacketType::kMtc:
            clock_.read(packet, flow_ != Flow::kOff);
            time_has_moved_ = true;
            return;
        case PacketType::kModeExec:
            next_mode_.width = packet.value & 1 ? k64Bit : packet.value & 2 ? k32Bit : k16Bit;
            next_mode_.interrupts_off = settings_.has_events && !(packet.value & 4);
            // It comes before the TIP of a far branch, or else before a FUP for a change of the interrupt flag.
            fup_stands_alone_ |= settings_.has_events && !is_in_psb_ && peek_steering().type == PacketType::kFup;
            return;
        case PacketType::kModeTsx:
            next_mode_.in_transaction = packet.value & 1;
            if (is_in_psb_ || flow_ == Flow::kOff) return;
            changes_transaction_ = true;
            aborts_ = packet.value & 2;
            fup_stands_alone_ = !aborts_;
            return;
        case PacketType::kPip: next_mode_.in_guest = packet.value & 1; return;
        case PacketType::kMwait: return note_event(Kind::kMwait, packet.value, 0, true);
        case PacketType::kPowerEntry: return note_event(Kind::kPowerEntry, packet.value, 0, true);
        case PacketType::kExecutionStop: note_event(Kind::kExecutionStop, 0, packet.has_ip, packet.has_ip); break;
        case PacketType::kPowerExit: return note_event(Kind::kPowerExit, packet.value, 0, false);
        case PacketType::kBlockItem:
            if (packet.count == kPebsIp) pebs_.a = packet.value;
            if (packet.count == kPebsDataAddress) pebs_.b = packet.value;
            // Eight general counters are numbered from bit 0 and the fixed ones from bit 32; they are packed side by side.
            if (packet.count == kPebsCounters) pebs_.small |= (packet.value & 0xff) | (packet.value >> 32 & 0xff) << 8;
            if (packet.count == kPebsLatency) pebs_.small |= static_cast<u32>(std::min<u64>(packet.value, 0xffff)) << 16;
            return;
        case PacketType::kBlockEnd:
            note_time(Note::kTime, false);
            path_.add(std::exchange(pebs_, {Note::kEvent, Kind::kPebs}));
            confirm();
            break;
        case PacketType::kEventData: event_data_ = packet; return;
        case PacketType::kEvent: {
            Packet data = std::exchange(event_data_, std::nullopt).value_or(Packet{PacketType::kEnd});
            u32 about_data = data.type == PacketType::kEventData ? (data.count + 1) << 16 : 0;
            bool has_fup = packet.has_ip || peek_steering().type == PacketType::kFup;
            note_event(Kind::kEvent, data.value, static_cast<u32>(packet.value) | about_data, has_fup);
            break;
        }
        case PacketType::kTrigger: break;
        default: return;
    }
    fup_stands_alone_ |= packet.has_ip;
}

// An event that needs no FUP takes those that waited for one with it.
void Walker::note_event(Kind kind, u64 value, u32 small, bool awaits_fup) {
    awaiting_fup_.push_back({Note::kEvent, kind, small, 0, value});
    if (awaits_fup) return;
    note_time(Note::kTime, false);
    for (Note& note : awaiting_fup_) note.a = flow_ == Flow::kOn ? ip_ : 0, path_.add(note);
    awaiting_fup_.clear();
    confirm();
}

void Walker::read_next() {
    packet_ = next_steering();
    blocks_unaccounted_ = 0;
    if (!settings_.has_times && context_.advance(context_time())) note_context();
    switch (packet_.type) {
        case PacketType::kEnd:
            if (segment_.ends_in_loss) lose(kLostData);
            is_last_goal_ = true;
            return;
        case PacketType::kPsb: return read_psb();
        case PacketType::kPsbEnd: return;
        case PacketType::kBad:
            lose(kBadPacket);
            return reader_.seek_psb(std::min(reader_.position() - 1, segment_.end));
        case PacketType::kOverflow:
            lose(kOverflow);
            flow_ = Flow::kOff, after_overflow_ = true, resume_ip_ = 0;
            return;
        case PacketType::kPtwrite:
            if (packet_.has_ip || flow_ != Flow::kOn || settings_.quick) {
                fup_stands_alone_ |= packet_.has_ip;
                return note_event(Kind::kPtwrite, packet_.value, packet_.has_ip, packet_.has_ip);
            }
            goal_ = Goal::kPtwrite;
            return;
        default: break;
    }
    if (settings_.quick) return read_quickly();
    switch (packet_.type) {
        case PacketType::kTnt:
            if (flow_ == Flow::kOn) goal_ = Goal::kBits;
            else if (flow_ == Flow::kOff) lose(kBadPacket);
            return;
        case PacketType::kTip:
            if (flow_ == Flow::kOn) {
                goal_ = Goal::kTip;
            } else if (packet_.has_ip && !defers_tips_) {  // The bits that follow a deferred TIP's branch come before it.
                flow_ = Flow::kLost, goal_ = Goal::kResume, ip_ = packet_.value;
                note_time(Note::kTime);
                apply_mode();
            }
            return;
        case PacketType::kTipEnable:
            if (packet_.has_ip) catch_up_with_gap(packet_.value), begin(packet_.value);
            return;
        case PacketType::kTipDisable:
            if (flow_ == Flow::kOn) goal_ = Goal::kDisable;
            else flow_ = Flow::kOff, resume_ip_ = 0;
            return;
        default: return read_fup();
    }
}

void Walker::read_fup() {
    if (!packet_.has_ip) return;
    if (std::exchange(after_overflow_, false) && settings_.has_branches) return begin(packet_.value);
    if (flow_ == Flow::kOn) goal_ = Goal::kFup;
    else arrive_at_fup();
}

void Walker::arrive_at_fup() {
    u64 ip = packet_.value;
    goal_ = Goal::kNone;
    note_time(Note::kTime);
    for (Note& note : awaiting_fup_) note.a = ip, path_.add(note);
    awaiting_fup_.clear();
    if (settings_.quick == 1 && fup_stands_alone_) path_.add({Note::kVisit, {}, 0, ip});
    if (std::exchange(fup_stands_alone_, false)) apply_mode();
    else interrupt(ip);
    if (std::exchange(changes_transaction_, false)) path_.add({Note::kEvent, Kind::kTransaction, aborts_ ? u32{kAborts} : 0, ip});
    aborts_ = false;
    confirm();
}

// A FUP that belongs to no other packet says where the code was when something else took over.
void Walker::interrupt(u64 from) {
    Packet to = next_steering();
    if (to.type != PacketType::kTip && to.type != PacketType::kTipDisable) {
        unread_ = to;
        return;
    }
    bool ends = to.type == PacketType::kTipDisable || !to.has_ip;
    u32 flags = aborts_ ? kAborts : ends ? kIsAsync : kIsAsync | kIsCall | kIsInterrupt;
    note_time(Note::kTime);
    if (aborts_) apply_mode();
    flags |= kIsBranch | (ends ? u32{kEndsTrace} : 0);
    if (settings_.quick) path_.add({Note::kVisit, {}, flags, from, to.value});
    if (flow_ == Flow::kOn) path_.add({Note::kJump, {}, flags, from, to.value});
    if (ends) {
        flow_ = Flow::kOff, resume_ip_ = from;
        return;
    }
    ip_ = to.value;
    if (settings_.quick) path_.add({Note::kVisit, {}, 0, ip_});
    else if (flow_ != Flow::kOn) flow_ = Flow::kLost, goal_ = Goal::kResume;
    apply_mode();
}

void Walker::read_psb() {
    psb_offset_ = reader_.position() - PacketReader::kPsbSize;
    is_last_goal_ = psb_offset_ >= segment_.end;
    psb_ratio_ = 0, is_in_psb_ = true;
    Packet fup{PacketType::kFup}, last = next_steering();
    for (; last.type == PacketType::kFup; last = next_steering()) fup = last;
    is_in_psb_ = false;
    if (last.type != PacketType::kPsbEnd) unread_ = last;
    packet_ = fup;
    // Some processors give an address although tracing is off, just before it is turned on.
    packet_.has_ip &= settings_.has_branches && (settings_.quick || peek_steering().type != PacketType::kTipEnable);
    if (flow_ == Flow::kOn && packet_.has_ip && !settings_.quick) goal_ = Goal::kPsb;
    else arrive_at_psb();
}

void Walker::arrive_at_psb() {
    goal_ = Goal::kNone;
    return_count_ = 0, knows_all_returns_ = true, after_overflow_ = false;
    bool is_silent = std::exchange(is_silent_, false);
    if (is_silent) clock_.take_cycles(), mode_ = next_mode_, mode_.in_transaction = false;
    time_has_moved_ = true;
    note_time(Note::kTime, false);
    if (context_.advance(context_time())) note_context();
    Segment::Start start = std::exchange(segment_.start, Segment::kContinues);
    if (start == Segment::kAfterGap) path_.add({Note::kGap});
    if (start != Segment::kContinues) mode_.interrupts_off = next_mode_.interrupts_off;
    apply_mode();
    path_.add({Note::kState, {}, state_flags()});
    if (!is_silent) {
        path_.add({Note::kEvent, Kind::kPsb, 0, packet_.value, segment_.recorded_position(psb_offset_)});
        if (psb_ratio_) path_.add({Note::kEvent, Kind::kCbr, 0, packet_.value, psb_ratio_});
    }
    if (!packet_.has_ip) {
        flow_ = Flow::kOff;
    } else if (settings_.quick) {
        flow_ = Flow::kOn, ip_ = packet_.value;
        if (!is_silent) path_.add({Note::kVisit, {}, 0, ip_});
    } else if (is_silent || flow_ == Flow::kOn) {
        flow_ = Flow::kOn, ip_ = packet_.value;
    } else {
        begin(packet_.value);
    }
    confirm();
}

void Walker::read_quickly() {
    if (settings_.quick > 1 || packet_.type == PacketType::kTnt) return;
    note_time(Note::kTime);
    if (packet_.type == PacketType::kTipDisable) {
        path_.add({Note::kJump, {}, kIsBranch | kEndsTrace, 0, packet_.value});
        flow_ = Flow::kOff;
        return;
    }
    if (!packet_.has_ip) return;
    ip_ = packet_.value;
    bool begins = packet_.type == PacketType::kTipEnable || std::exchange(after_overflow_, false);
    if (packet_.type == PacketType::kTipEnable) catch_up_with_gap(ip_);
    if (begins) begin(ip_);
    if (packet_.type == PacketType::kFup && !begins) return arrive_at_fup();
    path_.add({Note::kVisit, {}, 0, ip_});
    apply_mode();
}

void Walker::begin(u64 ip) {
    note_time(Note::kTime);
    ip_ = ip, flow_ = Flow::kOn, after_overflow_ = false;
    missing_mapping_.reset();
    apply_mode();
    path_.add({Note::kJump, {}, kIsBranch | kBeginsTrace, 0, ip});
    confirm();
}

// Threads are switched and code is mapped while the user's code is not traced. The time that the packets give when tracing
// resumes may be too early to show that, so the records just after it are held against what else the trace says.
void Walker::catch_up_with_gap(u64 ip) {
    note_time(Note::kTime);
    if (!settings_.has_times || !time_ns_ || segment_.fixed_time || code_.is_in_kernel(ip)) return;
    if (context_.lasts_until() <= time_ns_ + slack_ns_ && !settings_.has_kernel) {
        PacketReader ahead = reader_;
        Clock later = clock_;
        Packet packet{PacketType::kIgnored};
        auto ends_search = [](PacketType type) {
            return type == PacketType::kTipDisable || type == PacketType::kOverflow || type == PacketType::kBad ||
                   type == PacketType::kEnd;
        };
        while (later.ns() == clock_.ns() && !ends_search(packet.type)) later.read(packet = ahead.next(), false);
        const Switch* next = context_.next_switch();
        if (later.ns() > clock_.ns()) {
            // With no other gap before the next known time, all up to then happened in this one.
            context_.advance(later.ns());
        } else if (resume_ip_ && ip != resume_ip_) {
            // This is another thread, or another program.
            if (next && next->out_ns <= time_ns_ + slack_ns_) context_.take_next_switch();
            else if (settings_.clock.has_mtc && !settings_.clock.has_cyc) context_.advance(time_ns_ + slack_ns_);
        }
    }
    // The idle task has no code of its own.
    while (context_.tid() == 0 && context_.next_switch() && context_.next_switch()->out_ns <= time_ns_ + slack_ns_)
        context_.take_next_switch();
    if (context_.running_since() > time_ns_) path_.add({Note::kTime, {}, 0, time_ns_ = context_.running_since()});
    note_context();
}

u64 Walker::context_time() const {
    if (segment_.fixed_time) return segment_.fixed_time;
    return settings_.has_times ? time_ns_ : segment_.offset + reader_.position() - 1;
}

// The time that has been read holds from here on. The context follows it once the next step is taken.
void Walker::note_time(Note::Type type, bool may_be_exact) {
    if (!std::exchange(time_has_moved_, false)) return;
    time_ns_ = std::max(time_ns_, settings_.has_times ? clock_.ns() : segment_.fixed_time);
    path_.add({type, {}, !settings_.clock.has_cyc || (may_be_exact && follows_cyc_), time_ns_, clock_.take_cycles()});
    if (type == Note::kTime && context_.advance(context_time())) note_context();
}

void Walker::note_context() {
    place_ = {};
    auto word = [](i32 number) { return static_cast<u32>(number); };
    path_.add({Note::kContext, {}, word(context_.epoch()), word(context_.pid()), word(context_.tid())});
}

u32 Walker::state_flags() const {
    return (mode_.in_transaction ? u32{kInTransaction} : 0) | (mode_.interrupts_off ? u32{kInterruptsOff} : 0);
}

void Walker::apply_mode() {
    if (next_mode_.in_guest != mode_.in_guest) place_ = {};
    if (next_mode_.interrupts_off != mode_.interrupts_off)
        path_.add({Note::kEvent, Kind::kInterruptFlag, packet_.type == PacketType::kTip, ip_, !next_mode_.interrupts_off});
    u32 before = state_flags();
    mode_ = next_mode_;
    if (state_flags() != before) path_.add({Note::kState, {}, state_flags()});
}

void Walker::lose(Trouble trouble) {
    note_time(Note::kTime, false);
    path_.add({Note::kEvent, Kind::kError, 0, flow_ == Flow::kOff ? 0 : ip_, trouble});
    flow_ = Flow::kLost;
    return_count_ = 0, knows_all_returns_ = false;
    if (trouble == kOverflow || trouble == kBadPacket) {
        fup_stands_alone_ = changes_transaction_ = aborts_ = false;
        awaiting_fup_.clear();
    }
    // The packet that could not be accounted for still says what it says.
    Goal goal = std::exchange(goal_, Goal::kNone);
    if (goal == Goal::kPsb) arrive_at_psb();
    else if (goal != Goal::kNone && goal != Goal::kBits && goal != Goal::kResume) unread_ = packet_;
    confirm();
}

}  // namespace offperf::pt
