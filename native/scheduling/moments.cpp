#include "scheduling/moments.hpp"

namespace offperf {
namespace {

enum : u16 { kLost = 2, kComm = 3, kExit = 4, kFork = 7, kSwitch = 14, kSwitchCpuWide = 15 };
constexpr u16 kMiscSwitchOut = 1 << 13, kMiscMadeUpFork = 1 << 13, kMiscCpuMode = 7;
constexpr u8 kInHardIrq = 0x08, kInSoftIrq = 0x10, kInNmi = 0x40;

bool read_payload(const Records& records, u64 record_offset, const EventRole& role, Moment& moment) {
    const Cursor& data = records.data();
    u64 raw_at = record_offset + role.raw_at + sizeof(u32), raw_size;
    // The scan has checked that the sample is whole.
    if (role.raw_at >= 0) {
        raw_size = data.peek<u32>(raw_at - sizeof(u32));
    } else {
        Sample sample = records.parse_sample(record_offset);
        raw_at = sample.raw_at, raw_size = sample.raw_size;
    }
    bool is_whole = true;
    auto field = [&](i32 at, auto absent) {
        using T = decltype(absent);
        if (at < 0) return absent;
        if (at + sizeof(T) <= raw_size) return data.peek<T>(raw_at + at);
        is_whole = false;
        return absent;
    };
    moment.host_tid = field(role.current_at, i32{-1});
    moment.other_tid = field(role.other_at, i32{-1});
    moment.priority = field(role.priority_at, i32{kNoPriority});
    moment.in_interrupt = field(role.flags_at, u8{0}) & (kInHardIrq | kInSoftIrq | kInNmi);
    moment.value = role.value_size == 8 ? field(role.value_at, u64{0}) : field(role.value_at, u32{0});
    return is_whole;
}

}  // namespace

bool read_sample(const Records& records, const EventRole& role, const SampleSpans& samples, size_t row, Moment& moment) {
    if (role.happening == Happening::kIgnored) return false;
    moment = {role.happening, samples.time_ns[row], samples.pid[row], samples.tid[row], samples.cpu[row], samples.epoch[row]};
    moment.row = static_cast<i32>(row);
    moment.value = samples.period[row];
    moment.cpu_mode = samples.misc[row] & kMiscCpuMode;
    if (!samples.location.empty()) moment.site = {samples.location[row], samples.stack.empty() ? -1 : samples.stack[row]};
    return role.other_at < 0 || read_payload(records, samples.record_offset[row], role, moment);
}

bool read_side_record(const Records& records, const SideSpans& side, size_t row, Moment& moment) {
    moment = {Happening::kLoss, side.time_ns[row], side.pid[row], side.tid[row], side.cpu[row], side.epoch[row]};
    moment.value = side.misc[row];
    u16 type = side.type[row];
    if (type == kSwitch || type == kSwitchCpuWide) {
        moment.happening = side.misc[row] & kMiscSwitchOut ? Happening::kSwitchOut : Happening::kSwitchIn;
        return true;
    }
    if (type != kComm && type != kFork && type != kExit) return type == kLost;
    const Cursor& data = records.data();
    u64 body = side.record_offset[row] + kRecordHeaderSize;
    if (data.peek<u16>(body - 2) < kRecordHeaderSize + 16) return false;
    moment.other_pid = data.peek<i32>(body);
    moment.other_tid = data.peek<i32>(body + (type == kComm ? 4 : 8));
    moment.happening = type == kExit ? Happening::kExit : Happening::kNamed;
    if (type == kFork && moment.time_ns && !(side.misc[row] & kMiscMadeUpFork)) {
        moment.happening = Happening::kFork;
        moment.pid = data.peek<i32>(body + 4);
        moment.tid = data.peek<i32>(body + 12);
    }
    return true;
}

}  // namespace offperf
