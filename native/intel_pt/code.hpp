// The code that a trace runs through, cut into blocks. Each block is decoded once, and all walkers share it.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "common/id_table.hpp"
#include "intel_pt/x86.hpp"

namespace offperf::pt {

// Code belongs to a mapping, or else to one of these.
constexpr i32 kNoMapping = -1, kUnmappedKernel = -2, kGuest = -3;

struct Block;
// A block that was found somewhere before, and may well be the one there again.
using BlockHint = std::atomic<const Block*>;

// Instructions of which only the last may branch. It has none if the code is not at hand or is no instruction.
struct Block {
    static constexpr unsigned kMostInstructions = 24, kMostBytes = 240;

    u64 address = 0, target = 0;
    u64 since_ns = 0, until_ns = UINT64_MAX;  // text pokes limit its life
    i32 mapping = 0;
    Width width = k64Bit;
    Branch branch = Branch::kNone;
    u8 count = 0, size = 0;
    mutable BlockHint at_end{nullptr}, at_target{nullptr};
    const Block* other_version = nullptr;
    u8 offsets[kMostInstructions] = {};
    bool is_undecodable = false;

    u64 end() const { return address + size; }
    u64 address_of(unsigned instruction) const { return address + offsets[instruction]; }
    u64 last() const { return address_of(count - 1); }
    bool lives_at(u64 time_ns) const { return since_ns <= time_ns && time_ns < until_ns; }
};

// What one byte of the kernel is from a time on.
struct PokedByte {
    u64 address, since_ns;
    i64 value;  // -1 when the pokes say that there is no code
};

class CodeStore {
public:
    // The pokes are sorted by address and time, and the first for each address has the time 0.
    CodeStore(std::vector<PokedByte> pokes, u64 kernel_start) : pokes_(std::move(pokes)), kernel_start_(kernel_start) {}

    bool is_in_kernel(u64 address) const { return address >= kernel_start_; }

    // Answers the question for `wanted`, and for all else in `size` bytes from `start`. `bytes` must stay alive. They may be
    // fewer where code is missing, and more so that the last instruction is whole.
    void supply(i32 mapping, u64 wanted, u64 start, u64 size, Bytes bytes);

    // Null if the address has to be supplied first. No block reaches past `limit`, but for its last instruction.
    // `hint` may be null.
    const Block* block_at(i32 mapping, u64 address, Width width, u64 time_ns, u64 limit, BlockHint* hint) {
        BlockHint& slot = hint ? *hint : recent_[((address + static_cast<u32>(mapping)) * 0x9e3779b97f4a7c15 >> 40) % kRecent];
        const Block* block = slot.load(std::memory_order_acquire);
        if (block && block->address == address && block->mapping == mapping && block->width == width && block->lives_at(time_ns))
            return block;
        block = find_or_decode(mapping, address, width, time_ns, limit);
        slot.store(block, std::memory_order_release);
        return block;
    }

private:
    static constexpr size_t kRecent = 1 << 15;
    struct Region {
        u64 start, size;
        Bytes bytes;
    };

    const Block* find_or_decode(i32 mapping, u64 address, Width width, u64 time_ns, u64 limit);
    const Region* region_at(i32 mapping, u64 address) const;
    void decode(Block& block, const Region& region, u64 time_ns, u64 limit) const;
    size_t fetch(Block& block, const Region& region, u64 time_ns, u8* bytes) const;

    std::vector<PokedByte> pokes_;
    u64 kernel_start_;
    std::unique_ptr<BlockHint[]> recent_{new BlockHint[kRecent]()};
    std::mutex mutex_;  // for all below
    std::map<std::pair<i32, u64>, Region> regions_;
    std::deque<Block> blocks_;
    IdTable places_;
    std::vector<const Block*> latest_of_place_;
};

}  // namespace offperf::pt
