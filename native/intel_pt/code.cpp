#include "intel_pt/code.hpp"

namespace offperf::pt {

void CodeStore::supply(i32 mapping, u64 wanted, u64 start, u64 size, Bytes bytes) {
    if (wanted - start >= size) throw std::invalid_argument("the code does not cover the address that it is for");
    std::lock_guard lock(mutex_);
    regions_[{mapping, start}] = {start, size, bytes};
    // A smaller region may lie in between and hide this one.
    if (!region_at(mapping, wanted)) regions_[{mapping, wanted}] = {start, size, bytes};
}

const CodeStore::Region* CodeStore::region_at(i32 mapping, u64 address) const {
    auto after = regions_.upper_bound({mapping, address});
    if (after == regions_.begin()) return nullptr;
    const auto& [key, region] = *--after;
    return key.first == mapping && address - region.start < region.size ? &region : nullptr;
}

const Block* CodeStore::find_or_decode(i32 mapping, u64 address, Width width, u64 time_ns, u64 limit) {
    std::lock_guard lock(mutex_);
    size_t place = places_.intern(address, static_cast<u32>(mapping) << 2 | width);
    latest_of_place_.resize(places_.size());
    for (const Block* known = latest_of_place_[place]; known; known = known->other_version)
        if (known->lives_at(time_ns)) return known;
    const Region* region = region_at(mapping, address);
    if (!region) return nullptr;
    Block& block = blocks_.emplace_back();
    block.address = address, block.mapping = mapping, block.width = width;
    block.other_version = std::exchange(latest_of_place_[place], &block);
    decode(block, *region, time_ns, limit);
    return &block;
}

void CodeStore::decode(Block& block, const Region& region, u64 time_ns, u64 limit) const {
    do {
        u8 bytes[kLongestInstruction];
        size_t available = fetch(block, region, time_ns, bytes);
        Instruction instruction = decode_instruction({bytes, available}, block.end(), block.width);
        if (!instruction.size) {
            block.is_undecodable = available > 0;
            return;
        }
        block.offsets[block.count++] = block.size;
        block.size += instruction.size;
        block.branch = instruction.branch, block.target = instruction.target;
    } while (block.branch == Branch::kNone && block.count < Block::kMostInstructions && block.size < Block::kMostBytes &&
             block.end() < limit && block.end() - region.start < region.size);
}

// The bytes at the end of the block as they were at a time, and how many there are. It shortens the block's life to theirs.
size_t CodeStore::fetch(Block& block, const Region& region, u64 time_ns, u8* bytes) const {
    u64 address = block.end(), into = address - region.start;
    i64 values[kLongestInstruction];
    for (size_t at = 0; at < kLongestInstruction; ++at) values[at] = into + at < region.bytes.size ? region.bytes[into + at] : -1;
    auto poke = std::partition_point(pokes_.begin(), pokes_.end(), [&](const PokedByte& one) { return one.address < address; });
    while (block.mapping != kGuest && poke != pokes_.end() && poke->address - address < kLongestInstruction) {
        u64 poked = poke->address;
        auto others = std::partition_point(poke, pokes_.end(), [&](const PokedByte& one) { return one.address == poked; });
        auto later = std::partition_point(poke + 1, others, [&](const PokedByte& one) { return one.since_ns <= time_ns; });
        values[poked - address] = later[-1].value;
        block.since_ns = std::max(block.since_ns, later[-1].since_ns);
        if (later != others) block.until_ns = std::min(block.until_ns, later->since_ns);
        poke = others;
    }
    size_t count = 0;
    for (; count < kLongestInstruction && values[count] >= 0; ++count) bytes[count] = static_cast<u8>(values[count]);
    return count;
}

}  // namespace offperf::pt
