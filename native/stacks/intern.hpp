// Builds the tree of distinct stacks from the chains in samples.
#pragma once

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

struct StackTree {
    Column<i32> parent, location, of_sample;
    Column<u8> end_of_sample;
};

StackTree intern_stacks(const Records& records, Span<u64> sample_offsets, Span<u64> deferred_offsets,
                        const std::vector<UserChains>& user_chains, AddressSpaces& spaces, LocationTable& locations);

}  // namespace offperf
