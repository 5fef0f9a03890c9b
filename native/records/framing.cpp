#include "records/framing.hpp"

namespace offperf {
namespace {

constexpr int kRecordsToBelieve = 6;
constexpr u32 kHighestKnownKernelType = 22;

bool starts_believable_run(Cursor cursor) {
    for (int seen = 0; seen < kRecordsToBelieve; ++seen) {
        if (cursor.at_end()) return true;
        FramedRecord record = frame_record(cursor);
        if (record.framing != Framing::kWhole || record.length % 8) return false;
        bool from_kernel = record.header.type <= kHighestKnownKernelType;
        if (!from_kernel && (record.header.type != kRecordFinishedRound || record.length != 8)) return false;
        cursor.skip(record.length);
    }
    return true;
}

}  // namespace

u64 find_next_record(Cursor cursor) {
    do cursor.skip(std::min<u64>(4, cursor.remaining()));
    while (!starts_believable_run(cursor));
    return cursor.position();
}

ToolRecords find_tool_records(Cursor cursor) {
    ToolRecords found;
    FramedRecord record;
    for (; (record = frame_record(cursor)).framing == Framing::kWhole; cursor.skip(record.length))
        if (record.header.type >= kFirstToolRecord) found.offsets.push_back(cursor.position());
    found.whole_until = cursor.position();
    found.met_damage = record.framing == Framing::kDamaged;
    return found;
}

}  // namespace offperf
