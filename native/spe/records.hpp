// The records of Arm's Statistical Profiling Extension, as the Architecture Reference Manual defines them in
// "Statistical Profiling Extension Sample Record Specification".
//
// A record describes one sampled operation. It is a run of packets that ends with an End or a Timestamp packet. Nothing
// marks where one starts, so after damage the decoder looks for a PC packet from which a whole, ordinary record follows.
#pragma once

#include "common/column.hpp"

namespace offperf {

enum SpePart : u16 {
    kSpePc = 1 << 0,
    kSpeTarget = 1 << 1,
    kSpeAddress = 1 << 2,
    kSpePhysical = 1 << 3,
    kSpeTimestamp = 1 << 4,
    kSpeEvents = 1 << 5,
    kSpeOperation = 1 << 6,
    kSpeLatency = 1 << 7,
    kSpeSource = 1 << 8,
    kSpeContextEl1 = 1 << 9,
    kSpeContextEl2 = 1 << 10,
};

// Python views it as RECORD in sources/traces/spe/records.py. What a record lacks is zero.
struct SpeRecord {
    u64 offset;  // of its first packet, among all that was written to the buffer
    u64 pc, target, address, physical, timestamp, events;
    u32 context;
    u16 parts;  // of SpePart
    u16 latency, source;
    u8 operation_class, subclass, exception_level;
    u8 unused[3];
};
static_assert(sizeof(SpeRecord) == 72);

struct SpeProgress {
    u64 read_until = 0;     // the rest is more records, or the start of one that the data cuts
    u64 damaged_bytes = 0;  // passed over to find a record
    bool is_lost = false;   // whether the next record has still to be searched for
};

// Appends at most `most` records. `offset` is that of the first of `data`.
SpeProgress decode_spe(Bytes data, u64 offset, bool is_lost, size_t most, Column<SpeRecord>& records);

}  // namespace offperf
