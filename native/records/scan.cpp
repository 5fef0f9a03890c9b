#include "records/scan.hpp"

#include "records/page_release.hpp"

namespace offperf {
namespace {

// Bounds on one call, so that Python soon sees Ctrl-C and a chunk stays small.
constexpr u64 kMostBytesRead = 32 << 20, kMostChunkBytes = 32 << 20, kMostCopiedBytes = 4 << 20;
// Towards the size of a chunk: Python makes several columns for each.
constexpr u64 kCostOfSideRecord = 512;
constexpr u64 kPrefetchBytes = 2048;
constexpr u64 kBytesBetweenReleases = 16 << 20, kMostResidentBytes = 96 << 20;

bool is_timed(u64 time_ns) { return time_ns != 0 && time_ns != UINT64_MAX; }

// Nearly every record is a sample, which needs less judging than frame_record does. 0 for any other.
u64 whole_sample_size(const Cursor& data, u64 offset) {
    u64 remaining = data.end() - offset;
    if (remaining < kRecordHeaderSize || data.peek<u32>(offset) != kRecordSample) return 0;
    u64 size = data.peek<u16>(offset + 6);
    return size >= kRecordHeaderSize && size <= remaining ? size : 0;
}

// Where the columns lie, for a loop that has made room in them.
struct SampleRows {
    u64 *record_offset, *time_ns, *period, *ip;
    u16 *event, *misc;
    i32 *pid, *tid, *cpu;

    explicit SampleRows(SampleColumns& of)
        : record_offset(of.record_offset.data()), time_ns(of.time_ns.data()), period(of.period.data()), ip(of.ip.data()),
          event(of.event.data()), misc(of.misc.data()), pid(of.pid.data()), tid(of.tid.data()), cpu(of.cpu.data()) {}

    void set(size_t row, const SampleHead& sample, u64 kept_at) const {
        record_offset[row] = kept_at, time_ns[row] = sample.time_ns, period[row] = sample.period, ip[row] = sample.ip;
        event[row] = sample.event, misc[row] = sample.misc;
        pid[row] = sample.pid, tid[row] = sample.tid, cpu[row] = sample.cpu;
    }
};

}  // namespace

template <class Work>
void Scanner::guarded(const Input& input, u64 offset, Work&& work) {
    try {
        work();
    } catch (const UnknownEvent&) {
        ++findings_.unknown_ids;
    } catch (const Malformed&) {
        if (!findings_.malformed_records++) findings_.first_malformed_at = input.block.input_offset + offset;
    }
}

void Scanner::feed(const Block& block) {
    inputs_.push_back({block, events_.over(block.bytes)});
    cursor_ = inputs_.back().records.data().at(block.start);
    block_is_read_ = met_compressed_ = false;
}

bool Scanner::fill(size_t most_samples, bool copy) {
    most_samples_ = most_samples, copy_ = copy, bytes_read_ = 0;
    if (!chunk_.samples.event.size() && !chunk_.side.type.size()) chunk_bytes_ = 0;
    while (has_room() && bytes_read_ < kMostBytesRead && (releasing_ || !block_is_read_)) {
        if (releasing_) release();
        else block_is_read_ = !read();
    }
    if (block_is_read_) end_run();
    give_back_memory();
    return releasing_ || !block_is_read_;
}

bool Scanner::has_room() const {
    return chunk_.samples.event.size() < most_samples_ && chunk_bytes_ < (copy_ ? kMostCopiedBytes : kMostChunkBytes);
}

// Takes the next record, or several. False at the end of the block.
bool Scanner::read() {
    if (cursor_.at_end()) return false;
    u64 start = cursor_.position();
    FramedRecord record = frame_record(cursor_);
    if (record.framing == Framing::kCut && !inputs_.back().block.ends_file) return false;
    if (record.framing != Framing::kWhole) pass_damage(record);
    else if (!accept(record)) return false;
    if (open_run_.input) extend_run_with_samples();
    bytes_read_ += cursor_.position() - start;
    bytes_since_release_ += cursor_.position() - start;
    return true;
}

// The usual case, in a loop of its own. Whatever else turns up is left to `accept`.
void Scanner::extend_run_with_samples() {
    const Records& records = inputs_.back().records;
    const Cursor data = cursor_;
    u64 offset = data.position(), stop = offset + kMostBytesRead, latest = open_run_latest_, late = 0;
    try {
        for (u64 size; offset < stop && (size = whole_sample_size(data, offset)); offset += size) {
            // Each record says where the next one starts, so without this every cache line would be waited for.
            data.prefetch(offset + std::max(kPrefetchBytes, 8 * size));
            data.prefetch(offset + kPrefetchBytes + 64);
            u64 time_ns = records.sample_time(offset);
            if (time_ns < latest || time_ns == UINT64_MAX) break;
            latest = time_ns;
            late += time_ns < released_;
        }
    } catch (const Malformed&) {
        // `accept` meets it again, and counts it.
    }
    cursor_.seek(open_run_.end = offset);
    latest_ = std::max(latest_, open_run_latest_ = latest);
    findings_.late_records += late;
}

bool Scanner::accept(const FramedRecord& record) {
    const Input& input = inputs_.back();
    u64 offset = cursor_.position();
    u32 type = record.header.type;
    met_compressed_ = type == kRecordCompressed || type == kRecordCompressed2;
    if (met_compressed_) return false;
    cursor_.skip(record.length);
    if (type >= kFirstToolRecord) {
        end_run();
        add_side_record(record.header, keep(input, offset, record.length), {});
        if (type == kRecordFinishedRound && use_rounds_ && !runs_.empty()) {
            limit_ = std::exchange(round_limit_, latest_);
            releasing_ = true;
        }
        return true;
    }
    guarded(input, offset, [&] {
        u64 time_ns = by_time_ ? time_of(input.records, offset) : 0;
        if (is_timed(time_ns)) enqueue(time_ns, offset, record.length);
        else deliver(input, offset, record.length);
    });
    if (open_run_.end != cursor_.position()) end_run();
    return true;
}

void Scanner::pass_damage(const FramedRecord& record) {
    end_run();
    bool cut_payload = record.framing == Framing::kCut && record.header.type == kRecordAuxtrace;
    u64 resume = cut_payload ? cursor_.end() : find_next_record(cursor_);
    if (record.framing == Framing::kCut && resume == cursor_.end()) {
        findings_.cut_bytes += resume - cursor_.position();
    } else {
        if (!findings_.damaged_bytes) findings_.first_damaged_at = inputs_.back().block.input_offset + cursor_.position();
        findings_.damaged_bytes += resume - cursor_.position();
    }
    cursor_.seek(resume);
}

void Scanner::enqueue(u64 time_ns, u64 offset, u64 length) {
    findings_.late_records += time_ns < released_;
    latest_ = open_run_.input || !runs_.empty() ? std::max(latest_, time_ns) : time_ns;
    if (time_ns < open_run_latest_) end_run();
    if (!open_run_.input) open_run_ = {time_ns, run_count_++, offset, offset, &inputs_.back()};
    open_run_.end = offset + length;
    open_run_latest_ = time_ns;
}

void Scanner::end_run() {
    if (!open_run_.input) return;
    ++open_run_.input->runs;
    runs_.push_back(std::exchange(open_run_, {}));
    std::push_heap(runs_.begin(), runs_.end());
}

// Delivers from the earliest run for as long as it stays the earliest.
void Scanner::release() {
    releasing_ = !runs_.empty() && runs_.front().time_ns <= limit_;
    if (!releasing_) return;
    std::pop_heap(runs_.begin(), runs_.end());
    Run run = runs_.back();
    runs_.pop_back();
    u64 last_time = limit_;
    if (!runs_.empty()) last_time = std::min(limit_, runs_.front().time_ns - (runs_.front().number < run.number));
    const Input& input = *run.input;
    u64 start = run.next;
    do {
        if (deliver_plain_samples(run, last_time)) continue;
        u64 length = input.records.data().peek<u16>(run.next + 6);
        guarded(input, run.next, [&] { deliver(input, run.next, length); });
        released_ = run.time_ns;
        if ((run.next += length) < run.end) run.time_ns = time_of(input.records, run.next);
    } while (run.next < run.end && run.time_ns <= last_time && has_room());
    bytes_since_release_ += run.next - start;
    if (run.next >= run.end) return static_cast<void>(--run.input->runs);
    runs_.push_back(run);
    std::push_heap(runs_.begin(), runs_.end());
}

// The usual case, in a loop that keeps its state in registers: samples that are quick to check.
// Whatever else turns up is left to `deliver`. True if there were any.
bool Scanner::deliver_plain_samples(Run& run, u64 last_time) {
    SampleColumns& columns = chunk_.samples;
    const Records& records = run.input->records;
    size_t first = columns.event.size(), row = first, room = most_samples_;
    if (!first || !records.has_only_plain_samples()) return false;
    const SampleRows rows(columns);
    const Cursor data = records.data();
    u64 offset = run.next, end = run.end, time_ns = released_;
    u64 stop = std::min(end, offset + (copy_ ? kMostCopiedBytes : kMostChunkBytes));
    u64 moved_by = copy_ ? chunk_.copies.size() - offset : 0;
    try {
        for (SampleHead head; offset < stop && row < room && data.peek<u32>(offset) == kRecordSample; head = {}) {
            if (records.parse_head(offset, head)) records.check_plain_tail(offset, head.event);
            if (head.time_ns > last_time) break;
            rows.set(row++, head, offset + moved_by);
            time_ns = head.time_ns;
            offset += data.peek<u16>(offset + 6);
            data.prefetch(offset + kPrefetchBytes);
            data.prefetch(offset + kPrefetchBytes + 64);
        }
    } catch (const Malformed&) {
        // `deliver` meets it again, and counts it.
    }
    columns.extend(row - first);
    position_ += row - first, findings_.sample_records += row - first;
    if (row > first) keep(*run.input, run.next, offset - run.next);
    released_ = time_ns, run.next = offset;
    if (offset < end) run.time_ns = time_of(records, offset);
    return row > first;
}

[[gnu::always_inline]] inline u64 Scanner::time_of(const Records& records, u64 offset) const {
    bool is_sample = records.data().peek<u32>(offset) == kRecordSample;
    return is_sample ? records.sample_time(offset) : records.parse_trailer(offset).time_ns;
}

[[gnu::always_inline]] inline void Scanner::deliver(const Input& input, u64 offset, u64 length) {
    const Records& records = input.records;
    if (records.data().peek<u32>(offset) != kRecordSample) {
        Cursor cursor = records.data().at(offset);
        RecordOrigin origin = records.parse_trailer(offset);
        return add_side_record(read_header(cursor), keep(input, offset, length), origin);
    }
    SampleHead head;
    if (records.parse_head(offset, head)) {
        // Checking the rest now lets every later reader trust the sample.
        Sample sample = records.parse_sample(offset);
        if (sample.counter_id_at) return add_counters(input, sample, keep(input, offset, length));
    }
    ++findings_.sample_records;
    add_sample(head, keep(input, offset, length));
}

// Counter values are running totals: per id, and with inherited counters also per thread.
void Scanner::add_counters(const Input& input, const Sample& sample, u64 kept_at) {
    const Records& records = input.records;
    ++findings_.sample_records;
    u32 thread = records.layout(sample.event).inherit ? sample.tid : 0;
    for (u64 index = 0; index < sample.counter_count; ++index) {
        u64 value = records.data().peek<u64>(sample.counter_value_at + index * sample.counter_stride);
        u64 id = records.data().peek<u64>(sample.counter_id_at + index * sample.counter_stride);
        i32 event = records.event_of_id(id);
        if (event < 0) {
            ++findings_.unknown_ids;
            continue;
        }
        size_t counter = counters_.intern(id, thread);
        if (counter == totals_.size()) totals_.push_back(0);
        SampleHead member = sample;
        member.event = static_cast<u16>(event);
        member.period = value - std::exchange(totals_[counter], value);
        if (member.period) add_sample(member, kept_at);
    }
}

[[gnu::always_inline]] inline void Scanner::add_sample(const SampleHead& sample, u64 kept_at) {
    SampleColumns& columns = chunk_.samples;
    size_t row = columns.event.size();
    // Growing by steps would copy the columns. Room that stays unused is never touched.
    if (!row) columns.each([&](auto& column) { column.reserve(most_samples_); });
    columns.extend(1);
    SampleRows(columns).set(row, sample, kept_at);
    ++position_;
}

void Scanner::add_side_record(const RecordHeader& header, u64 kept_at, const RecordOrigin& origin) {
    SideColumns& columns = chunk_.side;
    chunk_bytes_ += kCostOfSideRecord;
    columns.record_offset.push_back(kept_at);
    columns.time_ns.push_back(origin.time_ns);
    columns.position.push_back(position_);
    columns.type.push_back(static_cast<u16>(header.type));
    columns.event.push_back(origin.event);
    columns.misc.push_back(header.misc);
    columns.pid.push_back(origin.pid);
    columns.tid.push_back(origin.tid);
    columns.cpu.push_back(origin.cpu);
}

// Where the chunk's reader finds these records.
[[gnu::always_inline]] inline u64 Scanner::keep(const Input& input, u64 offset, u64 length) {
    chunk_bytes_ += length;
    if (!copy_) return offset;
    u64 kept_at = chunk_.copies.size();
    chunk_.copy_offset.push_back(kept_at);
    chunk_.input_offset.push_back(input.block.input_offset + offset);
    std::memcpy(chunk_.copies.extend(length), input.block.bytes.data + offset, length);
    return kept_at;
}

void Scanner::give_back_memory() {
    while (inputs_.size() > 1 && !inputs_.front().runs) inputs_.pop_front(), ++blocks_released_;
    if (bytes_since_release_ < kBytesBetweenReleases) return;
    bytes_since_release_ = 0;
    // What is about to be delivered, or was just now, stays unless it is too much.
    u64 needed_from = open_run_.input ? open_run_.next : cursor_.position();
    for (const Run& run : runs_) needed_from = std::min(needed_from, run.next);
    needed_from -= std::min(needed_from, 2 * chunk_bytes_);
    bool keeps_some = inputs_.size() == 1 && cursor_.position() - needed_from <= kMostResidentBytes;
    for (const Input& input : inputs_)
        if (input.block.is_mapped) release_pages({input.block.bytes.data, keeps_some ? needed_from : input.block.bytes.size});
}

}  // namespace offperf
