// Every process's mappings at every epoch, so that an address can be looked up as any sample saw it.
//
// A space is a search tree of the addresses at which its mapping changes. A change copies only the nodes on its path
// and shares the rest with the tree before it. So each epoch keeps its own root, and a fork copies nothing.
#pragma once

#include <memory>

#include "stacks/history.hpp"

namespace offperf {

// Spaces are named by pid. These two cannot be pids.
constexpr i32 kKernelSpace = INT32_MIN;
// BPF programs and trampolines lie over the kernel's mappings, which show again when they go.
constexpr i32 kKsymbolSpace = INT32_MIN + 1;

enum CpuMode : u8 { kModeKernel = 1, kModeUser = 2, kModeHypervisor = 3, kModeGuestKernel = 4, kModeGuestUser = 5 };

struct SpaceChange {
    enum Action : i32 { kMap, kCopy };

    u64 start, end;
    i32 epoch;  // the first that has the change
    i32 action, space;
    i32 value;  // the mapping (-1 unmaps), or the space to copy
};

class SpaceHistory {
public:
    // A stretch of addresses that has one mapping, or none, for a stretch of epochs.
    struct Piece {
        u64 start = 0, size = 0;
        i32 space = 0, mapping = -1;
        Lifetime epochs;
    };

    // Epochs must ascend.
    void apply(const SpaceChange& change);
    Piece search(i32 space, u64 address, i32 epoch) const;
    Lifetime unchanged(i32 space, i32 epoch) const { return roots_.at(space, epoch).epochs; }
    bool has_ksymbols() const { return has_ksymbols_; }

private:
    struct Node {
        u64 address;
        i32 mapping;  // from this address up to the next node's
        i32 below, above;
    };

    i32 add(Node node);
    i32 writable(i32 node) { return node >= first_unshared_ ? node : add(nodes_[node]); }
    std::pair<i32, i32> split(i32 tree, u64 address, bool goes_below);
    i32 join(i32 low, i32 high);

    Column<Node> nodes_;
    i32 first_unshared_ = 0;
    History roots_;
    bool has_ksymbols_ = false;
};

// Looks addresses up as of one epoch at a time. Each thread needs its own, and none may look while changes are added.
class AddressSpaces {
public:
    AddressSpaces another() const { return AddressSpaces(history_); }
    explicit AddressSpaces(std::shared_ptr<SpaceHistory> history = std::make_shared<SpaceHistory>()) : history_(std::move(history)) {}

    void apply(const std::vector<SpaceChange>& changes) {
        for (const SpaceChange& change : changes) history_->apply(change);
        std::fill(std::begin(recent_), std::end(recent_), SpaceHistory::Piece{});
    }
    i32 epoch() const { return epoch_; }
    void advance_to(i32 epoch) { epoch_ = epoch; }
    // The mapping that holds the address in a process (or in kKernelSpace), or -1.
    i32 find(i32 pid, u64 address) { return piece(pid, address).mapping; }
    // It is good until the next look-up.
    const SpaceHistory::Piece& piece(i32 pid, u64 address) {
        SpaceHistory::Piece& piece = recent_[((address >> 16) * 0x9e3779b1 + static_cast<u32>(pid) * 41) >> 8 & 255];
        if (piece.space != pid || address - piece.start >= piece.size || !piece.epochs.holds(epoch_))
            piece = history_->search(pid, address, epoch_);
        return piece;
    }
    i32 find(u8 cpu_mode, i32 pid, u64 address) {
        if (cpu_mode == kModeUser) return find(pid, address);
        if (cpu_mode != kModeKernel) return -1;
        i32 mapping = history_->has_ksymbols() ? find(kKsymbolSpace, address) : -1;
        return mapping >= 0 ? mapping : find(kKernelSpace, address);
    }
    // The epochs in which this process and the kernel are mapped as they are now.
    Lifetime unchanged(i32 pid) const;

private:
    std::shared_ptr<SpaceHistory> history_;
    i32 epoch_ = 0;
    SpaceHistory::Piece recent_[256];
};

}  // namespace offperf
