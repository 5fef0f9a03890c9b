// Puts records in time order and hands them out a chunk at a time.
//
// The recorder copies each CPU's buffer to the file in turn, so the file consists of long runs that are already in
// order. The scanner notes only where each run begins and ends, and merges the runs as it delivers. It therefore keeps
// nothing for each record, however far it has to read ahead.
#pragma once

#include <deque>

#include "records/sample.hpp"

namespace offperf {

struct SampleColumns {
    Column<u64> record_offset, time_ns, period, ip;
    Column<u16> event, misc;
    Column<i32> pid, tid, cpu;

    template <class Work>
    void each(Work&& work) {
        work(record_offset), work(time_ns), work(period), work(ip), work(event), work(misc), work(pid), work(tid), work(cpu);
    }
    void extend(size_t rows) {
        each([rows](auto& column) { column.extend(rows); });
    }
};

struct SideColumns {
    Column<u64> record_offset, time_ns;
    Column<i64> position;  // how many samples were delivered before it
    Column<u16> type, event, misc;
    Column<i32> pid, tid, cpu;
};

struct Chunk {
    SampleColumns samples;
    SideColumns side;
    // When the records were copied: the copies, and where each stretch of them stood in the input.
    Column<u8> copies;
    Column<u64> copy_offset, input_offset;
};

// What had to be skipped. Offsets are those of the input.
struct ScanFindings {
    u64 sample_records = 0, unknown_ids = 0, late_records = 0;
    u64 malformed_records = 0, first_malformed_at = 0;
    u64 damaged_bytes = 0, first_damaged_at = 0, cut_bytes = 0;
};

struct Block {
    Bytes bytes;
    u64 start;         // of the records in `bytes`
    u64 input_offset;  // of the first of `bytes`
    bool ends_file;    // otherwise a record that is cut continues in the next block
    bool is_mapped;
};

class Scanner {
public:
    // Without `use_rounds`, as for several files, nothing that has a time is delivered before the end.
    Scanner(Records events, bool by_time, bool use_rounds)
        : events_(std::move(events)), by_time_(by_time && events_.layout(0).sample_id_all), use_rounds_(use_rounds) {}

    Scanner(const Scanner&) = delete;

    // The block must stay alive for as long as `blocks_released` does not count it.
    void feed(const Block& block);
    // Says that no further block comes.
    void finish() { limit_ = UINT64_MAX, releasing_ = true; }
    // Works until the chunk is full or a while has passed, or else returns false: it has done all that it can.
    // Without `copy`, offsets are in the blocks themselves, so there must be only one.
    bool fill(size_t most_samples, bool copy);
    Chunk take_chunk() { return std::exchange(chunk_, {}); }

    // How much of the last block was read. The rest is a record that is cut, or begins with a compressed one.
    u64 read_until() const { return cursor_.position(); }
    bool met_compressed() const { return met_compressed_; }
    size_t blocks_released() const { return blocks_released_; }
    const ScanFindings& findings() const { return findings_; }

private:
    struct Input {
        Block block;
        Records records;
        size_t runs = 0;
    };
    struct Run {
        u64 time_ns;  // of the record at `next`
        u64 number;   // settles ties in the order of arrival
        u64 next, end;
        Input* input;

        bool operator<(const Run& other) const {
            return time_ns != other.time_ns ? time_ns > other.time_ns : number > other.number;
        }
    };

    bool has_room() const;
    bool read();
    void extend_run_with_samples();
    bool accept(const FramedRecord& record);
    void pass_damage(const FramedRecord& record);
    void enqueue(u64 time_ns, u64 offset, u64 length);
    void end_run();
    void release();
    bool deliver_plain_samples(Run& run, u64 last_time);
    u64 time_of(const Records& records, u64 offset) const;
    void deliver(const Input& input, u64 offset, u64 length);
    void add_counters(const Input& input, const Sample& sample, u64 kept_at);
    void add_sample(const SampleHead& sample, u64 kept_at);
    void add_side_record(const RecordHeader& header, u64 kept_at, const RecordOrigin& origin);
    u64 keep(const Input& input, u64 offset, u64 length);
    void give_back_memory();
    template <class Work>
    void guarded(const Input& input, u64 offset, Work&& work);

    const Records events_;
    const bool by_time_, use_rounds_;
    std::deque<Input> inputs_;
    size_t blocks_released_ = 0;
    Cursor cursor_;
    bool block_is_read_ = true, met_compressed_ = false;

    std::vector<Run> runs_;  // a heap with the earliest on top
    Run open_run_{};
    u64 run_count_ = 0, open_run_latest_ = 0;
    u64 latest_ = 0, round_limit_ = 0, limit_ = 0, released_ = 0;
    bool releasing_ = false;

    Chunk chunk_;
    size_t most_samples_ = 0;
    bool copy_ = false;
    u64 chunk_bytes_ = 0, bytes_read_ = 0, bytes_since_release_ = 0;
    i64 position_ = 0;
    IdTable counters_;
    std::vector<u64> totals_;
    ScanFindings findings_;
};

}  // namespace offperf
