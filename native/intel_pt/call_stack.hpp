// A thread's callers, as its calls and returns show them.
#pragma once

#include <vector>

#include "intel_pt/path.hpp"

namespace offperf::pt {

class CallStack {
public:
    struct Frame {
        u64 return_address;
        bool is_interrupted;  // so no call comes before the address
        bool left_the_trace;  // its callee is outside the address filter
    };

    const std::vector<Frame>& frames() const { return frames_; }
    // It differs whenever the frames may.
    u64 version() const { return version_; }

    void clear() { cut_to(0), is_in_doubt_ = false; }
    // Calls and returns have been missed. The frames are kept until a return shows that they are not the callers.
    void doubt() { is_in_doubt_ = was_lost_ = true; }

    void call(const Frame& frame) {
        // Calls that never return, as with coroutines, must not pile up for ever.
        if (frames_.size() == kMostFrames) frames_.erase(frames_.begin(), frames_.begin() + kMostFrames / 2);
        frames_.push_back(frame);
        ++version_;
    }

    // `block` ends in the return. Frames that it passes over were left by a longjmp or an exception.
    void return_to(u64 address, const Block& block, const CodeStore& code) {
        if (cut_at(address)) return;
        if (code.is_in_kernel(block.address) && !code.is_in_kernel(address)) {
            // To a signal handler or a new program: all since the entry to the kernel is over.
            size_t depth = frames_.size();
            while (depth && code.is_in_kernel(frames_[depth - 1].return_address)) --depth;
            cut_to(depth - (depth > 0));
        } else if (!frames_.empty() && block.address - frames_.back().return_address <= kLongestRetpolineTrap) {
            cut_to(frames_.size() - 1);  // A retpoline calls past a trap, and then overwrites the return address.
        } else if (is_in_doubt_) {
            clear();
        }
    }

    void resume_at(u64 address) {
        bool has_left = !frames_.empty() && frames_.back().left_the_trace;
        if ((std::exchange(was_lost_, false) || has_left) && !cut_at(address) && has_left) cut_to(frames_.size() - 1);
    }

private:
    static constexpr size_t kMostFrames = 1 << 14;
    static constexpr u64 kLongestRetpolineTrap = 16;

    bool cut_at(u64 return_address) {
        for (size_t depth = frames_.size(); depth--;)
            if (frames_[depth].return_address == return_address) return cut_to(depth), true;
        return false;
    }
    void cut_to(size_t depth) { frames_.resize(depth), ++version_; }

    std::vector<Frame> frames_;
    u64 version_ = 1;
    bool is_in_doubt_ = false, was_lost_ = false;
};

}  // namespace offperf::pt
