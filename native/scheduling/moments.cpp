#include "scheduling/moments.hpp"

namespace offperf {
namespace {

enum : u16 { kLost = 2, kComm = 3, kExit = 4, kFork = 7, kSwitch = 14, kSwitchCpuWide = 15 };
constexpr u16 kMiscSwitchOut = 1 << 13, kMiscMadeUpFork = 1 << 13;

}  // namespace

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
