// Follows one segment of a trace through the code.
//
// A PSB restates all that packets depend on, so segments that start at one can be walked side by side. The walker of a
// segment also reads the PSB that closes it and walks up to where that was written; the next one starts there, silently.
#pragma once

#include <optional>

#include "intel_pt/clock.hpp"
#include "intel_pt/context.hpp"
#include "intel_pt/path.hpp"

namespace offperf::pt {

struct WalkSettings {
    ClockSettings clock;
    bool has_times = false, has_branches = true, compresses_returns = true, has_kernel = true, has_events = false;
    unsigned quick = 0;  // 1 reads no code and visits the addresses in packets; 2 visits only those in PSBs
};

struct Segment {
    enum Start : u8 { kContinues, kFirst, kAfterGap };

    Bytes bytes;
    u64 end;     // where the closing PSB is
    u64 offset;  // of the bytes in their buffer
    u64 nearby_tsc;
    Start start;
    bool ends_in_loss;
    u64 fixed_time = 0;  // for a trace that came in a sample, that sample's
    // Pairs of where a piece starts in the bytes, and where it does among all of the buffer's that are in the recording.
    Span<i64> pieces = {};

    u64 recorded_position(u64 at) const {
        u64 position = at;
        for (size_t word = 0; word + 1 < pieces.size && pieces[word] <= static_cast<i64>(at); word += 2)
            position = at - pieces[word] + pieces[word + 1];
        return position;
    }
};

class Walker {
public:
    enum Status : u8 { kDone, kFull, kNeedsCode };

    // All of these must outlive it.
    Walker(const WalkSettings& settings, CodeStore& code, const Schedule& schedule, const AddressSpaces& spaces,
           const Segment& segment);

    // Can be called again to go on: after the path has been taken, or the code at `wanted` supplied.
    Status walk(size_t most_steps);
    Path take_path();
    std::pair<i32, u64> wanted() const { return {place_.mapping, ip_}; }

private:
    enum class Flow : u8 { kOff, kOn, kLost };
    // What the walk through the code is to account for next.
    enum class Goal : u8 { kNone, kBits, kTip, kDisable, kFup, kPsb, kPtwrite, kResume };
    // What takes effect with the next address.
    struct Mode {
        Width width = k64Bit;
        bool in_guest = false, in_transaction = false, interrupts_off = false;
    };

    // Reading packets: walker.cpp
    Packet next_steering();
    Packet peek_steering() const;
    void read_aside(const Packet& packet);
    void read_next();
    void read_psb();
    void read_fup();
    void read_quickly();
    void arrive_at_fup();
    void arrive_at_psb();
    void interrupt(u64 from);
    void begin(u64 ip);
    void catch_up_with_gap(u64 ip);
    void note_time(Note::Type type, bool may_be_exact = true);
    void note_context();
    void note_event(Kind kind, u64 value, u32 small, bool awaits_fup);
    void apply_mode();
    void lose(Trouble trouble);
    u64 context_time() const;
    u32 state_flags() const;

    // Walking the code: walker_code.cpp
    bool pursue();
    bool follow_bits();
    bool follow_to_branch();
    bool follow_to_address();
    const Block* block_here();
    void find_place();
    bool pass(const Block& block);
    void take(const Block& block, u64 target);
    void take_part(const Block& block, u64 end);
    void take_tip(const Block& block, const Packet& tip);
    void mismatch(Trouble trouble = kMismatch);
    void confirm();

    const WalkSettings& settings_;
    CodeStore& code_;
    Segment segment_;
    PacketReader reader_;
    Clock clock_;
    Context context_;
    u64 switch_address_, slack_ns_;
    Path path_;

    Packet packet_{PacketType::kEnd};  // the goal's
    std::optional<Packet> unread_;
    Flow flow_ = Flow::kOff;
    Goal goal_ = Goal::kNone;
    u64 ip_ = 0;
    Context::Place place_;
    BlockHint* hint_ = nullptr;  // for the block at `hinted_ip_`
    u64 hinted_ip_ = 0;
    Mode mode_, next_mode_;
    u64 time_ns_ = 0;
    bool time_has_moved_ = false, follows_cyc_ = false;
    bool is_silent_, is_last_goal_ = false, is_in_psb_ = false, after_overflow_ = false;
    bool may_defer_tips_ = false, defers_tips_ = false;

    // What the next FUP is for, if not for an interrupt.
    bool fup_stands_alone_ = false, changes_transaction_ = false, aborts_ = false;
    std::vector<Note> awaiting_fup_;
    std::optional<Packet> event_data_;
    Note pebs_{Note::kEvent, Kind::kPebs};
    u64 psb_offset_ = 0, psb_ratio_ = 0;

    // The processor leaves out the target of a return that matches one of its last 64 calls.
    static constexpr unsigned kReturns = 64;
    const Block* callers_[kReturns] = {};
    unsigned return_top_ = 0, return_count_ = 0;
    bool knows_all_returns_ = true;

    // The steps since the last address that the trace confirmed are dropped if the code turns out not to fit.
    size_t confirmed_steps_ = 0, confirmed_notes_ = 0;
    // For finding a loop that needs no packet: an address on the way, renewed after ever more blocks.
    u64 landmark_ = 0, blocks_unaccounted_ = 0;
    u64 resume_ip_ = 0;  // where the thread that tracing last left would go on
    std::optional<i32> missing_mapping_;
};

}  // namespace offperf::pt
