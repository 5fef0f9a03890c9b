// Holds records back until they can be released in time order; ties keep the order in which they came.
#pragma once

#include <vector>

#include "common/column.hpp"

namespace offperf {

// Each CPU's buffer is already in order, so the queue keeps ascending runs and merges them as it releases.
class TimeQueue {
public:
    size_t size() const { return entries_.size(); }

    void push(u64 time_ns, u64 offset) {
        if (runs_.empty() || time_ns < entries_[size() - 1].time_ns) runs_.push_back({size(), size()});
        Entry* entry = entries_.extend(1);
        entry->time_ns = time_ns;
        entry->offset = offset;
        ++runs_.back().end;
    }

    template <class Deliver>
    void release_until(u64 limit, Deliver&& deliver) {
        auto later = [&](const Run* first, const Run* second) { return precedes(second->next, first->next); };
        std::vector<Run*> heap;
        for (Run& run : runs_)
            if (entries_[run.next].time_ns <= limit) heap.push_back(&run);
        if (heap.empty()) return;
        std::make_heap(heap.begin(), heap.end(), later);
        while (!heap.empty()) {
            std::pop_heap(heap.begin(), heap.end(), later);
            Run& run = *heap.back();
            bool more;
            do {
                deliver(entries_[run.next].time_ns, entries_[run.next].offset);
                more = ++run.next < run.end && entries_[run.next].time_ns <= limit;
            } while (more && (heap.size() == 1 || precedes(run.next, heap.front()->next)));
            if (more) std::push_heap(heap.begin(), heap.end(), later);
            else heap.pop_back();
        }
        drop_released();
    }

private:
    struct Entry {
        u64 time_ns, offset;
    };
    struct Run {
        size_t next, end;
    };

    bool precedes(size_t first, size_t second) const {
        u64 first_time = entries_[first].time_ns, second_time = entries_[second].time_ns;
        return first_time < second_time || (first_time == second_time && first < second);
    }

    void drop_released() {
        size_t kept = 0, kept_runs = 0;
        for (Run run : runs_) {
            size_t count = run.end - run.next;
            if (!count) continue;
            std::memmove(&entries_[kept], &entries_[run.next], count * sizeof(Entry));
            runs_[kept_runs++] = {kept, kept + count};
            kept += count;
        }
        entries_.truncate(kept);
        runs_.resize(kept_runs);
    }

    Column<Entry> entries_;
    std::vector<Run> runs_;
};

}  // namespace offperf
