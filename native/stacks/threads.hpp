// Gives each distinct process, thread and name one id.
#pragma once

#include "stacks/history.hpp"

namespace offperf {

class ThreadTable {
public:
    // Epochs must ascend. The name -1 means that the thread has none.
    void rename(i32 thread_id, i32 epoch, i32 name) {
        names_.set(thread_id, epoch, name);
        recent_[static_cast<u32>(thread_id) % kRecent] = {};
    }

    i32 intern(i32 process_id, i32 thread_id, i32 epoch) {
        Recent& recent = recent_[static_cast<u32>(thread_id) % kRecent];
        if (recent.tid != thread_id || recent.pid != process_id || !recent.epochs.holds(epoch)) {
            History::Found name = names_.at(thread_id, epoch);
            i32 id = ids_.intern(u64{static_cast<u32>(process_id)} << 32 | static_cast<u32>(thread_id), name.value);
            if (static_cast<size_t>(id) == pid.size()) pid.push_back(process_id), tid.push_back(thread_id), comm.push_back(name.value);
            recent = {process_id, thread_id, id, name.epochs};
        }
        return recent.id;
    }

    Column<i32> pid, tid, comm;

private:
    static constexpr u32 kRecent = 1024;
    struct Recent {
        i32 pid = 0, tid = 0, id = -1;
        Lifetime epochs;
    };

    History names_;
    IdTable ids_;
    Recent recent_[kRecent];
};

}  // namespace offperf
