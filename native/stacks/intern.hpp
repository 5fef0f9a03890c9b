// Adds the chains in samples to the tree of distinct stacks, whose frames are locations.
#pragma once

#include "calltree/builder.hpp"
#include "records/sample.hpp"
#include "stacks/address_spaces.hpp"
#include "stacks/locations.hpp"

namespace offperf {

// User frames that were found outside the recorded chain; see offperf.resolve.unwind.user_chains.
struct UserChains {
    Span<i64> samples, starts;
    Span<u64> addresses;
    Span<u8> kinds, ends;
    bool follow_leaf;
};

// The user parts of chains, which the kernel may send later than their samples.
class DeferredChains {
public:
    DeferredChains(const Records& records, Span<u64> offsets);

    const Cursor* find(u64 cookie, i32 tid) const {
        i32 id = ids_.find(cookie, tid);
        return id < 0 ? nullptr : &chains_[id];
    }

private:
    IdTable ids_;
    std::vector<Cursor> chains_;
};

struct SampleStacks {
    Column<i32> node;
    Column<u8> end;
};

SampleStacks intern_stacks(const Records& records, Span<u64> offsets, Span<i32> epochs, const DeferredChains& deferred,
                           const std::vector<UserChains>& user_chains, AddressSpaces& spaces, LocationTable& locations,
                           TreeBuilder& tree);

}  // namespace offperf
