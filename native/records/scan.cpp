#include "records/scan.hpp"

#include "records/time_queue.hpp"

namespace offperf {
namespace {

constexpr u64 kProgressStep = u64{32} << 20;
// Every sample of a counter group becomes one row per member, so a few bytes may not ask for more than this.
constexpr u64 kMaxCountersPerSample = 4096;

// Nearly every record is a sample, which needs less judging than frame_record does. 0 for any other.
u64 whole_sample_size(const Cursor& cursor) {
    if (cursor.remaining() < kRecordHeaderSize || cursor.peek<u32>(cursor.position()) != kRecordSample) return 0;
    u64 size = cursor.peek<u16>(cursor.position() + 6);
    return size >= kRecordHeaderSize && size <= cursor.remaining() ? size : 0;
}

class Scanner {
public:
    Scanner(const Records& records, bool by_time, bool use_rounds)
        : records_(records), by_time_(by_time && records.layout(0).sample_id_all), use_rounds_(use_rounds) {}

    void read(ByteRange range, const std::function<void(u64)>& report_progress) {
        Cursor cursor = records_.data().at(range.start).window(range.end - range.start);
        for (u64 next_report = range.start + kProgressStep; !cursor.at_end() && !scan_.met_compressed;) {
            u64 offset = cursor.position();
            if (u64 size = whole_sample_size(cursor)) {
                if (!reserved_) reserve_samples(cursor.remaining() / size);
                guarded(offset, [&] { enqueue(by_time_ ? records_.sample_time(offset) : 0, offset); });
                cursor.skip(size);
            } else if (FramedRecord record = frame_record(cursor); record.framing == Framing::kWhole) {
                accept(record.header, offset);
                cursor.skip(record.length);
            } else {
                pass_damage(cursor, record);
            }
            if (offset >= next_report) {
                report_progress(offset);
                next_report = offset + kProgressStep;
            }
        }
    }

    Scan finish() {
        release_until(UINT64_MAX);
        return std::move(scan_);
    }

private:
    void pass_damage(Cursor& cursor, const FramedRecord& record) {
        bool cut_payload = record.framing == Framing::kCut && record.header.type == kRecordAuxtrace;
        u64 resume = cut_payload ? cursor.end() : find_next_record(cursor);
        bool cut = record.framing == Framing::kCut && resume == cursor.end();
        (cut ? scan_.cut_start : scan_.damaged_start).push_back(cursor.position());
        (cut ? scan_.cut_end : scan_.damaged_end).push_back(resume);
        cursor.seek(resume);
    }

    void accept(const RecordHeader& header, u64 offset) {
        if (header.type >= kFirstToolRecord) {
            scan_.met_compressed = header.type == kRecordCompressed || header.type == kRecordCompressed2;
            add_side_record(header, offset, {});
            if (header.type == kRecordFinishedRound && use_rounds_ && queue_.size()) {
                release_until(round_limit_);
                round_limit_ = latest_;
            }
            return;
        }
        guarded(offset, [&] { enqueue(by_time_ ? records_.parse_trailer(offset).time_ns : 0, offset); });
    }

    void enqueue(u64 time_ns, u64 offset) {
        if (time_ns == 0 || time_ns == UINT64_MAX) return deliver(offset);
        scan_.late_records += time_ns < released_;
        latest_ = queue_.size() ? std::max(latest_, time_ns) : time_ns;
        queue_.push(time_ns, offset);
    }

    // Growing by steps would copy the columns and forfeit huge pages. Room that stays unused is never touched.
    void reserve_samples(size_t estimate) {
        reserved_ = true;
        estimate += estimate / 8;
        SampleColumns& columns = scan_.samples;
        for (auto* column : {&columns.record_offset, &columns.time_ns, &columns.period, &columns.ip}) column->reserve(estimate);
        for (auto* column : {&columns.event, &columns.misc}) column->reserve(estimate);
        for (auto* column : {&columns.cpu, &columns.thread}) column->reserve(estimate);
    }

    template <class Work>
    void guarded(u64 offset, Work&& work) {
        try {
            work();
        } catch (const UnknownEvent&) {
            ++scan_.unknown_ids;
        } catch (const Malformed&) {
            if (!scan_.malformed_records++) scan_.first_malformed_at = offset;
        }
    }

    void release_until(u64 limit) {
        queue_.release_until(limit, [&](u64 time_ns, u64 offset) {
            guarded(offset, [&] { deliver(offset); });
            released_ = time_ns;
        });
    }

    void deliver(u64 offset) {
        if (records_.data().peek<u32>(offset) != kRecordSample) {
            Cursor cursor = records_.data().at(offset);
            return add_side_record(read_header(cursor), offset, records_.parse_trailer(offset));
        }
        SampleHead head;
        if (records_.parse_head(offset, head)) {
            // Checking the rest now lets every later reader trust the sample.
            Sample sample = records_.parse_sample(offset);
            if (sample.counter_id_at) return add_counters(sample, offset);
        }
        ++scan_.sample_records;
        add_sample(head, offset);
    }

    // Counter values are running totals: per id, and with inherited counters also per thread.
    void add_counters(const Sample& sample, u64 offset) {
        if (sample.counter_count > kMaxCountersPerSample) throw Malformed("too many counters", offset);
        ++scan_.sample_records;
        u32 thread = records_.layout(sample.event).inherit ? sample.tid : 0;
        for (u64 index = 0; index < sample.counter_count; ++index) {
            u64 value = records_.data().at(sample.counter_value_at + index * sample.counter_stride).read<u64>();
            u64 id = records_.data().at(sample.counter_id_at + index * sample.counter_stride).read<u64>();
            i32 event = records_.event_of_id(id);
            if (event < 0) {
                ++scan_.unknown_ids;
                continue;
            }
            size_t counter = counters_.intern(id, thread);
            if (counter == totals_.size()) totals_.push_back(0);
            SampleHead member = sample;
            member.event = static_cast<u16>(event);
            member.period = value - std::exchange(totals_[counter], value);
            if (member.period) add_sample(member, offset);
        }
    }

    [[gnu::always_inline]] void add_sample(const SampleHead& sample, u64 offset) {
        i32 thread = threads_.intern(static_cast<u32>(sample.pid), sample.tid);
        if (static_cast<size_t>(thread) == scan_.thread_pid.size()) {
            scan_.thread_pid.push_back(sample.pid);
            scan_.thread_tid.push_back(sample.tid);
        }
        SampleColumns& columns = scan_.samples;
        columns.record_offset.push_back(offset);
        columns.time_ns.push_back(sample.time_ns);
        columns.period.push_back(sample.period);
        columns.ip.push_back(sample.ip);
        columns.event.push_back(sample.event);
        columns.misc.push_back(sample.misc);
        columns.cpu.push_back(sample.cpu);
        columns.thread.push_back(thread);
    }

    void add_side_record(const RecordHeader& header, u64 offset, const RecordOrigin& origin) {
        SideColumns& columns = scan_.side;
        columns.record_offset.push_back(offset);
        columns.time_ns.push_back(origin.time_ns);
        columns.position.push_back(scan_.samples.event.size());
        columns.type.push_back(static_cast<u16>(header.type));
        columns.event.push_back(origin.event);
        columns.misc.push_back(header.misc);
        columns.pid.push_back(origin.pid);
        columns.tid.push_back(origin.tid);
        columns.cpu.push_back(origin.cpu);
    }

    const Records& records_;
    const bool by_time_, use_rounds_;
    Scan scan_;
    TimeQueue queue_;
    bool reserved_ = false;
    u64 latest_ = 0, round_limit_ = 0, released_ = 0;
    IdTable threads_, counters_;
    std::vector<u64> totals_;
};

}  // namespace

Scan scan_records(const Records& records, const std::vector<ByteRange>& ranges, bool by_time,
                  const std::function<void(u64)>& report_progress) {
    Scanner scanner(records, by_time, ranges.size() == 1);
    for (ByteRange range : ranges) scanner.read(range, report_progress);
    return scanner.finish();
}

}  // namespace offperf
