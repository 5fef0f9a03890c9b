// The layout of samples and of the trailer that other records carry.
#pragma once

#include <memory>
#include <vector>

#include "common/id_table.hpp"
#include "records/framing.hpp"

namespace offperf {

enum SampleField : u64 {
    kSampleIp = 1 << 0,
    kSampleTid = 1 << 1,
    kSampleTime = 1 << 2,
    kSampleAddr = 1 << 3,
    kSampleRead = 1 << 4,
    kSampleCallchain = 1 << 5,
    kSampleId = 1 << 6,
    kSampleCpu = 1 << 7,
    kSamplePeriod = 1 << 8,
    kSampleStreamId = 1 << 9,
    kSampleRaw = 1 << 10,
    kSampleBranchStack = 1 << 11,
    kSampleRegsUser = 1 << 12,
    kSampleStackUser = 1 << 13,
    kSampleWeight = 1 << 14,
    kSampleDataSrc = 1 << 15,
    kSampleIdentifier = 1 << 16,
    kSampleTransaction = 1 << 17,
    kSampleRegsIntr = 1 << 18,
    kSamplePhysAddr = 1 << 19,
    kSampleAux = 1 << 20,
    kSampleCgroup = 1 << 21,
    kSampleDataPageSize = 1 << 22,
    kSampleCodePageSize = 1 << 23,
    kSampleWeightStruct = 1 << 24,
};

enum BranchOption : u64 { kBranchCallStack = 1 << 11, kBranchHwIndex = 1 << 17, kBranchCounters = 1 << 19 };

// The parts of an event's attr that decide how its records are laid out.
struct EventLayout {
    u64 sample_type, read_format, branch_sample_type, sample_regs_user, sample_regs_intr, sample_period;
    bool sample_id_all, inherit;
};

// What samples and trailers have in common. Absent fields keep these values.
struct RecordOrigin {
    u64 time_ns = 0;
    i32 pid = -1, tid = -1, cpu = -1;
    u16 event = 0;
};

struct SampleHead : RecordOrigin {
    u16 misc = 0;
    u64 ip = 0, addr = 0, id = 0, stream_id = 0, period = 0;
};

// Members that end in _at are offsets in the recording's buffer, and 0 when the part is absent.
struct Sample : SampleHead {
    u64 counter_count = 0, counter_value_at = 0, counter_id_at = 0, counter_stride = 0;
    u64 chain_at = 0, chain_count = 0;
    u64 raw_at = 0, raw_size = 0;
    u64 branches_at = 0, branch_count = 0, branch_counters_at = 0;
    u64 user_regs_abi = 0, user_regs_at = 0;
    u64 user_stack_at = 0, user_stack_size = 0, user_stack_capacity = 0;
    u64 intr_regs_abi = 0, intr_regs_at = 0;
    u64 weight = 0, data_src = 0, transaction = 0, phys_addr = 0, cgroup = 0, data_page_size = 0, code_page_size = 0;
    u64 aux_at = 0, aux_size = 0;
};

// A record's id belongs to no event.
struct UnknownEvent : Malformed {
    explicit UnknownEvent(u64 at) : Malformed("a record belongs to no recorded event", at) {}
};

// A buffer of records with the events that describe them. Nothing in it changes, so threads may share it.
class Records {
public:
    Records(Cursor data, std::vector<EventLayout> layouts, Span<u64> ids, Span<i32> event_of_id);

    // Other records of the same events.
    Records over(Bytes data) const {
        Records other = *this;
        other.data_ = Cursor(data, data_.big_endian());
        return other;
    }
    const Cursor& data() const { return data_; }
    const EventLayout& layout(size_t event) const { return events_->layouts.at(event); }
    i32 event_of_id(u64 id) const {
        if (id - lowest_id_ < near_ids_.size) return near_ids_[id - lowest_id_];
        i32 index = events_->ids.find(id, 0);
        return index < 0 ? -1 : events_->event_of_id[index];
    }

    // Whether every sample consists of its head, and at most a chain and raw data.
    bool has_only_plain_samples() const { return has_only_plain_samples_; }

    // These throw Malformed when the record is too short for its layout.
    Sample parse_sample(u64 offset) const;
    // Returns whether more fields follow the head.
    bool parse_head(u64 offset, SampleHead& head) const;
    // For such a sample, once its head is parsed: where the size of its raw data stands, or would stand.
    u64 raw_size_at(u64 offset, u16 event) const;
    void check_plain_tail(u64 offset, u16 event) const;
    u64 sample_time(u64 offset) const {
        const HeadLayout& at = heads_[event_of_sample(offset)];
        return at.time ? data_.peek<u64>(offset + at.time) : 0;
    }
    RecordOrigin parse_trailer(u64 offset) const;

private:
    // Where the fields of fixed size stand in a sample record; 0 for those that it lacks.
    struct HeadLayout {
        u8 id, ip, tid, time, addr, stream_id, cpu, period, size;
        bool more_follows, has_chain, has_raw;
    };
    struct Events {
        std::vector<EventLayout> layouts;
        std::vector<HeadLayout> heads;
        IdTable ids;
        std::vector<i32> event_of_id, event_of_near_id;
    };

    static HeadLayout head_layout(u64 sample_type);
    u16 event_of_sample(u64 offset) const {
        if (id_word_in_sample_ < 0) return 0;
        u64 id = data_.peek<u64>(offset + kRecordHeaderSize + 8 * id_word_in_sample_);
        i32 event = id ? event_of_id(id) : 0;
        if (event < 0) throw UnknownEvent(offset);
        return static_cast<u16>(event);
    }

    Cursor data_;
    std::shared_ptr<const Events> events_;
    // These point into `events_`, to spare the hot loops a step.
    const EventLayout* layouts_;
    const HeadLayout* heads_;
    // The kernel counts ids up, so nearly always they all lie in this table, which is quicker than a hash.
    Span<i32> near_ids_{};
    u64 lowest_id_ = 0;
    int id_word_in_sample_ = -1, id_word_from_end_ = -1;
    bool has_only_plain_samples_ = true;
};

[[gnu::always_inline]] inline bool Records::parse_head(u64 offset, SampleHead& head) const {
    head.event = event_of_sample(offset);
    const HeadLayout& at = heads_[head.event];
    if (data_.peek<u16>(offset + 6) < at.size) fail_at("a sample is too short for its event", offset);
    head.misc = data_.peek<u16>(offset + 4);
    if (at.id) head.id = data_.peek<u64>(offset + at.id);
    if (at.ip) head.ip = data_.peek<u64>(offset + at.ip);
    if (at.tid) {
        head.pid = data_.peek<i32>(offset + at.tid);
        head.tid = data_.peek<i32>(offset + at.tid + 4);
    }
    if (at.time) head.time_ns = data_.peek<u64>(offset + at.time);
    if (at.addr) head.addr = data_.peek<u64>(offset + at.addr);
    if (at.stream_id) head.stream_id = data_.peek<u64>(offset + at.stream_id);
    if (at.cpu) head.cpu = data_.peek<i32>(offset + at.cpu);
    head.period = at.period ? data_.peek<u64>(offset + at.period) : layouts_[head.event].sample_period;
    return at.more_follows;
}

[[gnu::always_inline]] inline u64 Records::raw_size_at(u64 offset, u16 event) const {
    const HeadLayout& at = heads_[event];
    u64 position = offset + at.size;
    return at.has_chain ? position + 8 + 8 * std::min<u64>(data_.peek<u64>(position), UINT16_MAX) : position;
}

[[gnu::always_inline]] inline void Records::check_plain_tail(u64 offset, u16 event) const {
    u64 end = raw_size_at(offset, event);
    if (heads_[event].has_raw) end += u64{4} + data_.peek<u32>(end);
    if (end > offset + data_.peek<u16>(offset + 6)) fail_at("a sample is too short for its event", offset);
}

}  // namespace offperf
