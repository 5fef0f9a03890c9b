// Finds what one thread was really waiting for at each moment.
//
// Who ended a wait is known only at its end, so the walk goes back in time. It follows a thread's stretches, and at a
// sleep that another thread ended it follows that thread instead, as far back as the sleep began. Stretches are fed in
// the reverse of their order, and only those that the walk has not yet passed are kept.
#pragma once

#include <deque>
#include <vector>

#include "common/id_table.hpp"
#include "scheduling/stretch.hpp"

namespace offperf {

class CriticalPath {
public:
    explicit CriticalPath(i32 tid) : root_tid_(tid) {}

    // Takes the stretches that come before those fed so far, and gives the path's pieces and ticks, latest first.
    Column<Stretch> walk_back(Span<Stretch> earlier, bool is_the_start);

private:
    struct Thread {
        std::vector<Stretch> ahead;  // latest first
        bool is_followed = false;
    };
    struct Detour {
        Stretch wait;    // the one being explained
        u64 floor_ns;    // where the detour ends
        size_t sleeper;  // the nearest detour whose wait can be credited
    };

    Thread& thread(i32 tid);
    void drop_passed(Thread& thread);
    void walk_to(u64 time_ns);
    void credit(Stretch stretch, u64 start_ns);

    const i32 root_tid_;
    IdTable ids_;
    std::deque<Thread> threads_;
    std::vector<Detour> detours_;
    u64 cursor_ns_ = UINT64_MAX;
    Stretch last_piece_{};
    Column<Stretch> pieces_;
};

}  // namespace offperf
