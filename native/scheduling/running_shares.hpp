// Shares each thread's running time out among its samples, by their periods.
//
// The shares are of the thread's whole running time. Shares of each stretch would be biased, since most short stretches
// hold no sample.
#pragma once

#include <vector>

#include "common/id_table.hpp"
#include "scheduling/stretch.hpp"

namespace offperf {

class RunningShares {
public:
    // All the stretches come through here first.
    void count(Span<Stretch> stretches) {
        for (const Stretch& stretch : stretches) {
            if (stretch.state == State::kRunning) of(stretch).time_ns += stretch.length_ns;
            if (stretch.state == State::kTick) of(stretch).period += weight(stretch), of(stretch).has_ticks = true;
        }
    }

    // Ticks become running stretches, in place of those of their thread.
    Column<Stretch> apply(Span<Stretch> stretches) {
        Column<Stretch> shared;
        for (Stretch stretch : stretches) {
            if (stretch.state == State::kRunning && of(stretch).has_ticks) continue;
            if (stretch.state == State::kTick) {
                Left& left = of(stretch);
                u64 period = std::min(weight(stretch), left.period);
                double share = static_cast<double>(left.time_ns) * static_cast<double>(period) / static_cast<double>(left.period);
                stretch.length_ns = period == left.period || share >= static_cast<double>(left.time_ns) ? left.time_ns : static_cast<u64>(share);
                stretch.state = State::kRunning;
                left.time_ns -= stretch.length_ns;
                left.period -= period;
            }
            if (stretch.length_ns) shared.push_back(stretch);
        }
        return shared;
    }

private:
    struct Left {
        u64 time_ns = 0, period = 0;
        bool has_ticks = false;
    };

    static u64 weight(const Stretch& tick) { return std::max<u64>(tick.length_ns, 1); }
    Left& of(const Stretch& stretch) {
        size_t id = ids_.intern(static_cast<u32>(stretch.tid), 0);
        return id == left_.size() ? left_.emplace_back() : left_[id];
    }

    IdTable ids_;
    std::vector<Left> left_;
};

}  // namespace offperf
