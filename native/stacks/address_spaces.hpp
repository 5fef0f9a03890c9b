// Replays the changes to every process's mappings, so that an address can be looked up as of any sample.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "common/cursor.hpp"

namespace offperf {

// Spaces are named by pid. These two cannot be pids.
constexpr i32 kKernelSpace = INT32_MIN;
// BPF programs and trampolines lie over the kernel's mappings, which show again when they go.
constexpr i32 kKsymbolSpace = INT32_MIN + 1;

enum CpuMode : u8 { kModeKernel = 1, kModeUser = 2, kModeHypervisor = 3, kModeGuestKernel = 4, kModeGuestUser = 5 };

struct SpaceChange {
    enum Action : i32 { kMap, kCopy };

    i64 position;
    u64 start, end;
    i32 action, space;
    i32 value;  // the mapping (-1 unmaps), or the space to copy
};

class AddressSpaces {
public:
    explicit AddressSpaces(std::vector<SpaceChange> changes) : changes_(std::move(changes)) {}

    // Shows the mappings as the sample at `position` saw them. Going back replays from the start.
    void advance_to(i64 position) {
        if (position < position_ || position >= next_change_at_) replay_to(position);
        position_ = position;
    }
    // The mapping that holds the address in a process (or in kKernelSpace), or -1.
    i32 find(i32 pid, u64 address);
    i32 find(u8 cpu_mode, i32 pid, u64 address) {
        if (cpu_mode == kModeUser) return find(pid, address);
        if (cpu_mode != kModeKernel) return -1;
        i32 mapping = has_ksymbols_ ? find(kKsymbolSpace, address) : -1;
        return mapping >= 0 ? mapping : find(kKernelSpace, address);
    }
    // Changes whenever an address of this process, or of the kernel, may have changed its mapping.
    u64 version(i32 pid);

private:
    struct Piece {
        u64 end;
        i32 mapping;
    };
    using Pieces = std::map<u64, Piece>;
    struct Space {
        std::shared_ptr<Pieces> pieces;  // shared between parent and child until one of them changes
        u64 version = 0;
    };
    // A recent answer: a piece, or the gap between two.
    struct Hit {
        u64 start = 0, size = 0, version = 0;
        i32 pid = 0, mapping = -1;
    };

    void replay_to(i64 position);
    void apply(const SpaceChange& change);
    Hit search(i32 pid, u64 address) const;

    std::vector<SpaceChange> changes_;
    size_t applied_ = 0;
    i64 position_ = 0, next_change_at_ = 0;
    std::unordered_map<i32, Space> spaces_;
    u64 version_ = 0, kernel_version_ = 0;
    bool has_ksymbols_ = false;
    Hit hits_[256];
};

inline i32 AddressSpaces::find(i32 pid, u64 address) {
    Hit& hit = hits_[((address >> 16) * 0x9e3779b1 + static_cast<u32>(pid)) % 251];
    if (hit.version != version_ || hit.pid != pid || address - hit.start >= hit.size) hit = search(pid, address);
    return hit.mapping;
}

}  // namespace offperf
