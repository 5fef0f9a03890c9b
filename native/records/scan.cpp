#include "records/scan.hpp"

namespace offperf {
namespace {

constexpr u64 kProgressStep = u64{32} << 20;
// Every sample of a counter group becomes one row per member, so a few bytes may not ask for more than this.
constexpr u64 kMaxCountersPerSample = 4096;

struct Pending {
    u64 time_ns, offset;
    bool operator<(const Pending& other) const { return time_ns < other.time_ns; }
};

// Each CPU's buffer is already in order, so merging the ascending runs beats a general sort.
void sort_by_time(std::vector<Pending>& queue, std::vector<Pending>& spare) {
    std::vector<size_t> cuts{0};
    for (size_t index = 1; index < queue.size(); ++index)
        if (queue[index] < queue[index - 1]) cuts.push_back(index);
    cuts.push_back(queue.size());
    while (cuts.size() > 2) {
        spare.resize(queue.size());
        std::vector<size_t> merged_cuts{0};
        for (size_t run = 0; run + 1 < cuts.size(); run += 2) {
            size_t start = cuts[run], middle = cuts[run + 1], end = cuts[std::min(run + 2, cuts.size() - 1)];
            const Pending* items = queue.data();
            std::merge(items + start, items + middle, items + middle, items + end, spare.data() + start);
            merged_cuts.push_back(end);
        }
        queue.swap(spare);
        cuts.swap(merged_cuts);
    }
}

class Scanner {
public:
    Scanner(const Records& records, bool by_time, bool use_rounds)
        : records_(records), by_time_(by_time && records.layout(0).sample_id_all), use_rounds_(use_rounds) {}

    void read(ByteRange range, const std::function<void(u64)>& report_progress) {
        Cursor cursor = records_.data().at(range.start).window(range.end - range.start);
        for (u64 next_report = range.start + kProgressStep; !cursor.at_end() && !scan_.met_compressed;) {
            u64 offset = cursor.position();
            FramedRecord record = frame_record(cursor);
            if (record.framing == Framing::kWhole) {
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
            if (header.type == kRecordFinishedRound && use_rounds_ && !queue_.empty()) {
                release_until(round_limit_);
                round_limit_ = latest_;
            }
            return;
        }
        guarded(offset, [&] {
            u64 time_ns = by_time_ ? time_of(header, offset) : 0;
            if (time_ns == 0 || time_ns == UINT64_MAX) return deliver(offset);
            scan_.late_records += time_ns < released_;
            latest_ = queue_.empty() ? time_ns : std::max(latest_, time_ns);
            queue_.push_back({time_ns, offset});
        });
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

    u64 time_of(const RecordHeader& header, u64 offset) const {
        if (header.type != kRecordSample) return records_.parse_trailer(offset).time_ns;
        SampleHead head;
        records_.parse_head(offset, head);
        return head.time_ns;
    }

    void release_until(u64 limit) {
        sort_by_time(queue_, spare_);
        auto end = std::upper_bound(queue_.begin(), queue_.end(), Pending{limit, 0});
        for (auto pending = queue_.begin(); pending != end; ++pending) {
            guarded(pending->offset, [&] { deliver(pending->offset); });
            released_ = pending->time_ns;
        }
        queue_.erase(queue_.begin(), end);
    }

    void deliver(u64 offset) {
        Cursor cursor = records_.data().at(offset);
        RecordHeader header = read_header(cursor);
        if (header.type != kRecordSample) return add_side_record(header, offset, records_.parse_trailer(offset));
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

    void add_sample(const SampleHead& sample, u64 offset) {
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
    std::vector<Pending> queue_, spare_;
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
