// One pass over all records that puts them in delivery order and fills the sample columns.
#pragma once

#include <functional>

#include "records/sample.hpp"

namespace offperf {

struct ByteRange {
    u64 start, end;
};

struct SampleColumns {
    Column<u64> record_offset, time_ns, period, ip;
    Column<u16> event, misc;
    Column<i32> cpu, thread;
};

struct SideColumns {
    Column<u64> record_offset, time_ns;
    Column<i64> position;
    Column<u16> type, event, misc;
    Column<i32> pid, tid, cpu;
};

struct Scan {
    SampleColumns samples;
    SideColumns side;
    Column<i32> thread_pid, thread_tid;
    Column<u64> damaged_start, damaged_end, cut_start, cut_end;
    u64 sample_records = 0, malformed_records = 0, first_malformed_at = 0, unknown_ids = 0, late_records = 0;
    // The scan stops at a compressed record: the caller must expand those first.
    bool met_compressed = false;
};

// Round markers count only within a single range; several ranges are merged by time at the end.
Scan scan_records(const Records& records, const std::vector<ByteRange>& ranges, bool by_time,
                  const std::function<void(u64)>& report_progress);

}  // namespace offperf
