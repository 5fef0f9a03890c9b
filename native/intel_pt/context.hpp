// Whose code a buffer holds at a time, and which mappings that thread sees. Packets say neither.
#pragma once

#include "intel_pt/code.hpp"
#include "stacks/address_spaces.hpp"

namespace offperf::pt {

// A thread gets the CPU. That happens between the record of the one before going out, and its own of coming in.
struct Switch {
    u64 out_ns, in_ns;
    i32 pid, tid;
};

// What the side records say about one buffer. Without timestamps, its times are positions in the buffer.
struct Schedule {
    std::vector<Switch> switches;
    Span<u64> epoch_ends;
    // With the address of __switch_to, the trace itself shows the moment of each switch.
    u64 switch_address = 0;
};

class Context {
public:
    // Where some code lies.
    struct Place {
        u64 start = 0, size = 0;
        i32 mapping = kNoMapping;
    };

    Context(const Schedule& schedule, const AddressSpaces& spaces) : schedule_(schedule), spaces_(spaces.another()) {}

    i32 pid() const { return switches_ ? latest().pid : -1; }
    i32 tid() const { return switches_ ? latest().tid : -1; }
    i32 epoch() const { return spaces_.epoch(); }
    u64 time() const { return time_; }
    u64 running_since() const { return switches_ ? latest().in_ns : 0; }
    // The time of the next change.
    u64 lasts_until() const { return lasts_until_; }
    const Switch* next_switch() const { return switches_ < schedule_.switches.size() ? &schedule_.switches[switches_] : nullptr; }

    // It never goes back. Returns whether anything may have changed.
    bool advance(u64 time) {
        time_ = std::max(time_, time);
        if (time_ < lasts_until_) return false;
        const std::vector<Switch>& all = schedule_.switches;
        const Span<u64>& ends = schedule_.epoch_ends;
        auto is_past = [&](const Switch& one) { return certain_at(one) <= time_; };
        switches_ = std::partition_point(all.begin() + switches_, all.end(), is_past) - all.begin();
        const u64* end = std::upper_bound(ends.begin(), ends.end(), time_);
        spaces_.advance_to(static_cast<i32>(end - ends.begin()));
        lasts_until_ = std::min(end == ends.end() ? UINT64_MAX : *end, next_switch() ? certain_at(*next_switch()) : UINT64_MAX);
        return true;
    }

    void take_next_switch() {
        lasts_until_ = 0;
        advance(schedule_.switches[switches_++].out_ns);
    }

    Place kernel_place(u64 address) {
        SpaceHistory::Piece over = spaces_.piece(kKsymbolSpace, address);
        if (over.mapping >= 0) return {over.start, over.size, over.mapping};
        const SpaceHistory::Piece& under = spaces_.piece(kKernelSpace, address);
        u64 start = std::max(over.start, under.start), end = std::min(over.start + over.size, under.start + under.size);
        return {start, end - start, under.mapping >= 0 ? under.mapping : kUnmappedKernel};
    }

    Place user_place(u64 address) {
        const SpaceHistory::Piece& piece = spaces_.piece(pid(), address);
        return {piece.start, piece.size, piece.mapping};
    }

    // Code that runs is mapped, so if it is not yet, the time is later than it seems. Goes on to then, if by `latest_time`.
    bool await_mapping(u64 address, u64 latest_time) {
        i32 now = epoch();
        u64 time = 0;
        for (unsigned changes = 0; changes < kMostAwaited && time <= latest_time; ++changes) {
            const SpaceHistory::Piece& piece = spaces_.piece(pid(), address);
            if (piece.mapping >= 0) return spaces_.advance_to(now), advance(time);
            if (piece.epochs.end <= 0 || static_cast<size_t>(piece.epochs.end) > schedule_.epoch_ends.size) break;
            time = schedule_.epoch_ends[piece.epochs.end - 1];
            spaces_.advance_to(piece.epochs.end);
        }
        spaces_.advance_to(now);
        return false;
    }

private:
    static constexpr unsigned kMostAwaited = 64;

    const Switch& latest() const { return schedule_.switches[switches_ - 1]; }
    u64 certain_at(const Switch& one) const { return schedule_.switch_address ? one.in_ns : one.out_ns; }

    const Schedule& schedule_;
    AddressSpaces spaces_;
    size_t switches_ = 0;  // how many have happened
    u64 time_ = 0, lasts_until_ = 0;
};

}  // namespace offperf::pt
