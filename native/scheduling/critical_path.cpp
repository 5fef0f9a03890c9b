#include "scheduling/critical_path.hpp"

namespace offperf {

Column<Stretch> CriticalPath::walk_back(Span<Stretch> earlier, bool is_the_start) {
    for (size_t row = earlier.size; row--;) {
        const Stretch& stretch = earlier[row];
        walk_to(stretch.known_ns);
        if (stretch.state != State::kTick) {
            Thread& own = thread(stretch.tid);
            own.ahead.push_back(stretch);
            drop_passed(own);
        } else if (last_piece_.tid == stretch.tid && last_piece_.state == State::kRunning &&
                   last_piece_.start_ns() <= stretch.end_ns && stretch.end_ns <= last_piece_.end_ns) {
            pieces_.push_back(stretch);
        }
    }
    if (is_the_start) walk_to(0);
    if (is_the_start && last_piece_.state != State::kRunning) pieces_.push_back(last_piece_);
    return std::exchange(pieces_, {});
}

CriticalPath::Thread& CriticalPath::thread(i32 tid) {
    size_t id = ids_.intern(static_cast<u32>(tid), 0);
    return id == threads_.size() ? threads_.emplace_back() : threads_[id];
}

void CriticalPath::drop_passed(Thread& own) {
    auto is_ahead = [&](const Stretch& stretch) { return stretch.start_ns() < cursor_ns_; };
    own.ahead.erase(own.ahead.begin(), std::find_if(own.ahead.begin(), own.ahead.end(), is_ahead));
}

// Every stretch that reaches beyond `time_ns` has been fed.
void CriticalPath::walk_to(u64 time_ns) {
    while (cursor_ns_ > time_ns) {
        u64 floor_ns = detours_.empty() ? 0 : detours_.back().floor_ns;
        Thread& own = thread(detours_.empty() ? root_tid_ : detours_.back().wait.waker.tid);
        if (cursor_ns_ <= floor_ns) {
            own.is_followed = false;
            detours_.pop_back();
            continue;
        }
        drop_passed(own);
        if (own.ahead.empty() || own.ahead.front().end_ns < cursor_ns_) {
            // Nothing is known of this thread here, so the time stays with the one that waited for it.
            u64 start_ns = std::max({floor_ns, time_ns, own.ahead.empty() ? 0 : own.ahead.front().end_ns});
            if (detours_.empty()) cursor_ns_ = start_ns;
            else credit(detours_[detours_.back().sleeper].wait, start_ns);
            continue;
        }
        Stretch stretch = own.ahead.front();
        u64 start_ns = std::max(floor_ns, stretch.start_ns());
        bool is_unborn = stretch.state == State::kUnborn;
        if (is_unborn && detours_.empty()) {
            cursor_ns_ = 0;
            continue;
        }
        bool is_no_work = !detours_.empty() && (is_unborn || stretch.awaits_work);
        bool was_blocked = is_unborn || stretch.state == State::kSleeping || stretch.state == State::kDiskWait;
        i32 waker = stretch.waker.tid;
        if (was_blocked && waker > 0 && waker != root_tid_ && !thread(waker).is_followed) {
            thread(waker).is_followed = true;
            detours_.push_back({stretch, start_ns, is_no_work ? detours_.back().sleeper : detours_.size()});
        } else {
            credit(is_no_work ? detours_[detours_.back().sleeper].wait : stretch, start_ns);
        }
    }
}

// A wait is held back until the next piece shows that it does not go on.
void CriticalPath::credit(Stretch stretch, u64 start_ns) {
    bool continues = stretch.state != State::kRunning && last_piece_.tid == stretch.tid && last_piece_.known_ns == stretch.known_ns &&
                     last_piece_.state == stretch.state && last_piece_.start_ns() == cursor_ns_;
    stretch.end_ns = continues ? last_piece_.end_ns : cursor_ns_;
    stretch.length_ns = stretch.end_ns - start_ns;
    if (!continues && last_piece_.state != State::kRunning) pieces_.push_back(last_piece_);
    if (stretch.state == State::kRunning) pieces_.push_back(stretch);
    last_piece_ = stretch;
    cursor_ns_ = start_ns;
}

}  // namespace offperf
