#include "records/sample.hpp"

#include <bitset>

namespace offperf {
namespace {

enum ReadFormat : u64 { kReadEnabled = 1, kReadRunning = 2, kReadId = 4, kReadGroup = 8, kReadLost = 16 };

constexpr u64 kRegsAbiSimd = 4;
constexpr u64 kMostNearIds = 1 << 16;
constexpr u64 kHeadFields = kSampleIdentifier | kSampleIp | kSampleTid | kSampleTime | kSampleAddr | kSampleId |
                            kSampleStreamId | kSampleCpu | kSamplePeriod;
constexpr u64 kTrailerFields = kSampleTid | kSampleTime | kSampleId | kSampleStreamId | kSampleCpu | kSampleIdentifier;

int bits_in(u64 mask) { return static_cast<int>(std::bitset<64>(mask).count()); }

// Skips an array and returns where it starts.
u64 pass_array(Cursor& body, u64 count, u64 item_size) {
    u64 start = body.position();
    body.skip_items(count, item_size);
    return start;
}

void read_counters(Cursor& body, u64 format, Sample& sample) {
    u64 time_words = bits_in(format & (kReadEnabled | kReadRunning));
    sample.counter_stride = 8 * (1 + bits_in(format & (kReadId | kReadLost)));
    u64 value_to_id = 8;
    if (format & kReadGroup) {
        sample.counter_count = body.read<u64>();
        body.skip(8 * time_words);
        sample.counter_value_at = pass_array(body, sample.counter_count, sample.counter_stride);
    } else {
        sample.counter_count = 1;
        sample.counter_value_at = pass_array(body, 1, sample.counter_stride + 8 * time_words);
        value_to_id += 8 * time_words;
    }
    if (format & kReadId) sample.counter_id_at = sample.counter_value_at + value_to_id;
}

void read_branches(Cursor& body, u64 options, Sample& sample) {
    sample.branch_count = body.read<u64>();
    if (options & kBranchHwIndex) body.skip(8);
    sample.branches_at = pass_array(body, sample.branch_count, 24);
    if (options & kBranchCounters) sample.branch_counters_at = pass_array(body, sample.branch_count, 8);
}

void read_registers(Cursor& body, u64 mask, u64& abi, u64& values_at) {
    abi = body.read<u64>();
    if (abi) values_at = pass_array(body, bits_in(mask), 8);
    if (!(abi & kRegsAbiSimd)) return;
    u64 sizes[4];
    for (u64& size : sizes) size = body.read<u64>() & UINT16_MAX;
    body.skip_items(sizes[0] * sizes[1] + sizes[2] * sizes[3], 8);
}

void read_user_stack(Cursor& body, Sample& sample) {
    sample.user_stack_capacity = body.read<u64>();
    if (!sample.user_stack_capacity) return;
    sample.user_stack_at = pass_array(body, sample.user_stack_capacity, 1);
    sample.user_stack_size = std::min(body.read<u64>(), sample.user_stack_capacity);
}

// Some kernels overstate the size of these records, and the trailer then follows the payload.
u64 payload_end(u32 type, Cursor body) {
    u64 start = body.position();
    if (type == kRecordBpfEvent) {
        body.skip(16);
    } else if (type == kRecordKsymbol) {
        body.skip(16);
        body.c_string();
    } else if (type == kRecordTextPoke) {
        body.skip(8);
        u64 old_size = body.read<u16>();
        body.skip(old_size + body.read<u16>());
    } else {
        return body.end();
    }
    return start + (body.position() - start + 7) / 8 * 8;
}

}  // namespace

Records::Records(Cursor data, std::vector<EventLayout> layouts, Span<u64> ids, Span<i32> event_of_id) : data_(data) {
    if (layouts.empty() || layouts.size() > UINT16_MAX) throw std::invalid_argument("too few or too many events");
    auto events = std::make_shared<Events>();
    for (size_t index = 0; index < ids.size; ++index) {
        if (static_cast<size_t>(event_of_id.at(index)) >= layouts.size()) throw std::out_of_range("no such event");
        if (static_cast<size_t>(events->ids.intern(ids[index], 0)) == events->event_of_id.size())
            events->event_of_id.push_back(event_of_id[index]);
    }
    for (const EventLayout& layout : layouts) events->heads.push_back(head_layout(layout.sample_type));
    for (const EventLayout& layout : layouts)
        has_only_plain_samples_ &= !(layout.sample_type & ~(kHeadFields | kSampleCallchain | kSampleRaw));
    events->layouts = std::move(layouts);
    events_ = events, layouts_ = events->layouts.data(), heads_ = events->heads.data();
    if (events->layouts.size() == 1) return;
    u64 lowest_id = ids.size ? *std::min_element(ids.begin(), ids.end()) : 0;
    for (u64 step = 0; step < std::min<u64>(4 * ids.size + 64, kMostNearIds); ++step)
        events->event_of_near_id.push_back(this->event_of_id(lowest_id + step));
    lowest_id_ = lowest_id, near_ids_ = {events->event_of_near_id.data(), events->event_of_near_id.size()};
    u64 type = layouts_[0].sample_type;
    if (type & kSampleIdentifier) {
        id_word_in_sample_ = 0;
        id_word_from_end_ = 1;
    } else if (type & kSampleId) {
        id_word_in_sample_ = bits_in(type & (kSampleIp | kSampleTid | kSampleTime | kSampleAddr));
        id_word_from_end_ = 1 + bits_in(type & (kSampleStreamId | kSampleCpu));
    }
}

Records::HeadLayout Records::head_layout(u64 type) {
    HeadLayout at{};
    at.size = kRecordHeaderSize;
    auto place = [&](u64 field, u8& offset) {
        if (type & field) offset = std::exchange(at.size, static_cast<u8>(at.size + 8));
    };
    place(kSampleIdentifier, at.id);
    place(kSampleIp, at.ip);
    place(kSampleTid, at.tid);
    place(kSampleTime, at.time);
    place(kSampleAddr, at.addr);
    place(kSampleId, at.id);
    place(kSampleStreamId, at.stream_id);
    place(kSampleCpu, at.cpu);
    place(kSamplePeriod, at.period);
    at.more_follows = type & ~kHeadFields;
    at.has_chain = type & kSampleCallchain, at.has_raw = type & kSampleRaw;
    return at;
}

Sample Records::parse_sample(u64 offset) const {
    Sample sample;
    if (!parse_head(offset, sample)) return sample;
    u8 head_size = heads_[sample.event].size;
    Cursor body = data_.at(offset + head_size).window(data_.peek<u16>(offset + 6) - head_size);
    const EventLayout& layout = layouts_[sample.event];
    u64 type = layout.sample_type;
    if (type & kSampleRead) read_counters(body, layout.read_format, sample);
    if (type & kSampleCallchain) {
        sample.chain_count = body.read<u64>();
        sample.chain_at = pass_array(body, sample.chain_count, 8);
    }
    if (type & kSampleRaw) {
        sample.raw_size = body.read<u32>();
        sample.raw_at = pass_array(body, sample.raw_size, 1);
    }
    if (type & kSampleBranchStack) read_branches(body, layout.branch_sample_type, sample);
    if (type & kSampleRegsUser) read_registers(body, layout.sample_regs_user, sample.user_regs_abi, sample.user_regs_at);
    if (type & kSampleStackUser) read_user_stack(body, sample);
    if (type & (kSampleWeight | kSampleWeightStruct)) sample.weight = body.read<u64>();
    if (type & kSampleDataSrc) sample.data_src = body.read<u64>();
    if (type & kSampleTransaction) sample.transaction = body.read<u64>();
    if (type & kSampleRegsIntr) read_registers(body, layout.sample_regs_intr, sample.intr_regs_abi, sample.intr_regs_at);
    if (type & kSamplePhysAddr) sample.phys_addr = body.read<u64>();
    if (type & kSampleCgroup) sample.cgroup = body.read<u64>();
    if (type & kSampleDataPageSize) sample.data_page_size = body.read<u64>();
    if (type & kSampleCodePageSize) sample.code_page_size = body.read<u64>();
    if (type & kSampleAux) {
        sample.aux_size = body.read<u64>();
        sample.aux_at = pass_array(body, sample.aux_size, 1);
    }
    return sample;
}

RecordOrigin Records::parse_trailer(u64 offset) const {
    RecordOrigin origin;
    if (!layouts_[0].sample_id_all) return origin;
    Cursor record = data_.at(offset);
    RecordHeader header = read_header(record);
    Cursor body = record.window(header.size - kRecordHeaderSize);
    auto trailer_size = [&](u16 event) { return u64{8} * bits_in(layouts_[event].sample_type & kTrailerFields); };
    auto from_end = [&](u64 end, u64 size) {
        if (size > end - body.position()) body.fail("a record is too short for its trailer");
        return body.at(end - size);
    };
    u64 payload = payload_end(header.type, body), end = body.end();
    if (id_word_from_end_ >= 0) {
        // Which event's trailer it is decides where it ends, so find an event whose own id stands there.
        i32 event = -1;
        for (u16 candidate = 0; payload < end && event < 0 && candidate < events_->layouts.size(); ++candidate) {
            u64 trailer_end = std::min(end, payload + trailer_size(candidate));
            if (event_of_id(from_end(trailer_end, 8 * id_word_from_end_).read<u64>()) == candidate) event = candidate;
        }
        // A record whose id is unknown still describes a mapping or a thread.
        if (event < 0) event = std::max(0, event_of_id(from_end(end, 8 * id_word_from_end_).read<u64>()));
        origin.event = static_cast<u16>(event);
    }
    u64 size = trailer_size(origin.event), type = layouts_[origin.event].sample_type;
    Cursor trailer = from_end(std::min(end, payload + size), size);
    if (type & kSampleTid) {
        origin.pid = trailer.read<i32>();
        origin.tid = trailer.read<i32>();
    }
    if (type & kSampleTime) origin.time_ns = trailer.read<u64>();
    trailer.skip(8 * bits_in(type & (kSampleId | kSampleStreamId)));
    if (type & kSampleCpu) origin.cpu = trailer.read<i32>();
    return origin;
}

}  // namespace offperf
