// Reads what samples and side records say about scheduling, in one order and one form.
#pragma once

#include "records/sample.hpp"
#include "scheduling/stretch.hpp"

namespace offperf {

// The first ones are the roles that sources/scheduling/evidence.py gives to events.
enum class Happening : i32 {
    kSeen,  // a sample that only shows where a thread is
    kTick,  // one that also stands for running time
    kSwitch,
    kWake,
    kWakeNew,
    kRuntime,
    kMigrate,
    kIgnored,
    kNamed,
    kSwitchOut,
    kSwitchIn,
    kFork,
    kExit,
    kLoss,
};

constexpr i32 kNoPriority = INT32_MIN;

// An event's role, and where its fields stand in the raw data; -1 for those that it lacks.
struct EventRole {
    Happening happening;
    i32 current_at, flags_at, other_at, value_at, priority_at, value_size;
    i32 least_size;  // of raw data that holds them all
    i32 has_counters;
};

struct Moment {
    Happening happening;
    u64 time_ns;
    i32 pid, tid, cpu, epoch;  // of the thread that was on the CPU
    i32 row = -1;              // among the chunk's samples
    // Tracepoints number threads as the host does, and records as the recorder's pid namespace does.
    i32 host_tid = -1;
    i32 other_tid = -1, other_pid = -1;  // the thread that comes next, or is woken, moved, made or ended
    u64 value = 0;                       // a period, a run time, the state of a thread that leaves, or a record's misc
    i32 priority = kNoPriority;          // of the thread that comes next
    Site site{};
    u8 cpu_mode = 0;
    bool in_interrupt = false;
};

// `location` and `stack` may be empty.
struct SampleSpans {
    Span<u64> record_offset, time_ns, period;
    Span<u16> event, misc;
    Span<i32> pid, tid, cpu, epoch, location, stack;
};

struct SideSpans {
    Span<u64> record_offset, time_ns;
    Span<i64> position;  // how many of the chunk's samples came before
    Span<u16> type, misc;
    Span<i32> pid, tid, cpu, epoch;
};

[[gnu::always_inline]] inline bool read_payload(const Records& records, u64 offset, u16 event, const EventRole& role, Moment& moment) {
    constexpr u8 kInHardIrq = 0x08, kInSoftIrq = 0x10, kInNmi = 0x40;
    // The scan has checked that the sample is whole.
    u64 raw_at = role.has_counters ? records.parse_sample(offset).raw_at : records.raw_size_at(offset, event) + sizeof(u32);
    const Cursor data = records.data();
    if (data.peek<u32>(raw_at - sizeof(u32)) < static_cast<u32>(role.least_size)) return false;
    moment.host_tid = role.current_at < 0 ? -1 : data.peek<i32>(raw_at + role.current_at);
    moment.other_tid = data.peek<i32>(raw_at + role.other_at);
    if (role.value_at >= 0) moment.value = role.value_size == 8 ? data.peek<u64>(raw_at + role.value_at) : data.peek<u32>(raw_at + role.value_at);
    if (role.priority_at >= 0) moment.priority = data.peek<i32>(raw_at + role.priority_at);
    if (role.flags_at >= 0) moment.in_interrupt = data.peek<u8>(raw_at + role.flags_at) & (kInHardIrq | kInSoftIrq | kInNmi);
    return true;
}

// These two are false for a record that says nothing about scheduling, or is too short to.
bool read_side_record(const Records& records, const SideSpans& side, size_t row, Moment& moment);
[[gnu::always_inline]] inline bool read_sample(const Records& records, const EventRole& role, const SampleSpans& samples, size_t row,
                                               Moment& moment) {
    constexpr u16 kMiscCpuMode = 7;
    if (role.happening == Happening::kIgnored) return false;
    moment = {role.happening, samples.time_ns[row], samples.pid[row], samples.tid[row], samples.cpu[row], samples.epoch[row]};
    moment.row = static_cast<i32>(row);
    moment.value = samples.period[row];
    moment.cpu_mode = samples.misc[row] & kMiscCpuMode;
    if (!samples.location.empty()) moment.site = {samples.location[row], samples.stack.empty() ? -1 : samples.stack[row]};
    return role.other_at < 0 || read_payload(records, samples.record_offset[row], samples.event[row], role, moment);
}

template <class Take>
void for_each_moment(const Records& records, Span<EventRole> roles, const SampleSpans samples, const SideSpans side,
                     Take&& take) {
    const Cursor data = records.data();
    // Another core has scanned the records, so they are not in this one's cache.
    constexpr size_t kRowsAhead = 24;
    for (size_t row = 0, side_row = 0;; ++row) {
        bool is_past_samples = row == samples.event.size;
        for (; side_row < side.type.size && (is_past_samples || side.position[side_row] <= static_cast<i64>(row)); ++side_row)
            if (Moment moment{}; read_side_record(records, side, side_row, moment)) take(moment);
        if (is_past_samples) return;
        if (row + kRowsAhead < samples.event.size) {
            data.prefetch(samples.record_offset[row + kRowsAhead] + 48);
            data.prefetch(samples.record_offset[row + kRowsAhead] + 112);
        }
        if (Moment moment{}; read_sample(records, roles.at(samples.event[row]), samples, row, moment)) take(moment);
    }
}

}  // namespace offperf
