// The time and the cycles at a point of a trace.
//
// A TSC packet gives the time outright. MTC packets tick with the crystal, which a TMA ties to the TSC. CYC packets
// count core cycles from there, at the speed that the last CBR gave.
#pragma once

#include <algorithm>
#include <utility>

#include "intel_pt/packets.hpp"

namespace offperf::pt {

struct ClockSettings {
    u64 zero_ns = 0, multiplier = 0, shift = 0;  // from TSC ticks to the recording's clock
    u64 mtc_shift = 0;                           // the lowest bit of the crystal's count that an MTC holds
    u64 tsc_per_crystal = 0, crystal_per_tsc = 0;  // a fraction
    u64 nominal_ratio = 0;                         // the CBR at which a cycle is a tick
    bool has_mtc = false, has_cyc = false;

    u64 length_ns(u64 ticks) const {
        return (ticks >> shift) * multiplier + ((ticks & ((u64{1} << shift) - 1)) * multiplier >> shift);
    }
    u64 ticks_of_crystal(u64 count) const { return crystal_per_tsc ? count * tsc_per_crystal / crystal_per_tsc : 0; }
    // How far the true time may lie after the one that the packets give.
    u64 slack_ns() const {
        if (has_cyc) return 1000;
        return has_mtc && crystal_per_tsc ? length_ns(ticks_of_crystal(u64{1} << mtc_shift)) : UINT64_MAX / 4;
    }
};

class Clock {
public:
    // A TSC packet lacks the top byte, which comes from `nearby_tsc`.
    Clock(const ClockSettings& settings, u64 nearby_tsc) : settings_(&settings), nearby_tsc_(nearby_tsc) {}

    // 0 until a TSC has come.
    u64 ns() const {
        if (!anchor_) return 0;
        return settings_->zero_ns + settings_->length_ns(anchor_ + ((cycles_since_anchor_ * ticks_per_cycle_) >> kFractionBits));
    }
    // Those since the last call.
    u64 take_cycles() { return std::exchange(cycles_, 0); }

    // Cycles count only while traced code is `running`. Without CYC packets they are worked out from the time.
    void read(const Packet& packet, bool running) {
        switch (packet.type) {
            case PacketType::kCyc:
                cycles_ += running ? packet.value : 0;
                cycles_since_anchor_ += packet.value;
                return;
            case PacketType::kTsc: {
                constexpr u64 kWrap = u64{1} << 56;
                tsc_ = ((nearby_tsc_ - packet.value + kWrap / 2) & ~(kWrap - 1)) + packet.value;
                knows_crystal_ = false;
                return anchor_at(tsc_, running);
            }
            case PacketType::kTma:
                crystal_ = packet.value & 0xffff;
                crystal_base_ = tsc_ - (packet.value >> 24 & 0x1ff);
                crystal_elapsed_ = 0;
                crystal_bits_ = std::min<u64>(16, settings_->mtc_shift + 8);
                knows_crystal_ = tsc_ && settings_->crystal_per_tsc;
                return;
            case PacketType::kMtc: {
                if (!knows_crystal_) return;
                u64 crystal = packet.value << settings_->mtc_shift;
                crystal_elapsed_ += (crystal - crystal_) & ((u64{1} << crystal_bits_) - 1);
                crystal_ = crystal;
                crystal_bits_ = settings_->mtc_shift + 8;
                return anchor_at(crystal_base_ + settings_->ticks_of_crystal(crystal_elapsed_), running);
            }
            case PacketType::kCbr:
                if (anchor_) anchor_ += (cycles_since_anchor_ * ticks_per_cycle_) >> kFractionBits;
                cycles_since_anchor_ = 0;
                ratio_ = packet.value & 0xff;
                ticks_per_cycle_ = ratio_ ? ((settings_->nominal_ratio << kFractionBits) + ratio_ - 1) / ratio_ : 0;
                return;
            default: return;
        }
    }

private:
    static constexpr unsigned kFractionBits = 24;

    void anchor_at(u64 ticks, bool running) {
        if (!settings_->has_cyc && running && anchor_ && ticks > anchor_ && settings_->nominal_ratio)
            cycles_ += (ticks - anchor_) * ratio_ / settings_->nominal_ratio;
        anchor_ = ticks;
        cycles_since_anchor_ = 0;
    }

    const ClockSettings* settings_;
    u64 nearby_tsc_;
    u64 tsc_ = 0, anchor_ = 0, cycles_since_anchor_ = 0, cycles_ = 0, ratio_ = 0, ticks_per_cycle_ = 0;
    u64 crystal_ = 0, crystal_base_ = 0, crystal_elapsed_ = 0, crystal_bits_ = 0;
    bool knows_crystal_ = false;
};

}  // namespace offperf::pt
