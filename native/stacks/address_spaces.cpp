#include "stacks/address_spaces.hpp"

#include <chrono>

namespace offperf {
namespace {

// The tree is a heap by this number, which keeps it shallow whatever the order of the addresses. The seed keeps a
// file from choosing them so that it is not; no answer depends on it.
u64 priority(u64 address) {
    static const u64 seed = std::chrono::steady_clock::now().time_since_epoch().count();
    return mix_words(mix_words(address, seed), seed);
}

}  // namespace

void SpaceHistory::apply(const SpaceChange& change) {
    if (change.action == SpaceChange::kCopy)
        return roots_.set(change.space, change.epoch, roots_.at(change.value, INT32_MAX).value);
    if (change.end <= change.start) return;
    has_ksymbols_ |= change.space == kKsymbolSpace;
    first_unshared_ = static_cast<i32>(nodes_.size());
    i32 following = search(change.space, change.end, INT32_MAX).mapping;
    auto [low, rest] = split(roots_.at(change.space, INT32_MAX).value, change.start, false);
    i32 high = split(rest, change.end, true).second;
    i32 first = add({change.start, change.value, -1, -1}), last = add({change.end, following, -1, -1});
    roots_.set(change.space, change.epoch, join(join(low, join(first, last)), high));
}

SpaceHistory::Piece SpaceHistory::search(i32 space, u64 address, i32 epoch) const {
    History::Found root = roots_.at(space, epoch);
    u64 start = 0, end = UINT64_MAX;
    i32 mapping = -1;
    for (i32 id = root.value; id >= 0;) {
        const Node& node = nodes_[id];
        if (node.address <= address) start = node.address, mapping = node.mapping, id = node.above;
        else end = node.address, id = node.below;
    }
    return {start, end - start, space, mapping, root.epochs};
}

i32 SpaceHistory::add(Node node) {
    if (nodes_.size() == INT32_MAX) throw std::length_error("too many changes to mappings");
    nodes_.push_back(node);
    return static_cast<i32>(nodes_.size() - 1);
}

// The nodes below an address and those above it. `goes_below` places the node at the address itself.
std::pair<i32, i32> SpaceHistory::split(i32 tree, u64 address, bool goes_below) {
    if (tree < 0) return {-1, -1};
    Node node = nodes_[tree];
    bool is_low = node.address < address || (goes_below && node.address == address);
    auto [low, high] = split(is_low ? node.above : node.below, address, goes_below);
    if ((is_low ? high : low) < 0) return is_low ? std::pair(tree, -1) : std::pair(-1, tree);
    tree = writable(tree);
    if (is_low) return nodes_[tree].above = low, std::pair(tree, high);
    return nodes_[tree].below = high, std::pair(low, tree);
}

i32 SpaceHistory::join(i32 low, i32 high) {
    if (low < 0 || high < 0) return std::max(low, high);
    if (priority(nodes_[low].address) > priority(nodes_[high].address)) {
        i32 above = join(nodes_[low].above, high);
        low = writable(low);
        nodes_[low].above = above;
        return low;
    }
    i32 below = join(low, nodes_[high].below);
    high = writable(high);
    nodes_[high].below = below;
    return high;
}

Lifetime AddressSpaces::unchanged(i32 pid) const {
    Lifetime kernel = history_->unchanged(kKernelSpace, epoch_).shared_with(history_->unchanged(kKsymbolSpace, epoch_));
    return kernel.shared_with(history_->unchanged(pid, epoch_));
}

}  // namespace offperf
