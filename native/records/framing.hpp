// Where one record ends and the next begins.
#pragma once

#include "common/column.hpp"

namespace offperf {

enum RecordType : u32 {
    kRecordSample = 9,
    kRecordKsymbol = 17,
    kRecordBpfEvent = 18,
    kRecordTextPoke = 20,
    kFirstToolRecord = 64,
    kRecordTracingData = 66,
    kRecordFinishedRound = 68,
    kRecordAuxtrace = 71,
    kRecordCompressed = 81,
    kRecordCompressed2 = 83,
    kFirstSimpleperfRecord = 32768,
};

constexpr u64 kRecordHeaderSize = 8;

struct RecordHeader {
    u32 type;
    u16 misc;
    u16 size;
};

inline RecordHeader read_header(Cursor& cursor) {
    u32 type = cursor.read<u32>();
    u16 misc = cursor.read<u16>();
    return {type, misc, cursor.read<u16>()};
}

enum class Framing { kWhole, kCut, kDamaged };

struct FramedRecord {
    Framing framing;
    RecordHeader header;
    u64 length;  // with any payload that follows the record proper
};

// Judges the record at the cursor's position without moving the cursor.
inline FramedRecord frame_record(Cursor cursor) {
    u64 available = cursor.remaining();
    if (available < kRecordHeaderSize) return {Framing::kCut, {}, 0};
    RecordHeader header = read_header(cursor);
    u64 length = header.size;
    if (header.type > kFirstSimpleperfRecord) length |= u64{header.misc} << 16;
    if (header.type == 0 || header.type > UINT16_MAX || length < kRecordHeaderSize) return {Framing::kDamaged, header, 0};
    if (length > available) return {Framing::kCut, header, 0};
    u64 payload = 0;
    // simpleperf counts its tracing data in the record's size; perf's follows a short record.
    if (header.type == kRecordTracingData && length >= 12 && length <= 16) payload = cursor.read<u32>();
    if (header.type == kRecordAuxtrace && length >= 16) payload = cursor.read<u64>();
    if (payload > available - length) return {Framing::kCut, header, 0};
    return {Framing::kWhole, header, length + payload};
}

// The next position at which several believable records follow each other, or the end.
u64 find_next_record(Cursor cursor);

struct ToolRecords {
    Column<u64> offsets;
    u64 whole_until;
    bool met_damage;
};

// The records that perf itself wrote (not the kernel), up to the first that is cut or damaged.
ToolRecords find_tool_records(Cursor cursor);

}  // namespace offperf
