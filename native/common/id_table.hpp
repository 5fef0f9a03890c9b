// Gives each distinct pair of words a dense id, in order of first appearance.
#pragma once

#include "common/column.hpp"

namespace offperf {

inline u64 mix_words(u64 first, u64 second) {
    u64 hash = (first ^ (first >> 32)) * 0x9e3779b97f4a7c15 + second;
    hash = (hash ^ (hash >> 29)) * 0xbf58476d1ce4e5b9;
    return hash ^ (hash >> 32);
}

class IdTable {
public:
    size_t size() const { return count_; }

    // The key is new when the id returned equals the size before the call.
    i32 intern(u64 wide, u32 narrow) {
        Slot* slot = probe(wide, narrow);
        if (slot->id >= 0) return slot->id;
        if (count_ == INT32_MAX) throw std::length_error("more than 2^31 distinct values");
        *slot = {wide, narrow, static_cast<i32>(count_)};
        if (++count_ * 2 > slots_.size()) reserve(count_);
        return static_cast<i32>(count_ - 1);
    }
    // For a key that will be interned soon.
    void prefetch(u64 wide, u32 narrow) const { prefetch_memory(&slots_[mix_words(wide, narrow) & (slots_.size() - 1)]); }
    // -1 when the key has no id.
    i32 find(u64 wide, u32 narrow) const { return const_cast<IdTable*>(this)->probe(wide, narrow)->id; }
    [[gnu::noinline]] void reserve(size_t count) {
        size_t size = slots_.size();
        while (size < 2 * count) size *= 2;
        if (size == slots_.size()) return;
        Column<Slot> old(size, kEmpty);
        std::swap(old, slots_);
        for (const Slot& slot : old.span())
            if (slot.id >= 0) *probe(slot.wide, slot.narrow) = slot;
    }

private:
    struct Slot {
        u64 wide;
        u32 narrow;
        i32 id;
    };
    static constexpr Slot kEmpty{0, 0, -1};

    Slot* probe(u64 wide, u32 narrow) {
        size_t mask = slots_.size() - 1;
        for (size_t index = mix_words(wide, narrow) & mask;; index = (index + 1) & mask) {
            Slot& slot = slots_[index];
            if (slot.id < 0 || (slot.wide == wide && slot.narrow == narrow)) return &slot;
        }
    }

    Column<Slot> slots_{64, kEmpty};
    size_t count_ = 0;
};

}  // namespace offperf
