// A value for each key at each epoch, such as a thread's name.
#pragma once

#include <unordered_map>
#include <vector>

#include "common/id_table.hpp"

namespace offperf {

struct Lifetime {
    i32 first = 0, end = 0;

    bool holds(i32 epoch) const { return first <= epoch && epoch < end; }
    Lifetime shared_with(Lifetime other) const { return {std::max(first, other.first), std::min(end, other.end)}; }
};

class History {
public:
    struct Found {
        i32 value;  // -1 before the first change
        Lifetime epochs;
    };

    // Epochs must ascend.
    void set(i32 key, i32 epoch, i32 value) { changes_[key].push_back({epoch, value}); }

    Found at(i32 key, i32 epoch) const {
        Found found{-1, {INT32_MIN, INT32_MAX}};
        auto known = changes_.find(key);
        if (known == changes_.end()) return found;
        const std::vector<Change>& changes = known->second;
        auto next = std::upper_bound(changes.begin(), changes.end(), epoch, [](i32 at, Change change) { return at < change.epoch; });
        if (next != changes.end()) found.epochs.end = next->epoch;
        if (next != changes.begin()) found.value = next[-1].value, found.epochs.first = next[-1].epoch;
        return found;
    }

private:
    struct Change {
        i32 epoch, value;
    };

    std::unordered_map<i32, std::vector<Change>> changes_;
};

}  // namespace offperf
