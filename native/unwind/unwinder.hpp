// Finds the user frames of samples, reading their registers and stack dumps in place.
#pragma once

#include "records/sample.hpp"
#include "unwind/walker.hpp"

namespace offperf {

// One row for each sample. `lengths` says how many of `addresses` it has.
struct UnwoundStacks {
    Column<i64> lengths;
    Column<u64> addresses;
    Column<u8> ends;
    // For a stack that outgrew its dump, the size that would have given one more frame; otherwise 0.
    Column<u32> wanted_sizes;
};

// The user frames of those samples whose chains changed; `rows` says which they are.
struct CleanedChains {
    Column<i64> rows, lengths;
    Column<u64> addresses;
    Column<u8> kinds;
};

// It remembers what it has worked out, so each thread needs its own.
class Unwinder {
public:
    // `compat` is for 32-bit processes.
    Unwinder(UnwindAbi native, UnwindAbi compat, BinaryLoader loader)
        : native_(std::move(native)), compat_(std::move(compat)), loader_(std::move(loader)) {}
    Unwinder(const Unwinder&) = delete;

    size_t mapping_count() const { return mappings_.size(); }
    void add_mapping(CodeMapping mapping) { mappings_.push_back(mapping); }

    UnwoundStacks unwind(const Records& records, AddressSpaces& spaces, Span<i32> epochs, Span<u64> offsets);
    // For each sample of a frame-pointer recording, the address missing after its first user frame, or 0.
    Column<u64> leaf_callers(const Records& records, AddressSpaces& spaces, Span<i32> epochs, Span<u64> offsets);
    // For PowerPC frame-pointer recordings; see back_chain.hpp.
    CleanedChains clean_chains(const Records& records, AddressSpaces& spaces, Span<i32> epochs, Span<u64> offsets);

private:
    ProcessCode process_of(const Sample& sample, AddressSpaces& spaces);

    UnwindAbi native_, compat_;
    std::vector<CodeMapping> mappings_;
    BinaryLoader loader_;
    Sites native_sites_{native_, loader_}, compat_sites_{compat_, loader_};
};

}  // namespace offperf
